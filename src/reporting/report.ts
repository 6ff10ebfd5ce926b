import { CALL_CLASSES } from '../attribution/types.js';
import { BUCKETS, createEmptyUsage, getTokenTotals, type Usage } from '../calls/usage.js';
import type { CaseSummary } from '../cases/types.js';
import { isCallItem } from '../common/charge-items.js';
import { compareText } from '../common/compare.js';
import { type Money, sumMoney, toUsd } from '../common/money.js';
import { REPORT_LIMIT } from '../common/report-limit.js';
import type { Finding } from '../gate/types.js';
import { redactFinding } from '../gate/visibility.js';
import type { Account, CostShare } from '../ledger/shares.js';
import type { AnomalousCall } from '../traces/anomalies.js';
import { buildHealthIssues, type CounterSum } from './health.js';
import type { Anomaly, PrincipalSummary, Report } from './types.js';

export type UsageSum = Usage & { principal: string; calls: number; cost: Money; gatewayExcess: Money };
export type ChargeSum = Pick<CostShare, 'account' | 'party' | 'item' | 'amount'>;

/**
 * Input of `buildReport`: accumulated in memory by `check`, or read from a ledger's totals. Rows may be aggregated to
 * any degree.
 */
export interface ReportParts {
  usage: UsageSum[];
  charges: ChargeSum[];
  counters: CounterSum[];
  anomalies: AnomalousCall[];
  cases: CaseSummary[];
  findings: Finding[];
  setAside: Report['setAside'];
}

export const compareAmountsDescending = (a: Money, b: Money): number => (a > b ? -1 : a < b ? 1 : 0);

export const getCostliestCalls = (calls: AnomalousCall[]): AnomalousCall[] =>
  calls
    .sort((a, b) => compareAmountsDescending(a.cost, b.cost) || compareText(a.traceId + a.spanId, b.traceId + b.spanId))
    .slice(0, REPORT_LIMIT);

/** A `refused` finding has a null severity and needs manual review, so it ranks as severity 1. */
export const getMostSevereFindings = (findings: Finding[]): Finding[] =>
  findings.sort((a, b) => (b.severity ?? 1) - (a.severity ?? 1) || compareText(a.id, b.id)).slice(0, REPORT_LIMIT);

const roundToFourDecimals = (value: number): number => Number(value.toFixed(4));

export const serializeAnomaly = ({ traceId, spanId, principal, cost, ratio, z, ...call }: AnomalousCall): Anomaly => ({
  class: call.class,
  traceId,
  spanId,
  principal,
  usd: toUsd(cost),
  ...(ratio !== null && { ratio: roundToFourDecimals(ratio) }),
  ...(z !== null && { z: roundToFourDecimals(z) }),
  likelyCause: call.likelyCause,
});

const sumCost = (usage: readonly UsageSum[]): Money => sumMoney(usage.map((row) => row.cost + row.gatewayExcess));
const countCalls = (usage: readonly UsageSum[]): number => usage.reduce((total, row) => total + row.calls, 0);

const sumCounters = (counters: readonly CounterSum[], kind: CounterSum['kind'], code?: string): number =>
  counters.reduce(
    (total, counter) => (counter.kind === kind && (!code || counter.code === code) ? total + counter.count : total),
    0,
  );

const sumAccountUsd = (charges: readonly ChargeSum[], account: Account) =>
  toUsd(sumMoney(charges.filter((row) => row.account === account && isCallItem(row.item)).map((row) => row.amount)));

function summarizePrincipals({ usage, charges, counters }: ReportParts): PrincipalSummary[] {
  const usageByPrincipal = Map.groupBy(usage, (row) => row.principal);
  const chargesByParty = Map.groupBy(charges, (row) => row.party);
  const countersByPrincipal = Map.groupBy(counters, (row) => row.principal);
  return [...new Set([...usageByPrincipal.keys(), ...chargesByParty.keys()])]
    .sort(compareText)
    .map((principal) => {
      const principalCharges = chargesByParty.get(principal) ?? [];
      return {
        principal,
        calls: countCalls(usageByPrincipal.get(principal) ?? []),
        unpricedCalls: sumCounters(countersByPrincipal.get(principal) ?? [], 'unpriced'),
        emittedUsd: toUsd(sumCost(usageByPrincipal.get(principal) ?? [])),
        billedUsd: sumAccountUsd(principalCharges, 'billed'),
        heldUsd: sumAccountUsd(principalCharges, 'held'),
        quarantinedUsd: sumAccountUsd(principalCharges, 'quarantined'),
        gapUsd: toUsd(sumMoney(principalCharges.filter((row) => row.item === 'gap').map((row) => row.amount))),
      };
    })
    .filter((row) => row.calls > 0 || [row.billedUsd, row.heldUsd, row.gapUsd].some((usd) => usd !== '0'));
}

/**
 * In `principal` scope, the total is the amount billed to or held for the principal, which may differ from the cost of
 * its calls.
 */
export function buildReport(parts: ReportParts, scope: 'ledger' | 'principal' = 'ledger'): Report {
  const { usage, charges, counters } = parts;
  const totalUsage = createEmptyUsage();
  for (const row of usage) for (const bucket of BUCKETS) totalUsage[bucket] += row[bucket];
  const principals = summarizePrincipals(parts);
  const chargedAmount = sumMoney(charges.filter((row) => isCallItem(row.item)).map((row) => row.amount));
  const classes = CALL_CLASSES.map((name) => [name, sumCounters(counters, 'class', name)] as const);
  return {
    spans: sumCounters(counters, 'spans'),
    calls: countCalls(usage),
    unpricedCalls: sumCounters(counters, 'unpriced'),
    tokens: getTokenTotals(totalUsage),
    usd: {
      total: toUsd(scope === 'ledger' ? sumCost(usage) : chargedAmount),
      billed: sumAccountUsd(charges, 'billed'),
      held: sumAccountUsd(charges, 'held'),
      quarantined: sumAccountUsd(charges, 'quarantined'),
    },
    responseCache: {
      hits: sumCounters(counters, 'cached'),
      savedUsd: toUsd(sumMoney(counters.filter(({ kind }) => kind === 'cached').map(({ amount }) => amount))),
    },
    billedUsd: Object.fromEntries(
      principals
        .filter((summary) => summary.billedUsd !== '0')
        .map((summary) => [summary.principal, summary.billedUsd]),
    ),
    classes: Object.fromEntries(classes.filter(([, count]) => count > 0)),
    principals,
    anomalies: getCostliestCalls(parts.anomalies).map(serializeAnomaly),
    cases: parts.cases,
    findings: getMostSevereFindings(parts.findings).map((finding) => redactFinding(finding)),
    health: buildHealthIssues(counters),
    setAside: parts.setAside.toSorted((a, b) => compareText(a.reason, b.reason)),
  };
}
