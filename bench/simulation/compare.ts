import assert from 'node:assert/strict';
import { parseUsd } from '../../src/common/money.js';
import type { Db } from '../../src/database/connection.js';
import { loadReport } from '../../src/reporting/report-service.js';
import { getCaseKey, getClaimAmount, getHeldAmount, type Model, sumAmounts } from './model.js';

/**
 * In picodollars. The ledger rounds each call's parts down while the model keeps proportions, and repricing multiplies
 * the difference.
 */
const TOLERANCE_PER_DECIDED_CALL = 40n;

function assertBilled(model: Model, actual: Map<string, bigint>, expected: Map<string, bigint>): void {
  const decidedCallCount = [...model.calls.values()].filter(({ hold }) => hold?.payers?.length).length;
  const tolerance = TOLERANCE_PER_DECIDED_CALL * BigInt(decidedCallCount);
  assert.equal(sumAmounts([...actual.values()]), sumAmounts([...expected.values()]), 'total billed amount');
  for (const payer of new Set([...actual.keys(), ...expected.keys()])) {
    const difference = (actual.get(payer) ?? 0n) - (expected.get(payer) ?? 0n);
    assert.ok(
      difference <= tolerance && -difference <= tolerance,
      `${payer} is billed ${difference} picodollars more than in the model`,
    );
  }
}

/** Compares every ledger case with the corresponding model case, and returns the revisions by case id. */
export async function compareCases(db: Db, model: Model): Promise<Map<string, number>> {
  const cases = await db.selectFrom('cases').selectAll().execute();
  assert.deepEqual(cases.map(getCaseKey).sort(), model.cases.map(getCaseKey).sort(), 'the cases');
  for (const ledgerCase of cases) {
    const modelCase =
      model.cases.find(({ id }) => id === ledgerCase.id) ??
      model.cases.find((candidate) => !candidate.id && getCaseKey(candidate) === getCaseKey(ledgerCase));
    assert.ok(modelCase, `the model has no ${getCaseKey(ledgerCase)}`);
    modelCase.id = ledgerCase.id;
    // The model does not predict when a decided case is settled.
    if (modelCase.outcome && ledgerCase.state === 'settled') modelCase.settled = true;
    const state = modelCase.settled ? 'settled' : modelCase.escalated ? 'escalated' : 'open';
    assert.deepEqual(
      [
        ledgerCase.id,
        ledgerCase.state,
        ledgerCase.outcome,
        ledgerCase.offer !== null,
        ledgerCase.calls,
        ledgerCase.held,
      ],
      [
        ledgerCase.id,
        state,
        modelCase.outcome ?? null,
        modelCase.offer !== undefined,
        modelCase.holds.size,
        getHeldAmount(modelCase),
      ],
    );
    if (!modelCase.outcome) assert.equal(ledgerCase.claim, getClaimAmount(modelCase), `the claim in ${ledgerCase.id}`);
  }
  return new Map(cases.map(({ id, revision }) => [id, revision]));
}

export async function compareMoney(db: Db, model: Model): Promise<void> {
  const report = await loadReport(db);
  const calls = [...model.calls.values()].filter(({ present }) => present);
  const { billed, held, quarantined } = model.calculateBalances();
  assert.deepEqual(
    {
      counts: [report.spans, report.calls, report.unpricedCalls, report.setAside.length],
      money: [report.usd.total, report.usd.held, report.usd.quarantined].map(parseUsd),
    },
    {
      counts: [
        [...model.spans.values()].reduce((a, b) => a + b, 0),
        calls.length,
        calls.filter((c) => !c.cost).length,
        0,
      ],
      money: [sumAmounts(calls.map(({ cost }) => cost)), held, quarantined],
    },
  );
  assertBilled(model, new Map(Object.entries(report.billedUsd).map(([name, usd]) => [name, parseUsd(usd)])), billed);
}

/** Asserts that the entries booked in `period` equal what the model billed when the period closed. */
export async function compareClosedPeriod(db: Db, model: Model, period: string, billedAtClose: Map<string, bigint>) {
  const rows = await db
    .selectFrom('entries')
    .select(({ fn }) => ['party', fn.sum<bigint>('amount').as('amount')])
    .where('period', '=', period)
    .where('account', '=', 'billed')
    .groupBy('party')
    .execute();
  assertBilled(model, new Map(rows.map(({ party, amount }) => [party, amount])), billedAtClose);
}
