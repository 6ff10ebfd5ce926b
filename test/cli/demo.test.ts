import { existsSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { addPeriods, getPeriodAt } from '../../src/common/time.js';
import { createInflatedTrace } from '../support/ledger.js';
import { createCli, type RunningCli, startCli, writeSpanFile } from './support.js';

const lastMonth = addPeriods(getPeriodAt(new Date()), -1);

test('the demo runs its scenario and ignores the ledger configured in the environment', async () => {
  const unusableEnvironment = {
    DATABASE_URL: 'not a database',
    TEMPORAL_ADDRESS: 'not://temporal',
    SPANLEDGER_URL: 'not a server',
  };
  const output = (await createCli(unusableEnvironment).runText('demo')).replace(/\s+/g, ' ');
  expect(output).toMatch(/retriever accepts, by a signal.*is settled: retriever pays \$[\d.]+, and writer pays/);
  expect(output).toMatch(/support disputes.*The operator rules.*is settled: support pays/);
  expect(output).toMatch(/This is 1 event.*retriever span \w+ the cause( \S+ writer span \w+ an echo){3}/);
  expect(output).toMatch(/Who pays what.*Total.*✓ Every transaction balances/);
  expect(existsSync(process.env.SPANLEDGER_HOME)).toBe(false);
});

test('with files, the demo prints their report and decides no case', async () => {
  const report = await createCli().runJson('demo', writeSpanFile('inflated.json', createInflatedTrace()));
  expect(report).toMatchObject({ usd: { total: '0.1145', held: '0.1075' }, cases: [{ state: 'open' }] });
});

describe('over the API of demo --keep', () => {
  let demo: RunningCli;
  const createCliFor = (keyHolder: string) =>
    createCli({
      SPANLEDGER_URL: `${demo.ready.web}/`,
      SPANLEDGER_TOKEN: demo.ready.keys.find((key) => (key.principal ?? key.role) === keyHolder).token,
    });
  beforeAll(async () => {
    demo = await startCli(['demo', '--keep']);
  });
  afterAll(async () => {
    expect(await demo.stop('SIGINT')).toBe(0);
    await expect(fetch(demo.ready.temporalUi)).rejects.toThrow();
    expect(existsSync(process.env.SPANLEDGER_HOME)).toBe(false);
  });

  test('month end has a bill with a gap, budgets, and statements to download', async () => {
    const operator = createCliFor('operator');
    expect((await operator.runJson('bills', 'compare', '--period', lastMonth)).gapUsd).toBe('4.25');
    expect(await operator.runJson('budgets', 'list')).toHaveLength(6);
    const period = addPeriods(lastMonth, -1);
    expect((await createCliFor('writer').runJson('statement', 'writer', '--period', period)).status).toBe('issued');
    expect(await createCliFor('writer').runText('export', 'focus', '--period', period)).toMatch(
      /BilledCost.*\n.*writer/s,
    );
  });

  test('a principal sees only its own data and accepts its case', async () => {
    const payments = createCliFor('payments');
    expect(Object.keys((await payments.runJson('report')).billedUsd)).toEqual(['payments']);
    const [{ id, claimUsd }, ...others] = await payments.runJson('cases', 'list');
    expect(others).toEqual([]);
    expect(await payments.runText('report')).toContain(`spanledger cases accept ${id}\n`);
    expect(await createCliFor('planner').runFailing('cases', 'show', id)).toContain(`no case ${id}`);
    expect(await payments.runFailing('cases', 'accept', id, '--as', 'support')).toContain('is limited to payments');
    expect((await payments.runJson('cases', 'accept', id)).payers[0]).toEqual({ principal: 'payments', usd: claimUsd });
    expect(await payments.runFailing('verify')).toContain('operator');
  });

  test('the operator rules, accepts a drift, changes a rule and reconciles', async () => {
    const operator = createCliFor('operator');
    const [review] = await operator.runJson('cases', 'list', '--my-turn');
    expect(await operator.runText('cases', 'rule', review.id, '--absorb', '--reason', 'ours')).toContain(
      'the operator pays',
    );
    const [drift] = await operator.runJson('findings', 'list', '--kind', 'tool_drift');
    expect(await operator.runText('findings', 'show', drift.id)).toContain('$.currency is lower case');
    await operator.runText('findings', 'accept-drift', drift.id);
    expect(await operator.runJson('findings', 'list')).toMatchObject([{ kind: 'credential_leak' }]);
    const rate = ['self-hosted', 'ticket-tagger-8b', '--input', '0.1', '--output', '0.1', '--from', `${lastMonth}-01`];
    expect(await operator.runJson('prices', 'set', ...rate)).toMatchObject({ reconciled: false });
    expect((await operator.runJson('reconcile')).unpricedCalls).toBe(0);
    expect((await operator.runJson('verify')).ok).toBe(true);
  });

  test('the previous month is closed, and an older one can be backfilled', async () => {
    const [closed, older] = [addPeriods(lastMonth, -1), addPeriods(lastMonth, -2)];
    expect((await createCliFor('operator').runJson('periods', 'backfill', older, closed)).periods).toMatchObject([
      { period: closed, status: 'closed' },
      { period: older, status: 'closed' },
    ]);
  });

  test('creates, uses and revokes a key', async () => {
    const { id, token } = await createCliFor('operator').runJson('keys', 'create', '--principal', 'writer');
    const writer = createCli({ SPANLEDGER_URL: demo.ready.web, SPANLEDGER_TOKEN: token });
    expect(await writer.runText('keys', 'list')).not.toContain(token);
    await writer.runText('keys', 'revoke', id);
    expect(await writer.runFailing('report')).toMatch(/key/);
  });

  test('rejects commands that need the database, and a URL that is not the API', async () => {
    expect(await createCliFor('operator').runFailing('worker')).toContain('Unset SPANLEDGER_URL');
    expect(await createCliFor('operator').runFailing('reconcile', 'traces.json')).toContain('OTLP');
    expect(await createCli({ SPANLEDGER_URL: demo.ready.web }).runFailing('report')).toContain('SPANLEDGER_TOKEN');
    const receiver = createCli({ SPANLEDGER_URL: demo.ready.otlpHttp, SPANLEDGER_TOKEN: 'slk_x' });
    expect(await receiver.runFailing('report')).toContain("must be the address of Spanledger's portal");
  });
});
