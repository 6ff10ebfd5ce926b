import { once } from 'node:events';
import { sql } from 'kysely';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startHttpServer } from '../../bench/stores/engines.js';
import { startPeriodWorkflow } from '../../src/activities/temporal-context.js';
import { getPeriodRange } from '../../src/common/time.js';
import { findPeriodClose } from '../../src/ledger/period-repository.js';
import { listActiveSources } from '../../src/sources/source-repository.js';
import { findBacklog } from '../../src/traces/pending-repository.js';
import { buildTailSchedules, installTailSchedules } from '../../src/workers/source-syncs.js';
import { startWorker } from '../../src/workers/worker.js';
import { STATE_ATTRIBUTE } from '../../src/workflows/names.js';
import { PAST_PERIOD, PAST_PERIOD_US } from '../service/support.js';
import { openTestApi } from '../support/api.js';
import { waitUntil } from '../support/ledger-test.js';
import { hasRealPostgres, spawnCli } from '../support/services.js';
import { buildChatSpan, toTraceId } from '../support/spans.js';
import { LANGFUSE_KEYS, startJaeger, startLangfuse, startTempo } from './stand-ins.js';
import { getDayRange, getNoonUs } from './support.js';

const PROMPT = 'the quarterly numbers are confidential';
const secretEnv = 'SPANLEDGER_SOURCE_LANGFUSE';
vi.stubEnv(secretEnv, LANGFUSE_KEYS.secret);
const langfuseAccess = { type: 'langfuse', user: LANGFUSE_KEYS.user, secretEnv } as const;

async function openApi() {
  const api = await openTestApi();
  onTestFinished(() => api.close());
  return api;
}

test.skipIf(!hasRealPostgres)(
  'a killed worker and a failing store lose and double nothing, and leak no text or secret',
  async () => {
    const api = await openApi();
    const attributes = { 'gen_ai.input.messages': JSON.stringify([{ role: 'user', content: PROMPT }]) };
    const spans = Array.from({ length: 300 }, (_, index) =>
      buildChatSpan({ trace: index + 1, baseUs: getNoonUs(1), attributes }),
    );
    await using langfuse = await startLangfuse(spans);
    // Fails the request for the third page, which commits the first, and then leaves that request unanswered.
    const cursors: (string | null)[] = [];
    const stalled = Promise.withResolvers<void>();
    await using proxy = await startHttpServer(async (request, response) => {
      const cursor = new URL(request.url ?? '', langfuse.url).searchParams.get('cursor');
      const attempt = cursors.push(cursor) && cursors.filter((other) => other === cursor).length;
      if (cursor === '2' && attempt === 1) return void response.writeHead(503).end();
      if (cursor === '2' && attempt === 2) return stalled.resolve();
      const upstream = await fetch(langfuse.url + request.url, {
        headers: { authorization: `${request.headers.authorization}` },
      });
      response
        .writeHead(upstream.status, { 'content-type': 'application/json', 'retry-after': '1' })
        .end(await upstream.text());
    });

    await api.worker.stop();
    const { connectionOptions, namespace } = api.temporal;
    const child = spawnCli(['worker'], {
      DATABASE_URL: api.databaseUrl,
      TEMPORAL_ADDRESS: connectionOptions.address,
      TEMPORAL_NAMESPACE: namespace,
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    await api.operator.call('addSource', { name: 'traces', url: proxy.url, ...langfuseAccess, principal: 'pinned' });
    const { workflowId } = await api.operator.call('syncSource', {
      name: 'traces',
      ...getDayRange(spans),
      wait: false,
    });
    await stalled.promise;
    expect((await api.operator.call('listSources')).items[0]?.syncs).toMatchObject([
      { windows: 1, windowsDone: 0, spans: 70 },
    ]);
    child.kill('SIGKILL');
    await once(child, 'exit');

    langfuse.faults.push(429, 502);
    const worker = await startWorker(api.temporalContext, api.temporal);
    const handle = api.temporalContext.client.workflow.getHandle(workflowId);
    expect(await handle.result().finally(() => worker.stop())).toMatchObject({ spans: 300 });
    expect(cursors.filter((cursor) => cursor === '1')).toHaveLength(1);
    expect(await api.report()).toMatchObject({ spans: 300, billedUsd: { pinned: '1.05' } });
    expect((await api.operator.call('listSources')).items[0]?.lastError).toBeUndefined();
    await api.expectVerified();

    const history = JSON.stringify(await handle.fetchHistory()).replace(/"data":"([^"]+)"/g, (_, data) => atob(data));
    const { rows } = await sql`select schema_to_xml('public', true, true, '')::text as dump`.execute(api.db);
    expect(history).toContain('"source":"traces"');
    for (const secret of [LANGFUSE_KEYS.secret, PROMPT]) expect(history + JSON.stringify(rows)).not.toContain(secret);
  },
);

test('the tail Schedule stores a late span, and does not store again what it rereads', async () => {
  const { operator, temporalContext, db, post } = await openApi();
  const createSpan = (trace: number) => buildChatSpan({ trace, baseUs: Date.now() * 1000, from: -2000 });
  const [early, late] = [createSpan(1), createSpan(2)];
  const spans = [early];
  await using jaeger = await startJaeger(spans, { canPage: true });
  await operator.call('addSource', {
    name: 'traces',
    type: 'jaeger',
    url: jaeger.url,
    since: getDayRange(spans).from,
    tailSeconds: 1,
  });
  const schedules = buildTailSchedules(temporalContext, await listActiveSources(db));
  await installTailSchedules(temporalContext, schedules);
  await waitUntil(async () => expect((await listActiveSources(db))[0]?.tailedToMs).not.toBeNull());
  expect((await findBacklog(db)).spans).toBe(1);

  spans.push(late);
  await waitUntil(async () => expect((await findBacklog(db)).spans).toBeGreaterThan(1));
  await installTailSchedules(temporalContext, [], schedules);
  await expect(temporalContext.client.schedule.getHandle(schedules[0]?.scheduleId ?? '').describe()).rejects.toThrow(
    /not found/,
  );
  expect((await findBacklog(db)).spans).toBe(2);
  expect((await post()).calls).toBe(2);
});

test('a period closes only when each source is complete or waived', async () => {
  const { operator, as, temporalContext, db, report } = await openApi();
  const period = PAST_PERIOD;
  const { from, until: to } = getPeriodRange(period);
  const spans = [1, 2].map((trace) => buildChatSpan({ trace, baseUs: PAST_PERIOD_US + trace * 86_400e6 }));
  await using tempo = await startTempo(spans, { partialTraceId: toTraceId(1) });
  await using langfuse = await startLangfuse([buildChatSpan({ trace: 3, baseUs: PAST_PERIOD_US })]);
  await operator.call('addSource', { name: 'langfuse', url: langfuse.url, ...langfuseAccess, retentionDays: 365 });
  await operator.call('addSource', { name: 'tempo', type: 'tempo', url: tempo.url });
  const getStep = async () =>
    (await operator.call('getChecklist', { period })).steps.find(({ step }) => step === 'sources');

  expect(await operator.expectError('closePeriod', { period })).toMatch(
    /409 conflict: .* source langfuse is not complete/,
  );
  const scheduled = await startPeriodWorkflow(temporalContext, { period });
  await operator.call('syncSource', { name: 'langfuse', from, to });
  const days = { from: `${period}-04`, to: `${period}-06` };
  expect(await operator.expectError('syncSource', { name: 'tempo', ...days })).toMatch(
    /1 window failed: .*only part of trace/,
  );
  expect((await operator.call('listSources')).items).toMatchObject([
    { name: 'langfuse', complete: [{ from: `${from}T00:00:00.000Z`, to: `${to}T00:00:00.000Z` }] },
    {
      name: 'tempo',
      lastError: { message: expect.stringContaining('only part of trace') },
      complete: [{ to: `${period}-04T12:00:00.000Z` }, { from: `${period}-04T18:00:00.000Z` }],
    },
  ]);
  expect(await getStep()).toMatchObject({
    done: false,
    count: 1,
    next: `sources sync tempo --from ${from} --to ${to}`,
  });
  await waitUntil(async () =>
    expect((await scheduled.describe()).typedSearchAttributes.get(STATE_ATTRIBUTE)).toBe('awaiting-sources'),
  );
  expect(await findPeriodClose(db, period)).toBeUndefined();

  const waiver = { name: 'tempo', period, reason: 'One trace is too large' };
  expect(await as('acme').expectError('waiveSource', waiver)).toMatch(/^403/);
  await operator.call('waiveSource', waiver);
  expect((await operator.call('closePeriod', { period })).status).toBe('closed');
  await scheduled.result();
  expect((await report({ period })).calls).toBe(3);
  await operator.call('removeSource', { name: 'tempo' });
  expect(await getStep()).toMatchObject({
    done: true,
    summary: expect.stringMatching(/tempo is waived by .*too large/),
  });
});

test("a wrong credential fails a sync with the cause, and a key cannot name the server's other secrets", async () => {
  const { operator } = await openApi();
  await using langfuse = await startLangfuse([]);
  const source = { name: 'traces', url: langfuse.url, ...langfuseAccess };
  expect(await operator.expectError('addSource', { ...source, secretEnv: 'DATABASE_URL' })).toMatch(/^403/);
  const secretFile = '/run/secrets/spanledger-source-/../other';
  expect(await operator.expectError('addSource', { ...source, secretEnv: undefined, secretFile })).toMatch(/^403/);

  await operator.call('addSource', { ...source, user: 'pk-other' });
  const range = { name: 'traces', ...getDayRange([buildChatSpan({ baseUs: getNoonUs(1) })]) };
  expect(await operator.expectError('syncSource', range)).toMatch(
    /Cannot read source traces: .*rejected the credentials/,
  );
  expect((await operator.call('listSources')).items[0]?.lastError?.message).toMatch(/HTTP 401/);
  await operator.call('updateSource', { name: 'traces', user: LANGFUSE_KEYS.user });
  expect(await operator.call('syncSource', range)).toMatchObject({ windows: 1, spans: 0 });
});
