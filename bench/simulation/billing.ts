// Simulates a month end: calls, decisions, rates, bills, settlements, a pool and the close, in any order.
import assert from 'node:assert/strict';
import { createPeriodActivities } from '../../src/activities/periods.js';
import { findRules } from '../../src/attribution/rule-service.js';
import { parseBills } from '../../src/billing/bills/bill-parser.js';
import { listBills, removeBill, storeBills } from '../../src/billing/bills/bill-service.js';
import { removePool, savePool } from '../../src/billing/pools/pool-service.js';
import { listStatements } from '../../src/billing/statements/statement-service.js';
import { settleGap } from '../../src/billing/tie-out/settlement-service.js';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { storeDecision } from '../../src/cases/decision-service.js';
import { parseUsd, toUsd } from '../../src/common/money.js';
import { getPeriodAt } from '../../src/common/time.js';
import type { Db } from '../../src/database/connection.js';
import { Random } from '../../src/demo/random.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { updatePrincipalRow } from '../../src/principals/principal-repository.js';
import { upsertRules } from '../../src/reconciliation/rule-change-service.js';
import { createWindows } from '../../src/reconciliation/window-planning-service.js';
import { listUnpostedWindows } from '../../src/reconciliation/window-repository.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { type BillingCall, BillingModel } from './billing-model.js';
import { sumAmounts } from './model.js';
import { type SimulatedSpan, TEAMS, toSpan } from './traffic.js';
import { UnreliableWorker } from './unreliable-worker.js';

const PERIOD = '2025-10';
const MODEL = 'sim-small';
const POOL_HOST = 'pool.internal';
const STEP_COUNT = 30;
/** Below 30, the minimum number of traces for which the trace detector gives a verdict. */
const MAX_CALL_COUNT = 20;
const EXPECTED_TOKENS = 2000;
/** In picodollars. The ledger and the model round each share differently. */
const TOLERANCE = 10_000n;

class BillingSimulation {
  readonly counts = new Map<string, number>();
  readonly #model = new BillingModel();
  readonly #worker: UnreliableWorker;
  #issuedStatements: unknown;

  constructor(
    private readonly db: Db,
    private readonly random: Random,
  ) {
    this.#worker = new UnreliableWorker(db, random, (event) => this.#countEvent(event));
  }

  async run(): Promise<void> {
    await this.db
      .insertInto('principals')
      .values(TEAMS.map((name) => ({ name })))
      .execute();
    await this.#changeRate();
    const steps: [event: string, weight: number, step: () => Promise<void>][] = [
      ['billing calls', 5, () => this.#sendCall()],
      ['billing decisions', 2, () => this.#acceptClaim()],
      ['billing rate changes', 1, () => this.#changeRate()],
      ['bill changes', 3, () => this.#changeBill()],
      ['settlements', 3, () => this.#settleBills()],
      ['pool changes', 2, () => this.#changePool()],
      ['direct payer changes', 1, () => this.#changeDirectPayer()],
      ['billing closes', 1, () => this.#closePeriod()],
    ];
    const weightedSteps = steps.flatMap((entry) => Array<typeof entry>(entry[1]).fill(entry));
    for (let index = 0; index < STEP_COUNT; index++) {
      const [event, , step] = this.random.pick(weightedSteps);
      await step();
      await this.#postWindows();
      this.#countEvent(event);
      await this.#compareWithModel(`step ${index} (${event})`);
    }
    await this.#closePeriod();
    await this.#compareWithModel('the last close');
    assert.deepEqual(
      (await verifyAllInvariants(this.db)).checks.flatMap(({ faults }) => faults),
      [],
    );
  }

  #countEvent(event: string): void {
    this.counts.set(event, (this.counts.get(event) ?? 0) + 1);
  }

  #sampleAmount(): bigint {
    return BigInt(this.random.integer(1, 999_999)) * 1_000_003n;
  }

  /** The month's statement and its corrections must sum to the model's amounts. */
  async #compareWithModel(label: string): Promise<void> {
    const statements = await listStatements(this.db, PERIOD);
    if (this.#issuedStatements)
      assert.deepEqual(statements, this.#issuedStatements, `issued statements after ${label}`);
    // The pool ends with the period, so the current month has only corrections.
    statements.push(...(await listStatements(this.db, getPeriodAt(new Date()))));
    const sumTotals = (rows: typeof statements) => sumAmounts(rows.map(({ totalUsd }) => parseUsd(totalUsd)));
    const { billed, total } = this.#model.calculateBilled();
    assert.equal(sumTotals(statements), total, `the total after ${label}`);
    for (const party of [...TEAMS, '@operator']) {
      const difference =
        sumTotals(statements.filter(({ principal }) => principal === party)) - (billed.get(party) ?? 0n);
      assert.ok(
        difference <= TOLERANCE && -difference <= TOLERANCE,
        `${party} differs by ${difference} picodollars after ${label}`,
      );
    }
  }

  async #postWindows(): Promise<void> {
    const worker = this.#worker;
    await worker.run(() =>
      createWindows(worker.db, { everything: true, pendingBy: 'infinity', settings: DEFAULT_SETTINGS.reconcile }),
    );
    for (const { id } of await listUnpostedWindows(this.db, 1000))
      await worker.run(() => worker.activities.classifyAndPost(id));
  }

  async #sendCall(): Promise<void> {
    const { random } = this;
    const trace = this.#model.calls.length + 1;
    if (trace > MAX_CALL_COUNT) return;
    const emitter = random.pick(TEAMS);
    const supplier = random.pick(TEAMS.filter((name) => name !== emitter));
    const excessTokens = random.chance(0.4) ? random.integer(10_000, 40_000) : 0;
    const call: BillingCall = {
      emitter,
      inputTokens: EXPECTED_TOKENS + excessTokens,
      usesPoolHost: random.chance(0.4),
    };
    if (excessTokens > 0) call.claim = { supplier, excessTokens, isAccepted: false };
    this.#model.calls.push(call);

    const start = Date.parse(`${PERIOD}-15T09:00:00Z`);
    const usage = { response: `${trace}`, model: MODEL, input: call.inputTokens, output: 0, declared: EXPECTED_TOKENS };
    const parent: SimulatedSpan = { trace, id: 1, principal: supplier, start, end: start + 9000 };
    const chat = toSpan({
      trace,
      id: 2,
      parent: 1,
      principal: emitter,
      start: start + 1000,
      end: start + 2000,
      call: usage,
    });
    if (call.usesPoolHost) chat.attributes = new Map([...chat.attributes, ['server.address', POOL_HOST]]);
    await this.#worker.run(() =>
      importBatches(this.#worker.db, [{ spans: [toSpan(parent), chat], logs: [], deadLetters: [] }]),
    );
  }

  async #acceptClaim(): Promise<void> {
    const cases = await this.db.selectFrom('cases').selectAll().where('state', '=', 'open').orderBy('id').execute();
    if (cases.length === 0) return;
    const { id: caseId, revision, emitter, respondent } = this.random.pick(cases);
    const decision = { id: caseId, caseId, revision, action: 'accept', as: respondent, actor: 'user' } as const;
    await this.#worker.run(() => storeDecision(this.#worker.db, decision));
    await this.#worker.run(() => this.#worker.activities.settleIfDecided(caseId));
    for (const call of this.#model.calls)
      if (call.emitter === emitter && call.claim?.supplier === respondent) call.claim.isAccepted = true;
  }

  async #changeRate(): Promise<void> {
    this.#model.price = BigInt(this.random.integer(1_000_000, 9_999_999));
    const prices = { input: toUsd(this.#model.price * 1_000_000n), output: '1' };
    const rule = { kind: 'rate', provider: 'openai', model: MODEL, tier: 'standard', aboveTokens: 0, prices } as const;
    await this.#worker.run(() => upsertRules(this.#worker.db, 'price', [rule], 'operator'));
  }

  async #changeBill(): Promise<void> {
    const [stored] = await listBills(this.db);
    if (stored && this.random.chance(0.2)) {
      await removeBill(this.db, stored.id);
      this.#model.billAmount = undefined;
      return;
    }
    this.#model.billAmount = this.#sampleAmount();
    const text = `date,provider,amount\n${PERIOD},openai,${toUsd(this.#model.billAmount)}`;
    const { reports } = parseBills([{ name: 'bill.csv', text }], (await findRules(this.db)).rules.book);
    await this.#worker.run(() => storeBills(this.#worker.db, reports, 'operator'));
  }

  async #settleBills(): Promise<void> {
    if (this.#model.billAmount === undefined) return;
    const rule = this.random.pick([undefined, 'operator', 'spend', 'cause'] as const);
    await this.#worker.run(() => settleGap(this.#worker.db, { period: PERIOD, rule, actor: 'operator' }));
    this.#model.rule = rule ?? this.#model.rule ?? 'operator';
  }

  async #changePool(): Promise<void> {
    if (this.#model.poolAmount !== undefined && this.random.chance(0.3)) {
      await removePool(this.db, 'gpus', 'operator');
      this.#model.poolAmount = undefined;
      return;
    }
    this.#model.poolAmount = this.#sampleAmount();
    const terms = { from: `${PERIOD}-01`, until: '2025-11-01', monthlyUsd: toUsd(this.#model.poolAmount) };
    const pool = { name: 'gpus', host: POOL_HOST, divideBy: 'list-value', unusedPaidBy: 'users', ...terms } as const;
    await this.#worker.run(() => savePool(this.#worker.db, pool, 'operator'));
  }

  async #changeDirectPayer(): Promise<void> {
    const directPayer = this.random.pick([undefined, ...TEAMS]);
    for (const name of TEAMS) await updatePrincipalRow(this.db, name, { paysProvider: name === directPayer });
    if (!this.#issuedStatements) this.#model.directPayer = directPayer;
  }

  async #closePeriod(): Promise<void> {
    await this.#worker.run(() => createPeriodActivities(this.#worker.db).closePeriod(PERIOD, 'operator'));
    this.#issuedStatements ??= await listStatements(this.db, PERIOD);
  }
}

/** Runs one seed on a new ledger and returns the count of each event. Throws at the first difference from the model. */
export async function runBillingSimulation(db: Db, seed: number): Promise<Map<string, number>> {
  const simulation = new BillingSimulation(db, new Random(seed));
  await simulation.run();
  return simulation.counts;
}
