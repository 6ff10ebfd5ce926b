import { compareText } from '../../common/compare.js';
import { type Money, sumMoney, toUsd } from '../../common/money.js';
import type { Day, Period } from '../../common/time.js';
import { getPoolLabel, type PoolMonth } from '../pools/pool-allocation.js';
import type { PartyAmount } from '../settlement/charges.js';
import type { MonthCosts } from '../settlement/month-costs.js';
import { type NotedService, summarizeCauses } from './causes.js';
import { findGapRule, type ProviderGapRule } from './gap-rules.js';
import { type ComparisonRow, GAP_PART_BY_KIND, splitGap } from './gap-split.js';
import type { DailyRateUsage } from './ledger-usage.js';
import type { BillComparison, Gap, GapCause } from './tie-out-schema.js';
import { offsetUnmatchedLines } from './unmatched-lines.js';

export type ProviderUsage = Omit<DailyRateUsage, 'rate'> & { provider: string; principal: string; rateId: string };
export type ProviderServiceNote = NotedService & { provider: string };
export type ProviderGapShare = PartyAmount & { provider: string };

/** The bills and the ledger's totals of one period, for all providers. */
export interface TieOutInput extends MonthCosts {
  serviceNotes: readonly ProviderServiceNote[];
  settledShares: readonly ProviderGapShare[];
}

export interface ProviderMonth {
  provider: string;
  hasCostReport: boolean;
  rows: ComparisonRow[];
  /** Days with calls that no cost report covers. */
  uncoveredDays: Day[];
  notedServices: NotedService[];
  settled: PartyAmount[];
  /** What the bill invoices in advance, less what it amortises. */
  prepaid: Money;
}

function createPoolRow({ pool, bill, invoiced }: PoolMonth): ComparisonRow {
  const provider = bill?.amount ?? 0n;
  return {
    ...{ day: null, model: getPoolLabel(pool), bucket: null, providerQuantity: undefined, ledgerQuantity: 0n },
    provider,
    ledger: invoiced,
    differences: [{ kind: 'pool', amount: provider - invoiced }],
  };
}

/** Compares the bill with the ledger for each provider that has calls, a bill or a settled gap. */
export function buildProviderMonths({
  bills,
  usage,
  serviceNotes,
  settledShares,
  rates,
  poolMonths,
}: TieOutInput): ProviderMonth[] {
  const providers = new Set([...bills, ...usage, ...settledShares].map((row) => row.provider));
  return [...providers].sort(compareText).map((provider) => {
    const isProviderRow = (row: { provider: string }) => row.provider === provider;
    const costReports = bills.filter((bill) => isProviderRow(bill) && bill.kind === 'cost');
    const usageReports = bills.filter((bill) => isProviderRow(bill) && bill.kind === 'usage');
    const coveredDays = new Set(costReports.flatMap((bill) => bill.days));
    const ledger = usage.filter(isProviderRow).map((row) => ({ ...row, rate: rates.get(row.rateId) }));
    const costs = costReports.flatMap((bill) => bill.lines);
    const rows = splitGap({ costs, usage: usageReports.flatMap((bill) => bill.lines), covered: coveredDays, ledger });
    const billedPools = poolMonths.filter(({ bill }) => bill?.provider === provider);
    const allLines = new Set([...costs, ...billedPools.flatMap(({ bill }) => bill?.lines ?? [])]);
    return {
      provider,
      hasCostReport: coveredDays.size > 0,
      rows: [...offsetUnmatchedLines(rows), ...billedPools.map(createPoolRow)],
      prepaid: sumMoney(allLines.values().map((line) => line.prepaidAmount ?? 0n)),
      uncoveredDays: [...new Set(ledger.map((row) => row.day))].filter((day) => !coveredDays.has(day)),
      notedServices: serviceNotes.filter(isProviderRow).map(({ provider: _, ...notedService }) => notedService),
      settled: settledShares.filter(isProviderRow),
    };
  });
}

function calculateGap(rows: readonly ComparisonRow[], settled: Money = 0n): Omit<Gap, 'settledUsd'> {
  const providerTotal = sumMoney(rows.map((row) => row.provider));
  const ledgerTotal = sumMoney(rows.map((row) => row.ledger)) + settled;
  const differences = rows.flatMap((row) => row.differences);
  const sumPart = (part: GapCause['part']) =>
    toUsd(sumMoney(differences.map(({ kind, amount }) => (GAP_PART_BY_KIND[kind] === part ? amount : 0n))));
  return {
    providerUsd: toUsd(providerTotal),
    ledgerUsd: toUsd(ledgerTotal),
    gapUsd: toUsd(providerTotal - ledgerTotal),
    rateUsd: sumPart('rate'),
    quantityUsd: sumPart('quantity'),
    untracedUsd: sumPart('untraced'),
    unsplitUsd: sumPart('unsplit'),
  };
}

export function calculateGapTotals(months: readonly ProviderMonth[]): Gap {
  const settled = sumMoney(months.flatMap((month) => month.settled).map(({ amount }) => amount));
  const rows = months.flatMap((month) => month.rows);
  return { ...calculateGap(rows, settled), settledUsd: toUsd(settled) };
}

export const listProvidersWithoutBill = (months: readonly ProviderMonth[]): BillComparison['withoutBill'] =>
  months
    .filter((month) => !month.hasCostReport && (month.rows.length > 0 || month.settled.length > 0))
    .map((month) => ({ provider: month.provider, ledgerUsd: calculateGapTotals([month]).ledgerUsd }));

export function buildBillComparison(
  period: Period,
  allMonths: readonly ProviderMonth[],
  rules: readonly ProviderGapRule[],
): BillComparison {
  const months = allMonths.filter((month) => month.hasCostReport);
  const rows = months.flatMap((month) => month.rows.map((row) => ({ ...row, providerName: month.provider })));
  const summarizeBy = (getName: (row: (typeof rows)[number]) => string | null) =>
    [...Map.groupBy(rows, getName)]
      .sort(([a], [b]) => compareText(a ?? '~', b ?? '~'))
      .map(([name, group]) => ({ name, ...calculateGap(group) }));
  return {
    period,
    ...calculateGapTotals(months),
    providers: months.map((month) => ({
      provider: month.provider,
      ...calculateGapTotals([month]),
      uncoveredDays: month.uncoveredDays,
      rule: findGapRule(rules, month.provider)?.rule ?? null,
      prepaidUsd: toUsd(month.prepaid),
    })),
    settledShares: allMonths.flatMap(({ provider, settled }) =>
      settled.map(({ party, amount }) => ({ provider, principal: party, usd: toUsd(amount) })),
    ),
    withoutBill: listProvidersWithoutBill(allMonths),
    causes: months.flatMap((month) => summarizeCauses(month.provider, month.rows, month.notedServices)),
    byDay: summarizeBy((row) => row.day),
    byModel: summarizeBy(({ providerName, model }) =>
      model === null ? `${providerName} (no model)` : `${providerName}/${model}`,
    ),
    byTokenType: summarizeBy((row) => row.bucket),
    rows: rows.map((row) => ({
      provider: row.providerName,
      day: row.day,
      model: row.model,
      tokenType: row.bucket,
      ...calculateGap([row]),
      providerTokens: row.providerQuantity === undefined ? null : Number(row.providerQuantity),
      ledgerTokens: Number(row.ledgerQuantity),
    })),
  };
}
