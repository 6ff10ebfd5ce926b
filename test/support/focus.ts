import { expect } from 'vitest';
import { sumMoney } from '../../src/common/money.js';
import { parseExactDecimal } from './billing.js';

const splitColumnNames = (text: string) => text.trim().split(/\s+/);
const NON_NULL_COLUMNS =
  splitColumnNames(`BilledCost EffectiveCost ContractedCost ListCost BillingCurrency BillingAccountId
  BillingPeriodStart BillingPeriodEnd ChargePeriodStart ChargePeriodEnd ChargeCategory ServiceCategory ServiceName
  ServiceProviderName HostProviderName InvoiceIssuerName`);
const REQUIRED_COLUMNS =
  splitColumnNames(`BillingAccountName ChargeClass ChargeDescription PricingQuantity PricingUnit InvoiceId
  AllocatedMethodId AllocatedMethodDetails AllocatedResourceId AllocatedResourceName AllocatedTags`);
const PRICING_COLUMNS = splitColumnNames(
  'SkuId SkuPriceId PricingQuantity PricingUnit ListUnitPrice ContractedUnitPrice PricingCategory',
);
const ONE = parseExactDecimal('1');

/** Checks the value rules of FOCUS 1.3. With `whole`, the rows must include every part of each split allocation. */
export function expectValidFocusRows(rows: Record<string, string>[], { whole = true } = {}): void {
  for (const row of rows) {
    for (const column of NON_NULL_COLUMNS) expect(row[column], column).toMatch(/./);
    for (const column of REQUIRED_COLUMNS) expect(row[column], column).toBeDefined();
    expect(Object.keys(row).join(' ')).toMatch(/^([A-Z]\w+ )+(x_[A-Z]\w+ ?)+$/);
    for (const [column, value] of Object.entries(row).filter(([, text]) => text !== '')) {
      if (/(Cost|Price|Quantity)$/.test(column)) expect(value, column).toMatch(/^-?(0|[1-9]\d*)(\.\d+)?$/);
      if (/(Start|End)$/.test(column)) expect(value, column).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
      if (/(Tags|Details)$/.test(column)) expect(JSON.parse(value)).toBeTypeOf('object');
    }
    const { ChargePeriodStart: start = '', ChargePeriodEnd: end = '', BillingPeriodStart: billedFrom = '' } = row;
    expect(start < end).toBe(true);
    expect(row.ChargeCategory).toMatch(/^(Usage|Adjustment)$/);
    expect(row.ChargeClass).toBe(start < billedFrom ? 'Correction' : '');
    expect(row.EffectiveCost).toBe(row.BilledCost);

    const mustBePriced = row.ChargeCategory === 'Usage' && row.ChargeClass === '';
    for (const column of PRICING_COLUMNS)
      expect(row[column] !== '', column).toBe(mustBePriced || row.SkuPriceId !== '');
    if (row.PricingQuantity === '')
      expect([row.ListCost, row.ContractedCost]).toEqual([row.BilledCost, row.BilledCost]);
    else {
      const quantity = parseExactDecimal(row.PricingQuantity);
      expect(parseExactDecimal(row.ListCost) * ONE).toBe(parseExactDecimal(row.ListUnitPrice) * quantity);
      expect(parseExactDecimal(row.ContractedCost) * ONE).toBe(parseExactDecimal(row.ContractedUnitPrice) * quantity);
      expect(Number(row.ContractedCost)).toBeCloseTo(Number(row.BilledCost), 7);
    }
    expect(row.AllocatedMethodDetails === '').toBe(row.AllocatedMethodId === '');
    expect(row.AllocatedResourceName).toBe(row.AllocatedResourceId);
    expect(row.AllocatedResourceId !== '').toBe(row.AllocatedMethodId !== '' && row.x_Account === 'billed');
  }
  if (!whole) return;
  const splitRows = rows.filter((row) => row.AllocatedMethodId !== '');
  for (const parts of Map.groupBy(splitRows, (row) =>
    [row.ChargePeriodStart, row.ResourceId, row.SkuPriceId, row.x_RateId, row.Tags].join(),
  ).values()) {
    const sumColumn = (getValue: (row: Record<string, string>) => string | undefined) =>
      sumMoney(parts.map((row) => parseExactDecimal(getValue(row))));
    expect(sumColumn((row) => /"AllocatedRatio":([\d.]+)/.exec(row.AllocatedMethodDetails ?? '')?.[1])).toBe(ONE);
    expect(sumColumn((row) => row.PricingQuantity) % ONE).toBe(0n);
    expect(sumColumn((row) => row.ContractedCost)).toBe(sumColumn((row) => row.BilledCost));
  }
}
