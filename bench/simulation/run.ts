import assert from 'node:assert/strict';
import { createPeriodActivities } from '../../src/activities/periods.js';
import { listRules } from '../../src/attribution/rule-repository.js';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { contestCharges } from '../../src/cases/contest-service.js';
import { storeDecision } from '../../src/cases/decision-service.js';
import { UserError } from '../../src/common/errors.js';
import { toUsd } from '../../src/common/money.js';
import { OPERATOR } from '../../src/common/operator.js';
import type { Db } from '../../src/database/connection.js';
import { Random } from '../../src/demo/random.js';
import { importBatches } from '../../src/ingest/import-service.js';
import type { RateRule } from '../../src/pricing/price-rules.js';
import { removeRule, updateSettings, upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { createWindows } from '../../src/reconciliation/window-planning-service.js';
import { findWindowRows, listUnpostedWindows } from '../../src/reconciliation/window-repository.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { compareCases, compareClosedPeriod, compareMoney } from './compare.js';
import { type CaseSnapshot, createSnapshot, Model, type ModelCase, type ModelDecision, sumAmounts } from './model.js';
import {
  formatTraceId,
  generateTrace,
  MODELS,
  PERIODS,
  type SimulatedSpan,
  TEAMS,
  TEMPLATES,
  toSpan,
} from './traffic.js';
import { UnreliableWorker } from './unreliable-worker.js';

/** Below 30, the minimum number of traces for which the trace detector gives a verdict. */
const TRACE_COUNT = 14;
const STEP_COUNT = 90;
const STANDING_PRINCIPAL = { name: 'ads', acceptsQuarantine: true, acceptsClaimsUpTo: 300_000_000_000n };
const WINDOW_STEPS = ['fetchSpans', 'runGate', 'classifyAndPost'] as const;

/** Whether the ledger accepted a request. */
const isAccepted = (request: Promise<unknown>): Promise<boolean> =>
  request.then(
    () => true,
    (error) => (error instanceof UserError ? false : Promise.reject(error)),
  );

/** Simulates Temporal, senders, principals and the operator, in an order determined by the seed. */
class Simulation {
  readonly counts = new Map<string, number>();
  readonly #model = new Model();
  readonly #worker: UnreliableWorker;
  readonly #unsent: SimulatedSpan[];
  readonly #sent: SimulatedSpan[] = [];
  readonly #windows = new Map<
    number,
    { traces: Map<number, SimulatedSpan[]>; steps: (typeof WINDOW_STEPS)[number][] }
  >();
  readonly #snapshots = new Map<ModelCase, { revision: number; snapshot: CaseSnapshot }[]>();
  readonly #closed = new Map<string, Map<string, bigint>>();
  #step = 0;

  constructor(
    private readonly db: Db,
    private readonly random: Random,
  ) {
    this.#worker = new UnreliableWorker(db, random, (event) => this.#countEvent(event));
    // Most spans arrive close to the others of their trace, and a quarter arrive at any time.
    const sampleDelay = () => (random.chance(0.25) ? random.next() * TRACE_COUNT : random.next() * 2);
    this.#unsent = Array.from({ length: TRACE_COUNT }, (_, index) => generateTrace(random, index + 1))
      .flatMap((spans) => spans.map((span) => ({ span, due: span.trace + sampleDelay() })))
      .sort((a, b) => a.due - b.due)
      .map(({ span }) => span);
  }

  async run(): Promise<void> {
    // This model follows the strict rule. Learned baselines have their own, in baselines.ts.
    await updateSettings(
      this.db,
      (settings) => ({ ...settings, attribution: { ...settings.attribution, learnBaselines: false } }),
      'simulation',
    );
    await this.db
      .insertInto('principals')
      .values([STANDING_PRINCIPAL, { name: 'billing' }, { name: 'chat' }])
      .execute();
    await this.#setRate('sim-small', false);
    if (this.random.chance(0.7)) await this.#setRate('sim-large', false);
    const weightedSteps: [weight: number, step: () => Promise<void>][] = [
      [9, () => this.#sendSpans(this.random.integer(1, 9))],
      [12, () => this.#advanceWindow()],
      [12, () => this.#decideCase()],
      [2, () => this.#settleCase(this.random.pick(this.#model.cases.filter(({ outcome }) => outcome)))],
      [2, () => this.#changeRate()],
      [2, () => this.#contestCharges()],
      [1, () => this.#registerTemplate()],
      [1, () => this.#expireCase()],
      [1, () => this.#closePeriod()],
    ];
    const steps = weightedSteps.flatMap(([weight, step]) => Array<typeof step>(weight).fill(step));
    for (; this.#step < STEP_COUNT; this.#step++) await this.random.pick(steps)();

    await this.#sendSpans(Infinity);
    do await this.#advanceWindow();
    while (this.#windows.size > 0 || (await this.#createWindows()));
    for (const modelCase of this.#model.cases)
      if (modelCase.outcome && !modelCase.settled) await this.#settleCase(modelCase);
    // Repost every trace in the model, to detect any trace that the ledger failed to reprocess.
    this.#model.post(this.#groupSentSpans(this.#sent.map(({ trace }) => trace)));
    await this.#compareWithModel();
    assert.ok(this.#model.cases.every(({ outcome, settled }) => settled === (outcome !== undefined)));
    for (const [period, billed] of this.#closed) await compareClosedPeriod(this.db, this.#model, period, billed);
    const { checks } = await verifyAllInvariants(this.db);
    assert.deepEqual(
      checks.flatMap(({ faults }) => faults),
      [],
    );
  }

  #countEvent(event: string, increment = 1): void {
    this.counts.set(event, (this.counts.get(event) ?? 0) + increment);
  }

  async #compareWithModel(): Promise<void> {
    const revisions = await compareCases(this.db, this.#model);
    await compareMoney(this.db, this.#model);
    for (const modelCase of this.#model.cases) {
      const revision = revisions.get(modelCase.id ?? '') ?? 0;
      const previousSnapshots = this.#snapshots.get(modelCase)?.filter((entry) => entry.revision < revision) ?? [];
      this.#snapshots.set(modelCase, [
        ...previousSnapshots.slice(-2),
        { revision, snapshot: createSnapshot(modelCase) },
      ]);
    }
  }

  #groupSentSpans(traces: number[]): Map<number, SimulatedSpan[]> {
    return new Map(traces.map((trace) => [trace, this.#sent.filter((span) => span.trace === trace)]));
  }

  async #sendSpans(maxSpanCount: number): Promise<void> {
    const duplicates = this.random.sample(this.#sent, this.random.integer(0, 3));
    const newSpans = this.#unsent.splice(0, maxSpanCount);
    this.#sent.push(...newSpans);
    const spans = [...newSpans, ...duplicates].map(toSpan);
    await this.#worker.run(() => importBatches(this.#worker.db, [{ spans, logs: [], deadLetters: [] }]));
    this.#countEvent('spans', newSpans.length);
    this.#countEvent('duplicates', duplicates.length);
  }

  /** Returns whether any window is unposted. */
  async #createWindows(): Promise<boolean> {
    const settings = { ...DEFAULT_SETTINGS.reconcile, windowSpans: this.random.pick([15, 40, 1000]) };
    await this.#worker.run(() => createWindows(this.#worker.db, { everything: true, pendingBy: 'infinity', settings }));
    for (const { id } of await listUnpostedWindows(this.db, 1000)) {
      if (this.#windows.has(id)) continue;
      const traces = (await findWindowRows(this.db, id)).map(({ traceId }) => Number.parseInt(traceId, 16));
      this.#windows.set(id, { traces: this.#groupSentSpans(traces), steps: [...WINDOW_STEPS] });
    }
    return this.#windows.size > 0;
  }

  /** Runs one to three steps of one window. Other events may occur before its remaining steps. */
  async #advanceWindow(): Promise<void> {
    if ((this.#windows.size === 0 || this.random.chance(0.3)) && !(await this.#createWindows())) return;
    const [id, { traces, steps }] = this.random.pick([...this.#windows]);
    for (const step of steps.splice(0, this.random.pick([1, 2, 3, 3, 3]))) {
      await this.#worker.run(() => this.#worker.activities[step](id));
    }
    if (steps.length > 0) return;
    this.#windows.delete(id);
    this.#model.post(traces);
    this.#countEvent('windows');
    await this.#compareWithModel();
  }

  async #setRate(model: string, fromNovember: boolean): Promise<void> {
    const price = () => BigInt(this.random.integer(1_000_000, 9_999_999));
    const [input, output] = [price(), price()];
    const prices = { input: toUsd(input * 1_000_000n), output: toUsd(output * 1_000_000n) };
    const from = fromNovember ? '2025-11-01' : undefined;
    const rule: RateRule = { kind: 'rate', provider: 'openai', model, tier: 'standard', aboveTokens: 0, prices, from };
    await this.#worker.run(() => upsertRules(this.#worker.db, 'price', [rule], 'operator'));
    this.#model.rules.rates.set(fromNovember ? `${model} November` : model, { input, output });
  }

  async #changeRate(): Promise<void> {
    this.#countEvent('rate changes');
    const rules = await listRules(this.db, 'price');
    if (rules.length < 2 || this.random.chance(0.8))
      return this.#setRate(this.random.pick(MODELS), this.random.chance(0.3));
    const { id, value } = this.random.pick(rules);
    await this.#worker.run(() => isAccepted(removeRule(this.#worker.db, 'price', id, 'operator')));
    this.#model.rules.rates.delete(`${value.model}${value.from ? ' November' : ''}`);
  }

  async #registerTemplate(): Promise<void> {
    const rule = { principal: undefined, template: this.random.pick(TEMPLATES) };
    if (this.#model.rules.templates.has(rule.template)) return;
    const maxInputTokens = this.random.pick([3000, 100_000]);
    await this.#worker.run(() => upsertRules(this.#worker.db, 'template', [{ ...rule, maxInputTokens }], 'operator'));
    this.#model.rules.templates.set(rule.template, maxInputTokens);
    this.#countEvent('templates');
  }

  /** Usually a valid decision by the party whose turn it is, and sometimes any action by any party. */
  #sampleDecision(modelCase: ModelCase, snapshot: CaseSnapshot): ModelDecision {
    const { random } = this;
    const { emitter, respondent, offer, kind } = modelCase;
    const [held, claim] = [
      sumAmounts(snapshot.map((entry) => entry.cost)),
      sumAmounts(snapshot.map((entry) => entry.claim)),
    ];
    const samplePart = (amount: bigint) => (amount * BigInt(random.integer(1, 9999))) / 10_007n;
    const division = random
      .sample([...TEAMS, OPERATOR], 3)
      .map((principal) => ({ principal, amount: samplePart(held / 3n) }));
    const payers = random.pick([
      division,
      [{ principal: respondent, amount: samplePart(held) }],
      [{ principal: OPERATOR, amount: held }],
    ]);
    const as = offer === undefined ? respondent : emitter;
    const responses: ModelDecision[] = [
      { action: 'accept', as },
      { action: 'accept', as, ...(offer === undefined && kind !== 'quarantine' && { amount: samplePart(claim) }) },
      { action: 'dispute', as },
      { action: random.pick(['withdraw', 'accept'] as const), as: emitter },
    ];
    const ruling: ModelDecision = { action: 'rule', as: OPERATOR, payers };
    if (random.chance(0.1)) return { ...random.pick([ruling, ...responses]), as: random.pick([...TEAMS, OPERATOR]) };
    return modelCase.escalated ? ruling : random.pick(responses);
  }

  async #decideCase(): Promise<void> {
    const cases = this.#model.cases.filter(({ outcome }) => !outcome || this.random.chance(0.05));
    if (cases.length === 0) return;
    const modelCase = this.random.pick(cases);
    const { revision, snapshot } = this.random.pick(this.#snapshots.get(modelCase) ?? []);
    const modelDecision = this.#sampleDecision(modelCase, snapshot);
    const decision = {
      ...modelDecision,
      id: `${this.#step}`,
      caseId: modelCase.id ?? '',
      revision,
      actor: 'user',
      reason: 'why',
    };
    const accepted = await isAccepted(this.#worker.run(() => storeDecision(this.#worker.db, decision)));
    const predicted = this.#model.predict(modelCase, snapshot, modelDecision);
    assert.notEqual(
      predicted,
      accepted ? 'rejected' : 'accepted',
      `${modelDecision.action} by ${modelDecision.as} in ${modelCase.id}`,
    );
    this.#countEvent(accepted ? 'decisions' : 'decisions rejected');
    if (accepted) this.#model.decide(modelCase, snapshot, modelDecision);
    await (accepted && this.random.chance(0.5) ? this.#settleCase(modelCase) : this.#compareWithModel());
  }

  async #settleCase(modelCase: ModelCase | undefined): Promise<void> {
    if (!modelCase) return;
    await this.#worker.run(() => this.#worker.activities.settleIfDecided(modelCase.id ?? ''));
    if (modelCase.outcome) modelCase.settled = true;
    await this.#compareWithModel();
  }

  async #expireCase(): Promise<void> {
    if (this.#model.cases.length === 0) return;
    const modelCase = this.random.pick(this.#model.cases);
    const id = modelCase.id ?? '';
    await this.db
      .updateTable('cases')
      .set({ deadline: new Date(0) })
      .where('id', '=', id)
      .execute();
    await this.#worker.run(() => this.#worker.activities.remindOrExpire(id));
    this.#model.expire(modelCase);
    this.#countEvent('deadlines');
    await this.#compareWithModel();
  }

  async #contestCharges(): Promise<void> {
    if (this.#model.calls.size === 0) return;
    const { trace, period, emitter } = this.random.pick([...this.#model.calls.values()]);
    const respondent = this.random.pick([...TEAMS, OPERATOR].filter((name) => name !== emitter));
    const calls = { period, traceId: formatTraceId(trace) };
    const contest = { id: `${this.#step}`, principal: emitter, respondent, calls, actor: 'user', reason: 'why' };
    const accepted = await isAccepted(this.#worker.run(() => contestCharges(this.#worker.db, contest)));
    assert.equal(accepted, this.#model.contest(emitter, respondent, trace, period), `a contest by ${emitter}`);
    if (accepted) this.#countEvent('contests');
    await this.#compareWithModel();
  }

  async #closePeriod(): Promise<void> {
    const period = this.random.pick(PERIODS);
    if (this.#step < STEP_COUNT / 4) return;
    await this.#worker.run(() => createPeriodActivities(this.#worker.db).closePeriod(period, 'operator'));
    if (!this.#closed.has(period)) {
      this.#model.close(period, STANDING_PRINCIPAL.name, STANDING_PRINCIPAL.acceptsClaimsUpTo);
      this.#closed.set(period, this.#model.calculateBalances(period).billed);
      this.#countEvent('closes');
    }
    await this.#compareWithModel();
  }
}

/** Runs one seed on a new ledger and returns the count of each event. Throws at the first difference from the model. */
export async function runSimulation(db: Db, seed: number): Promise<Map<string, number>> {
  const simulation = new Simulation(db, new Random(seed));
  await simulation.run();
  return simulation.counts;
}
