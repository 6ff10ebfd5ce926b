import { formatUsd, type Money, sumMoney } from '../../../common/money.js';
import { addDays, type Day, getLastDay, toPeriod } from '../../../common/time.js';
import { isObject } from '../../../formats/json.js';
import { INVOICE_ISSUER } from '../../exports/focus-rows.js';
import {
  type BillEntry,
  parseServiceTier,
  parseTokenBucket,
  type RawBillLine,
  type TableFormat,
} from './bill-entry.js';
import type { BillRow } from './bill-row.js';
import { getMaxDay, getMinDay, toDayFromMs } from './dates.js';
import { sanitizeBillText } from './labels.js';

const MODEL_SERVICE = /bedrock|openai|foundry|vertex|gemini|claude/i;
const OTHER_AI_SERVICE =
  /sagemaker|machine learning|rekognition|textract|translat|comprehend|transcribe|polly|kendra|search|vision|speech|document/i;

/** The AI category also contains training, speech and vision services, which produce no model call spans. */
function isModelService(row: BillRow): boolean {
  const service = row.getText('ServiceName') ?? '';
  const subcategory = row.getText('ServiceSubcategory') ?? 'Other';
  if (/^generative ai$/i.test(subcategory) || MODEL_SERVICE.test(service)) return true;
  const inCategory = /^ai (?:and|\+|&) machine learning$/i.test(row.getText('ServiceCategory') ?? '');
  return inCategory && /^(?:other|ai platforms)/i.test(subcategory) && !OTHER_AI_SERVICE.test(service);
}

const isUsageRow = (row: BillRow): boolean => /^usage$/i.test(row.getText('ChargeCategory') ?? 'Usage');

/** Returns the text values of `SkuPriceDetails`, by key without the `x_` prefix. */
function parsePriceDetails(row: BillRow): Record<string, string> {
  let details: unknown;
  try {
    details = JSON.parse(row.getText('SkuPriceDetails') ?? '{}');
  } catch {
    row.fail('SkuPriceDetails is not valid JSON.');
  }
  return Object.fromEntries(
    Object.entries(isObject(details) ? details : {}).flatMap(([key, value]) =>
      typeof value === 'string' ? [[key.replace(/^x_/, ''), value]] : [],
    ),
  );
}

/** A commitment is invoiced when it is bought, and is a cost when it is used. Any other row costs what it bills. */
function parseAmounts(row: BillRow, billed: Money): Pick<RawBillLine, 'amount' | 'prepaidAmount'> {
  const isAmortised =
    row.getText('CommitmentDiscountId') || billed === 0n || /^purchase$/i.test(row.getText('ChargeCategory') ?? '');
  const amount = (isAmortised ? row.getDollars('EffectiveCost') : undefined) ?? billed;
  return { amount, prepaidAmount: amount === billed ? undefined : billed - amount };
}

function parseLine(row: BillRow, billed: Money): RawBillLine {
  const description = row.getText('ChargeDescription', 'ServiceName');
  const resource = row.getText('ResourceId');
  const line = {
    project: row.getText('SubAccountName', 'SubAccountId'),
    key: row.getText('ResourceName'),
    description,
    currency: row.getCurrency('BillingCurrency'),
    ...parseAmounts(row, billed),
  };
  const listAmount = row.getDollars('ListCost');
  if (!isUsageRow(row)) return { ...line, listAmount };

  const meters = ['x_SkuMeterName', 'x_UsageType', 'SkuMeter', 'ChargeDescription'].flatMap(
    (name) => row.getText(name) ?? [],
  );
  const details = parsePriceDetails(row);
  const model = details.ModelId ?? row.getText('x_Model');
  const bucket = [details.TokenType, ...meters, details.TokenDirection].map(parseTokenBucket).find(Boolean);
  // Bedrock puts the model in the service name, and marks global inference only in the meter name.
  const service = `${row.getText('ServiceName') ?? ''}${meters.some((meter) => /global/i.test(meter)) ? ' global' : ''}`;
  return {
    ...line,
    listAmount,
    models: [
      model,
      resource?.startsWith('arn:') ? resource : undefined,
      service,
      // Azure's descriptions begin with a product family, such as `Azure OpenAI GPT5`, which is not the model.
      ...meters.flatMap((meter) => meter.replace(/^Azure [^-]* - /, '').split(/ [-–—] /)),
    ],
    model,
    tier: bucket && (parseServiceTier(meters.join(' ')) ?? 'standard'),
    bucket,
    quantity:
      bucket &&
      (row.getScaledQuantity('ConsumedQuantity', row.getText('ConsumedUnit') ?? '') ??
        row.getScaledQuantity('PricingQuantity', row.getText('PricingUnit') ?? '')),
  };
}

/**
 * Clamps the charge day to the row's billing period. Otherwise a correction to a previous month would replace all
 * stored lines of its original day.
 */
function getBillingDay(row: BillRow): Day {
  const day = toDayFromMs(row.getTimeMs('ChargePeriodStart'));
  if (!row.getText('BillingPeriodStart') || !row.getText('BillingPeriodEnd')) return day;
  const firstDay = toDayFromMs(row.getTimeMs('BillingPeriodStart'));
  const endDay = toDayFromMs(row.getTimeMs('BillingPeriodEnd'));
  // The end is exclusive, but some exports give the period's last day.
  const lastDay = endDay.endsWith('-01') ? addDays(endDay, -1) : endDay;
  return getMaxDay(firstDay, getMinDay(day, lastDay));
}

/** Only usage spans days: a tax or purchase row for the whole month must not mark a partial export as complete. */
function getLastChargeDay(row: BillRow, day: Day): Day {
  if (!isUsageRow(row) || !row.getText('ChargePeriodEnd')) return day;
  const lastDayOfMonth = getLastDay(toPeriod(day));
  return getMaxDay(day, getMinDay(toDayFromMs(row.getTimeMs('ChargePeriodEnd') - 1), lastDayOfMonth));
}

const IDENTITY_COLUMNS = [
  'ChargeCategory',
  'ChargeDescription',
  'ServiceName',
  'SubAccountId',
  'ResourceId',
  'RegionId',
  'SkuId',
  'SkuMeter',
  'SkuPriceDetails',
  'Tags',
];

/** The charge's time and dimensions, which are the same in every revision of the row. */
const getRowId = (row: BillRow): string =>
  JSON.stringify([row.getTimeMs('ChargePeriodStart'), IDENTITY_COLUMNS.map((name) => row.getText(name))]);

export const FOCUS_CSV: TableFormat = {
  format: 'focus',
  requiredColumns: [['BilledCost'], ['ChargePeriodStart']],
  parseRows(rows, { notes, options }, fileName) {
    const skippedAmounts = new Map<string, Money>();
    let skippedRowCount = 0;
    const entries = rows.map((row): BillEntry => {
      // A `*.csv` glob can match Spanledger's own export, which would add to or replace the provider's bill.
      if (row.getText('InvoiceIssuerName') === INVOICE_ISSUER)
        row.fail("this is Spanledger's own export, not a provider's bill.");

      const amount = row.getDollars('BilledCost') ?? row.fail('BilledCost is empty.');
      const isIncluded = isModelService(row);
      if (!isIncluded) {
        const service = sanitizeBillText(row.getText('ServiceName') ?? 'unnamed');
        skippedAmounts.set(service, (skippedAmounts.get(service) ?? 0n) + amount);
        skippedRowCount++;
      }
      const day = getBillingDay(row);
      const line = isIncluded ? parseLine(row, amount) : undefined;
      return {
        // For a marketplace model, the service provider is its publisher, but the host cloud issues the bill.
        provider:
          row.getText('HostProviderName', 'ProviderName', 'InvoiceIssuerName', 'ServiceProviderName') ??
          options.provider ??
          row.fail('no provider is named. Pass --provider.'),
        kind: 'cost',
        account: row.getText('BillingAccountId'),
        day,
        lastDay: line ? getLastChargeDay(row, day) : day,
        lines: line ? [line] : [],
        rowId: line?.amount || line?.prepaidAmount ? getRowId(row) : undefined,
      };
    });
    if (skippedRowCount > 0) {
      const largestServices = [...skippedAmounts].sort(([, a], [, b]) => Number(b - a)).slice(0, 5);
      notes.add(
        `${fileName}: left out ${skippedRowCount} of ${rows.length} rows (${formatUsd(sumMoney(skippedAmounts.values()))}) that are not for generative AI. The largest: ${largestServices.map(([service, amount]) => `${service} ${formatUsd(amount)}`).join(', ')}.`,
      );
    }
    return entries;
  },
};
