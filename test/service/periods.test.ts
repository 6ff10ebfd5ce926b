import { describe, expect, test } from 'vitest';
import { getPeriodAt } from '../../src/common/time.js';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';
import { createServiceLedger, PAST_PERIOD, PAST_PERIOD_US, waitUntil } from './support.js';

/** Sends a past month's spans. The reconcile Schedule does not process them during the test. */
async function createPendingMonth({ requireApproval = false } = {}) {
  const ledger = await createServiceLedger();
  await ledger.configure('reconcile', { everySeconds: 3600, quietSeconds: 3600 });
  await ledger.configure('periods', { requireApproval });
  const [server, collector, operator] = await Promise.all([
    ledger.serve(),
    ledger.createKey('collector'),
    ledger.createKey('operator'),
  ]);
  await server.send(collector, createInflatedTrace({ baseUs: PAST_PERIOD_US }));
  const getStatementJson = (principal: string, period = PAST_PERIOD) =>
    ledger.cli('statement', principal, '--period', period, '--json');
  const getStatement = async (principal: string, period = PAST_PERIOD) =>
    JSON.parse(await getStatementJson(principal, period));
  const listCloses = () => ledger.db.selectFrom('periods').select(['period', 'closedBy']).execute();
  return {
    ...ledger,
    server,
    collector,
    operator,
    getStatementJson,
    getStatement,
    listCloses,
  };
}

describe.skipIf(!hasRealPostgres)('a billing period', () => {
  test('is reconciled and closed by the Schedule when it is backfilled', async () => {
    const { cli, listCloses, getStatement } = await createPendingMonth();
    expect(await listCloses()).toEqual([]);
    await cli('periods', 'backfill', PAST_PERIOD);
    await waitUntil(async () => expect(await listCloses()).toEqual([{ period: PAST_PERIOD, closedBy: 'schedule' }]));
    expect(await getStatement('planner')).toMatchObject({ status: 'issued', totalUsd: '0.007' });
    await cli('verify');
  });

  test('waits for approval if it is required, and includes spans received in the meantime', async () => {
    const { cli, client, listCloses, getStatement, server, collector } = await createPendingMonth({
      requireApproval: true,
    });
    await cli('periods', 'backfill', PAST_PERIOD);
    const awaitingApprovalQuery = `SpanledgerPeriod = '${PAST_PERIOD}' and SpanledgerState = 'awaiting-approval'`;
    await waitUntil(async () => expect((await client.workflow.count(awaitingApprovalQuery)).count).toBe(1));
    expect(await getStatement('planner')).toMatchObject({ status: 'draft', totalUsd: '0.007' });

    await server.send(collector, [buildChatSpan({ trace: 2, principal: 'planner', baseUs: PAST_PERIOD_US })]);
    await cli('periods', 'approve', PAST_PERIOD);
    await waitUntil(async () => expect(await listCloses()).toMatchObject([{ closedBy: 'schedule, with approval' }]));
    expect(await getStatement('planner')).toMatchObject({ status: 'issued', totalUsd: '0.0105' });
  });

  test('closes with an open case, and books later changes as corrections in the open period', async () => {
    const { cli, server, collector, operator, getStatementJson, getStatement } = await createPendingMonth();
    const principals = ['planner', 'retriever', 'writer'];
    const getAllStatements = () => Promise.all(principals.map((principal) => getStatementJson(principal)));
    await cli('periods', 'close', PAST_PERIOD);
    const issued = await getAllStatements();
    expect(issued.map((text) => JSON.parse(text))).toMatchObject([
      { status: 'issued', totalUsd: '0.007' },
      { status: 'issued', totalUsd: '0', outside: { claimedUsd: '0.0975' } },
      { status: 'issued', totalUsd: '0', outside: { heldUsd: '0.1075', cases: [{ id: 'C1', state: 'open' }] } },
    ]);

    await server.send(collector, [buildChatSpan({ trace: 2, principal: 'planner', baseUs: PAST_PERIOD_US })]);
    await server.callApi(operator, '/reconcile', {});
    await cli('cases', 'dispute', 'C1', '--as', 'retriever', '--reason', 'The writer asked for it');
    await cli('cases', 'rule', 'C1', '--respondent-pays', '0.05', '--reason', 'Both are at fault');

    expect(await getAllStatements()).toEqual(issued);
    const openStatements = await Promise.all(
      principals.map((principal) => getStatement(principal, getPeriodAt(new Date()))),
    );
    expect(openStatements.map(({ totalUsd }) => totalUsd)).toEqual(['0.0035', '0.05', '0.0575']);
    expect(openStatements.map(({ lines }) => lines[0].caseId)).toEqual([null, 'C1', 'C1']);
    for (const line of openStatements.flatMap(({ lines }) => lines))
      expect(line).toMatchObject({ corrects: PAST_PERIOD });
    await cli('verify');
  });
});
