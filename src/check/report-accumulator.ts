import type { Trace } from '../calls/types.js';
import { getInitialState } from '../cases/state-machine.js';
import { addHoldToTotals, createCaseTotals, getCaseKeyForHold, summarizeCase } from '../cases/summary.js';
import type { CaseCause, CaseSnapshot } from '../cases/types.js';
import { compareText } from '../common/compare.js';
import { parseUsd, sumMoney, toUsd } from '../common/money.js';
import { REPORT_LIMIT } from '../common/report-limit.js';
import { toPeriod } from '../common/time.js';
import type { CallHold, HoldRecord } from '../ledger/holds.js';
import { Totals } from '../ledger/totals.js';
import { compareAmountsDescending, getCostliestCalls, type ReportParts } from '../reporting/report.js';
import { type AnomalousCall, findAnomalousCalls } from '../traces/anomalies.js';
import type { TraceRecord } from '../traces/records.js';

/** The independent causes of one trace's holds in one case. */
function listCauses(traceId: string, holds: readonly HoldRecord[]): CaseCause[] {
  const links = holds.flatMap((hold) => hold.causes.map((spanId) => ({ spanId, hold })));
  return [...Map.groupBy(links, (link) => link.spanId)].map(([spanId, group]) => ({
    traceId,
    spanId,
    usd: toUsd(sumMoney(group.map(({ hold }) => hold.claim / BigInt(hold.causes.length)))),
    calls: group.length,
  }));
}

const selectLargestCauses = (causes: CaseCause[]): CaseCause[] =>
  causes
    .sort(
      (a, b) =>
        compareAmountsDescending(parseUsd(a.usd), parseUsd(b.usd)) ||
        compareText(a.traceId + a.spanId, b.traceId + b.spanId),
    )
    .slice(0, REPORT_LIMIT);

/** Accumulates, in bounded memory, the totals and cases that a ledger would hold after posting these traces. */
export class ReportAccumulator {
  readonly #totals = new Totals();
  readonly #cases = new Map<string, { caseFields: CaseSnapshot; causes: CaseCause[] }>();
  #anomalies: AnomalousCall[] = [];

  add(trace: Trace, record: TraceRecord): void {
    const holds = this.#totals.addTrace(trace, record);
    for (const [key, caseHolds] of Map.groupBy(holds, getCaseKeyForHold)) {
      const accumulated = this.#cases.get(key) ?? this.#openCase(key, caseHolds[0]);
      for (const hold of caseHolds) addHoldToTotals(accumulated.caseFields, hold, 1);
      for (const cause of listCauses(record.traceId, caseHolds)) accumulated.causes.push(cause);
      if (accumulated.causes.length > 2 * REPORT_LIMIT) accumulated.causes = selectLargestCauses(accumulated.causes);
    }
    for (const call of findAnomalousCalls(record)) this.#anomalies.push(call);
    if (this.#anomalies.length > 4 * REPORT_LIMIT) this.#anomalies = getCostliestCalls(this.#anomalies);
  }

  getReportParts(): Omit<ReportParts, 'findings' | 'setAside'> {
    const cases = [...this.#cases]
      .sort(([a], [b]) => compareText(a, b))
      .map(([, { caseFields, causes }], index) =>
        summarizeCase({ ...caseFields, id: `C${index + 1}` }, selectLargestCauses(causes)),
      );
    const totals = this.#totals;
    return {
      usage: totals.getUsage(),
      charges: totals.getCharges(),
      counters: totals.getCounters(),
      anomalies: this.#anomalies,
      cases,
    };
  }

  #openCase(key: string, { kind, emitter, respondent, day }: CallHold) {
    const caseFields = {
      id: '',
      revision: 1,
      state: getInitialState(kind),
      period: toPeriod(day),
      kind,
      emitter,
      respondent,
    };
    const accumulated = { caseFields: { ...caseFields, ...createCaseTotals() }, causes: [] as CaseCause[] };
    this.#cases.set(key, accumulated);
    return accumulated;
  }
}
