// Simulates learned baselines: spans arrive in any order, and crashes, decisions and a close occur between the steps.
// The model is the traffic's planted causes, which share no code with the ledger.
import assert from 'node:assert/strict';
import { createPeriodActivities } from '../../src/activities/periods.js';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { storeDecision } from '../../src/cases/decision-service.js';
import { toDay } from '../../src/common/time.js';
import type { Db } from '../../src/database/connection.js';
import { Random } from '../../src/demo/random.js';
import type { Span } from '../../src/formats/span.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { reviewBaselines } from '../../src/reconciliation/baseline-review-service.js';
import { createWindows } from '../../src/reconciliation/window-planning-service.js';
import { listUnpostedWindows } from '../../src/reconciliation/window-repository.js';
import { loadReport } from '../../src/reporting/report-service.js';
import type { Report } from '../../src/reporting/types.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { checkSpans } from '../evaluation/call-sites.js';
import { generateSiteTraffic, SCENARIO_NAMES, type SiteTrace } from '../traffic/call-sites.js';
import { UnreliableWorker } from './unreliable-worker.js';

const CLOSED_PERIOD = '2025-10';
const BATCH_COUNT = 5;
const TRAFFIC = {
  fromDay: '2025-10-29',
  dayCount: 8,
  tracesPerDay: 14,
  faultRate: 0.03,
  faultFactor: 12,
  // The model cannot tell which of these is above the limit by chance.
  scenarios: SCENARIO_NAMES.filter((name) => name !== 'heavy-tailed documents'),
};

const LATE_ROOT_SHARE = 0.1;

const listHolds = (db: Db) =>
  db
    .selectFrom('holds as h')
    .innerJoin('cases as c', 'c.id', 'h.caseId')
    .select(['h.id', 'h.traceId', 'h.held', 'h.claim', 'h.causes', 'c.kind', 'c.respondent', 'c.period', 'c.outcome'])
    .where('h.released', '=', false)
    .orderBy('h.id')
    .execute();

type Hold = Awaited<ReturnType<typeof listHolds>>[number];

const pickAmounts = ({ usd, billedUsd }: Report) => ({ usd, billedUsd });
const pickHoldAmounts = ({ id, held, claim }: Hold) => ({ id, held, claim });
const isInClosedPeriod = ({ spans }: SiteTrace) => spans.some((span) => toDay(span.startUs).startsWith(CLOSED_PERIOD));

/** Returns the first turn of each conversation if they are too few for a baseline, so that they stay quarantined. */
function findUntestableTraceIds(traces: readonly SiteTrace[]): Set<string> {
  const turns = Map.groupBy(traces, ({ spans }) => spans[0]?.attributes.get('gen_ai.conversation.id'));
  turns.delete(undefined);
  const isUntestable = turns.size < DEFAULT_SETTINGS.attribution.minBaselineCalls;
  return new Set(isUntestable ? Array.from(turns.values(), ([first]) => first.traceId) : []);
}

class BaselineSimulation {
  readonly counts = new Map<string, number>();
  readonly #worker: UnreliableWorker;
  readonly #traces: SiteTrace[];
  readonly #sentSpans = new Set<Span>();
  /** Traces that a decision or the close covered. Their verdicts may rest on an earlier baseline. */
  readonly #finalTraceIds = new Set<string>();
  /** Assertions that something final has not changed since it became final. */
  readonly #finalityChecks: ((holds: Hold[]) => void)[] = [];

  constructor(
    private readonly db: Db,
    private readonly random: Random,
    seed: number,
  ) {
    this.#worker = new UnreliableWorker(db, random, (event) => this.#countEvent(event));
    this.#traces = [...generateSiteTraffic({ ...TRAFFIC, seed })];
  }

  /** Without `withDecisions`, the ledger must also equal one import of the same spans. */
  async run(withDecisions: boolean): Promise<void> {
    const { random } = this;
    const closingBatch = random.integer(1, BATCH_COUNT - 1);
    for (const [batch, spans] of this.#createBatches().entries()) {
      for (const span of spans) this.#sentSpans.add(span);
      await this.#worker.run(() => importBatches(this.#worker.db, [{ spans, logs: [], deadLetters: [] }]));
      await this.#postWindows(batch === closingBatch || random.chance(0.7));
      if (withDecisions) await this.#acceptCase();
      if (withDecisions && batch === closingBatch) await this.#closePeriod();
    }
    await this.#postWindows(true);
    const holds = await listHolds(this.db);
    this.#compareWithModel(holds);
    for (const check of this.#finalityChecks) check(holds);
    const { checks } = await verifyAllInvariants(this.db);
    assert.deepEqual(
      checks.flatMap(({ faults }) => faults),
      [],
    );
    if (withDecisions) return;
    assert.deepEqual(pickAmounts(await loadReport(this.db)), pickAmounts(await checkSpans([...this.#sentSpans])));
  }

  #countEvent(event: string, increment = 1): void {
    this.counts.set(event, (this.counts.get(event) ?? 0) + increment);
  }

  /** Each trace is in a random batch, and some roots are in a later one. The first batch is too small for baselines. */
  #createBatches(): Span[][] {
    const { random } = this;
    const batches = Array.from({ length: BATCH_COUNT }, (): Span[] => []);
    for (const { spans } of this.#traces) {
      const batch = random.chance(0.03) ? 0 : random.integer(1, BATCH_COUNT - 1);
      const rootBatch = random.chance(LATE_ROOT_SHARE) ? random.integer(batch, BATCH_COUNT - 1) : batch;
      for (const span of spans) batches[span.parentSpanId ? batch : rootBatch]?.push(span);
    }
    return batches;
  }

  /** Posts the pending windows in a random order and, `withReview`, those that the baseline review then requests. */
  async #postWindows(withReview: boolean): Promise<void> {
    const worker = this.#worker;
    for (let isReviewed = !withReview; ;) {
      const settings = { ...DEFAULT_SETTINGS.reconcile, windowSpans: this.random.pick([600, 5000]) };
      await worker.run(() => createWindows(worker.db, { everything: true, pendingBy: 'infinity', settings }));
      const windowIds = (await listUnpostedWindows(this.db, 1000)).map(({ id }) => id);
      if (windowIds.length === 0 && isReviewed) return;
      if (windowIds.length === 0) await worker.run(() => reviewBaselines(worker.db));
      isReviewed = windowIds.length === 0 || !withReview;
      this.#countEvent('baseline windows', windowIds.length);
      for (const id of windowIds) await worker.run(() => worker.activities.fetchSpans(id));
      while (windowIds.length > 0) {
        const [id] = windowIds.splice(this.random.integer(0, windowIds.length - 1), 1) as [number];
        await worker.run(() => worker.activities.classifyAndPost(id));
      }
    }
  }

  async #acceptCase(): Promise<void> {
    const cases = await this.db.selectFrom('cases').selectAll().where('state', '=', 'open').orderBy('id').execute();
    if (cases.length === 0) return;
    const { id: caseId, revision, respondent } = this.random.pick(cases);
    const decision = { id: caseId, caseId, revision, action: 'accept', as: respondent, actor: 'user' } as const;
    await this.#worker.run(() => storeDecision(this.#worker.db, decision));
    await this.#worker.run(() => this.#worker.activities.settleIfDecided(caseId));
    const decided = (await listHolds(this.db)).filter((hold) => hold.outcome);
    const decidedIds = new Set(decided.map(({ id }) => id));
    for (const { traceId } of decided) this.#finalTraceIds.add(traceId);
    this.#expectUnchanged(decided, ({ id }) => decidedIds.has(id), 'decided holds');
    this.#countEvent('baseline decisions');
  }

  async #closePeriod(): Promise<void> {
    await this.#worker.run(() => createPeriodActivities(this.#worker.db).closePeriod(CLOSED_PERIOD, 'operator'));
    const closed = this.#traces.filter(isInClosedPeriod);
    for (const { traceId } of closed) this.#finalTraceIds.add(traceId);
    const complete = closed.filter(({ spans }) => spans.every((span) => this.#sentSpans.has(span)));
    const completeIds = new Set(complete.map(({ traceId }) => traceId));
    const isCovered = ({ traceId, period }: Hold) => completeIds.has(traceId) && period === CLOSED_PERIOD;
    this.#expectUnchanged((await listHolds(this.db)).filter(isCovered), isCovered, 'holds of the closed period');
  }

  #expectUnchanged(before: Hold[], isCovered: (hold: Hold) => boolean, description: string): void {
    this.#finalityChecks.push((holds) =>
      assert.deepEqual(holds.filter(isCovered).map(pickHoldAmounts), before.map(pickHoldAmounts), description),
    );
  }

  /** Every hold of a trace that is not final names the planted cause, and a trace without one has no hold. */
  #compareWithModel(holds: Hold[]): void {
    const holdsByTrace = Map.groupBy(holds, (hold) => hold.traceId);
    const untestableIds = findUntestableTraceIds(this.#traces);
    for (const { traceId, label, cause } of this.#traces) {
      if (this.#finalTraceIds.has(traceId)) continue;
      if (untestableIds.has(traceId)) {
        // A turn that became final before its predecessor arrived counts as a first call, and may complete the baseline.
        const kinds = holdsByTrace.get(traceId)?.map(({ kind }) => kind);
        if (kinds || this.#finalTraceIds.size === 0) assert.deepEqual(kinds, ['quarantine'], `trace ${traceId}`);
        continue;
      }
      const actual = holdsByTrace.get(traceId)?.map(({ respondent, causes }) => `${respondent} ${causes}`);
      const expected = cause ? [`${cause.principal} ${cause.spanId}`] : [];
      assert.deepEqual([label, ...new Set(actual)], [label, ...expected], `the holds of trace ${traceId} (${label})`);
      if (cause) this.#countEvent('baseline claims');
    }
  }
}

/** Runs one seed on a new ledger and returns the count of each event. Odd seeds have decisions and a close. */
export async function runBaselineSimulation(db: Db, seed: number): Promise<Map<string, number>> {
  const simulation = new BaselineSimulation(db, new Random(seed), seed);
  await simulation.run(seed % 2 === 1);
  return simulation.counts;
}
