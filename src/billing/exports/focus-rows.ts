import type { Dimensions } from '../../calls/types.js';
import { describeItem, isCallItem } from '../../common/charge-items.js';
import { compareText } from '../../common/compare.js';
import { type Money, parseUsd, sumMoney, toUsd } from '../../common/money.js';
import { UNIT_NAMES } from '../../common/price-units.js';
import { addDays, type Day, getPeriodRange, type Period, toPeriod } from '../../common/time.js';
import type { ChargeTotal, UsageTotal } from '../../ledger/totals.js';
import type { Rate, Unit } from '../../pricing/types.js';
import { type CostLine, pickCostLine } from '../../traces/records.js';
import { sumByKey } from '../settlement/charges.js';
import type { StatementsByPrincipal } from '../statements/statement-builder.js';
import { type AccountAmount, type Allocation, allocateUsage, QUANTITY_DIGITS, RATIO_DIGITS } from './allocation.js';
import { type CsvRow, createCsvTable, toNumericCell } from './csv-table.js';
import { splitByDimensions, type TaggedUsage } from './tagged-usage.js';

// FOCUS 1.3, Cost and Usage. ProviderName and PublisherName are deprecated there, and importers of 1.2 need them.
// biome-ignore format: one name per line would hide the column groups
export const FOCUS_TABLE = createCsvTable([
  'BillingAccountId', 'BillingAccountName', 'BillingAccountType', 'BillingCurrency', 'InvoiceId', 'InvoiceIssuerName',
  'BillingPeriodStart', 'BillingPeriodEnd', 'ChargePeriodStart', 'ChargePeriodEnd',
  'ChargeCategory', 'ChargeClass', 'ChargeDescription', 'ChargeFrequency',
  'BilledCost', 'EffectiveCost', 'ContractedCost', 'ListCost', 'ContractedUnitPrice', 'ListUnitPrice',
  'PricingCategory', 'PricingQuantity', 'PricingUnit', 'ConsumedQuantity', 'ConsumedUnit',
  'ServiceCategory', 'ServiceSubcategory', 'ServiceName',
  'ServiceProviderName', 'HostProviderName', 'ProviderName', 'PublisherName',
  'SkuId', 'SkuPriceId', 'SkuPriceDetails', 'SkuMeter', 'SubAccountId', 'SubAccountName', 'ResourceId', 'ResourceName', 'ResourceType', 'Tags',
  'AllocatedMethodId', 'AllocatedMethodDetails', 'AllocatedResourceId', 'AllocatedResourceName', 'AllocatedTags',
  'x_Account', 'x_Principal', 'x_CostCentre', 'x_Model', 'x_ServiceTier', 'x_RateId', 'x_CorrectedPeriod',
]);
type FocusRow = CsvRow<typeof FOCUS_TABLE>;

export const INVOICE_ISSUER = 'Spanledger';
const USD_DIGITS = 12;
const PRICING_UNITS: Partial<Record<Unit, string>> = {
  webSearch: 'Requests',
  fileSearch: 'Requests',
  request: 'Requests',
};

const formatDayStart = (day: Day): string => `${day}T00:00:00Z`;

/** Formats `value / 10 ** digits` exactly. */
function formatFixedPoint(value: bigint, digits: number): string {
  const text = (value < 0n ? -value : value).toString().padStart(digits + 1, '0');
  const fraction = text.slice(-digits).replace(/0+$/, '');
  return `${value < 0n ? '-' : ''}${text.slice(0, -digits)}${fraction && '.'}${fraction}`;
}

interface FocusContext {
  period: Period;
  statements: StatementsByPrincipal;
  rates: ReadonlyMap<string, Rate>;
}

const formatTags = (context: FocusContext, principal: string, dimensions?: Dimensions): string =>
  JSON.stringify({ principal, costCentre: context.statements.get(principal)?.costCentre ?? undefined, ...dimensions });

/** A row with an amount and no quantity. Unbilled amounts go to a suspense account and have no invoice. */
function createAmountRow(
  context: FocusContext,
  { account, party, amount }: AccountAmount,
  provider: string,
  days: [Day, Day],
): FocusRow {
  const statement = context.statements.get(party);
  const isBilled = account === 'billed';
  const { from, until } = getPeriodRange(context.period);
  const correctedPeriod = toPeriod(days[0]) === context.period ? null : toPeriod(days[0]);
  const cost = toNumericCell(toUsd(amount));
  return {
    BillingAccountId: isBilled ? party : `(${account})`,
    BillingAccountName: isBilled ? party : `(${account})`,
    BillingAccountType: isBilled ? 'Principal' : 'Suspense',
    BillingCurrency: 'USD',
    InvoiceId: isBilled ? statement?.number : null,
    InvoiceIssuerName: INVOICE_ISSUER,
    BillingPeriodStart: formatDayStart(from),
    BillingPeriodEnd: formatDayStart(until),
    ChargePeriodStart: formatDayStart(days[0]),
    ChargePeriodEnd: formatDayStart(days[1]),
    ChargeCategory: 'Adjustment',
    ChargeClass: correctedPeriod && 'Correction',
    ChargeFrequency: 'One-Time',
    BilledCost: cost,
    EffectiveCost: cost,
    ContractedCost: cost,
    ListCost: cost,
    ServiceCategory: 'AI and Machine Learning',
    ServiceSubcategory: 'Generative AI',
    ServiceName: provider === INVOICE_ISSUER ? INVOICE_ISSUER : `${provider} models`,
    ServiceProviderName: provider,
    HostProviderName: provider,
    ProviderName: provider,
    PublisherName: provider,
    x_Account: account,
    x_Principal: party,
    x_CostCentre: statement?.costCentre,
    x_CorrectedPeriod: correctedPeriod,
  };
}

const getDayRange = (day: Day): [Day, Day] => [day, addDays(day, 1)];

function getMonthRange(day: Day): [Day, Day] {
  const { from, until } = getPeriodRange(toPeriod(day));
  return [from, until];
}

function createPriceColumns({ unit, quantity }: NonNullable<Allocation['usage']>, rate: Rate): FocusRow {
  const price = rate.contracted[unit] as Money;
  const listPrice = rate.list[unit] ?? price;
  const sku = `${rate.provider}/${rate.model}/${unit}`;
  const quantityCell = toNumericCell(formatFixedPoint(quantity, QUANTITY_DIGITS));
  return {
    ChargeDescription: `${rate.model}, ${UNIT_NAMES[unit]}`,
    ContractedCost: toNumericCell(formatFixedPoint(quantity * price, USD_DIGITS + QUANTITY_DIGITS)),
    ListCost: toNumericCell(formatFixedPoint(quantity * listPrice, USD_DIGITS + QUANTITY_DIGITS)),
    ContractedUnitPrice: toNumericCell(toUsd(price)),
    ListUnitPrice: toNumericCell(toUsd(listPrice)),
    PricingCategory: 'Standard',
    PricingQuantity: quantityCell,
    PricingUnit: PRICING_UNITS[unit] ?? 'Tokens',
    ConsumedQuantity: quantityCell,
    ConsumedUnit: PRICING_UNITS[unit] ?? 'Tokens',
    SkuId: sku,
    SkuPriceId: `${sku}/${rate.tier}/${rate.aboveTokens}`,
    SkuPriceDetails: JSON.stringify({
      x_ModelId: rate.model,
      x_ServiceTier: rate.tier,
      x_AboveTokens: rate.aboveTokens,
    }),
    SkuMeter: UNIT_NAMES[unit],
  };
}

function createAllocationRow(
  context: FocusContext,
  line: CostLine,
  allocation: Allocation,
  dimensions: Dimensions | undefined,
): FocusRow {
  const { usage, party, account } = allocation;
  const rate = context.rates.get(line.rateId);
  const row = Object.assign(createAmountRow(context, allocation, line.provider, getDayRange(line.day)), {
    SubAccountId: line.principal,
    SubAccountName: line.principal,
    ResourceId: `${line.principal}/${line.service}`,
    ResourceName: line.service,
    ResourceType: 'Service',
    Tags: formatTags(context, line.principal, dimensions),
    x_Model: line.model,
    x_ServiceTier: rate?.tier,
    x_RateId: line.rateId,
  } satisfies FocusRow);
  if (usage || row.ChargeClass) Object.assign(row, { ChargeCategory: 'Usage', ChargeFrequency: 'Usage-Based' });
  if (!usage || !rate) {
    const reason = row.ChargeClass ? 'change in what this account bears' : "excess of a gateway's figures";
    return Object.assign(row, { ChargeDescription: `${line.model}, ${reason}` });
  }
  Object.assign(row, createPriceColumns(usage, rate));
  const ratio = formatFixedPoint(usage.ratio, RATIO_DIGITS);
  if (ratio === '1' && party === line.principal) return row;
  const allocatedPrincipal = account === 'billed' ? party : null;
  return Object.assign(row, {
    AllocatedMethodId: 'spanledger-cause',
    AllocatedMethodDetails: `{"Elements":[{"AllocatedRatio":${ratio}}]}`,
    AllocatedResourceId: allocatedPrincipal,
    AllocatedResourceName: allocatedPrincipal,
    AllocatedTags: allocatedPrincipal && formatTags(context, allocatedPrincipal),
  } satisfies FocusRow);
}

const groupSortedByKey = <T>(rows: readonly T[], getKey: (row: T) => string) =>
  [...Map.groupBy(rows, getKey)].sort(([a], [b]) => compareText(a, b)).map(([, group]) => group);

const getLineKey = (line: CostLine): string => Object.values(pickCostLine(line)).join('\0');

/** Yields the rows one cost line at a time, because a day can have a row for each customer. */
export function* createFocusDayRows(
  context: FocusContext,
  usage: UsageTotal[],
  charges: ChargeTotal[],
  tagged: readonly TaggedUsage[],
  principal: string | undefined,
): Generator<FocusRow[]> {
  const isVisible = ({ account, party }: AccountAmount) =>
    principal === undefined || (party === principal && account !== 'prepaid');
  // Quantities and ratios would reveal another principal's usage, so a payer gets only its amount for those calls.
  const isAmountOnly = (row: ChargeTotal) => !isCallItem(row.item) || (principal ?? row.principal) !== row.principal;
  const callCharges = charges.filter((row) => !isAmountOnly(row));
  const usageByLine = new Map(usage.map((row) => [getLineKey(row), row]));
  const chargesByLine = Map.groupBy(callCharges, getLineKey);
  const taggedByLine = Map.groupBy(tagged, getLineKey);
  for (const [line] of groupSortedByKey<CostLine>([...usage, ...callCharges], getLineKey)) {
    const accountAmounts = sumByKey(chargesByLine.get(getLineKey(line)) ?? [], (row) => row.account + row.party);
    const parts = splitByDimensions(
      usageByLine.get(getLineKey(line)),
      taggedByLine.get(getLineKey(line)) ?? [],
      accountAmounts,
    );
    yield parts.flatMap((part) =>
      allocateUsage(part.usage, context.rates.get(line.rateId), part.amounts)
        .filter(isVisible)
        .map((allocation) => createAllocationRow(context, line, allocation, part.dimensions)),
    );
  }
  const amountRows = sumByKey(charges.filter(isAmountOnly).filter(isVisible), (row) =>
    [row.account, row.party, row.provider, row.model, row.item, row.counterparty, row.caseId].join('\0'),
  ).map((row) => ({
    ...createAmountRow(
      context,
      row,
      row.provider,
      isCallItem(row.item) || row.item === 'transfer' ? getDayRange(row.day) : getMonthRange(row.day),
    ),
    ChargeDescription: describeItem(row),
    x_Model: row.model,
  }));
  yield amountRows;
}

/**
 * These rows bring each invoice to its amount due. The balancing row reverses their sum, so that the file ties to the
 * ledger.
 */
export function createFocusRoundingRows(context: FocusContext, includeBalancingRow: boolean): FocusRow[] {
  const month = getMonthRange(getPeriodRange(context.period).from);
  const createRow = (party: string, amount: Money): FocusRow => ({
    ...createAmountRow(context, { account: 'billed', party, amount }, INVOICE_ISSUER, month),
    ChargeDescription: 'Rounding to cents',
    x_Account: 'rounding',
  });
  const roundings = [...context.statements.values()]
    .map(({ principal, totalUsd, dueUsd }) => ({
      principal,
      amount: parseUsd(dueUsd ?? totalUsd) - parseUsd(totalUsd),
    }))
    .filter(({ amount }) => amount !== 0n);
  const rows = roundings.map(({ principal, amount }) => createRow(principal, amount));
  const roundingTotal = sumMoney(roundings.map(({ amount }) => amount));
  if (!includeBalancingRow || roundingTotal === 0n) return rows;
  const account = { BillingAccountId: '(rounding)', BillingAccountName: '(rounding)', BillingAccountType: 'Suspense' };
  return [...rows, { ...createRow('', -roundingTotal), ...account }];
}
