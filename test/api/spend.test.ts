import { writeFileSync } from 'node:fs';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { parse } from 'csv-parse/sync';
import { sql } from 'kysely';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { checkFiles } from '../../src/check/check-files.js';
import { parseUsd, sumMoney, toUsd } from '../../src/common/money.js';
import { addDays, getPeriodAt, getStartOfDayUs, toDay } from '../../src/common/time.js';
import { Random } from '../../src/demo/random.js';
import type { Span } from '../../src/formats/span.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { openTestApi, readAllPages, type TestApi } from '../support/api.js';
import { createInflatedTrace } from '../support/ledger.js';
import { setDiscount } from '../support/ledger-test.js';
import { buildAgentSpan, buildChatSpan, buildSpan, toSpanId, toTraceId } from '../support/spans.js';

// The tests share one ledger, and each uses its own month. A default call costs $0.0035.

const DIMENSIONS = { feature: 'app.feature', customer: 'app.customer', user: 'hash:user.id' };
let api: TestApi;
beforeAll(async () => {
  api = await openTestApi();
  await api.operator.call('changeSettings', { dimensions: DIMENSIONS });
});
afterAll(() => api.close());

const getNoonUs = (day: string) => getStartOfDayUs(day) + 12 * 3600e6;
const sumUsd = (rows: { usd: string }[]) => toUsd(sumMoney(rows.map(({ usd }) => parseUsd(usd))));
const listEvents = async (type: string) =>
  (await api.db.selectFrom('events').select('data').where('type', '=', type).orderBy('id').execute()).map(
    ({ data }) => data,
  );

async function getCosts(period: string, key: string, where: string[] = [], caller = api.operator) {
  const { rows } = await caller.call('querySpend', { period, by: [key], where });
  return Object.fromEntries(rows.map(({ group, usd }) => [group[key], usd]));
}

async function getFocusCosts(period: string, tag: string, caller = api.operator) {
  const rows: Record<string, string>[] = parse(String(await caller.call('exportFocus', { period })), { columns: true });
  const groups = Map.groupBy(
    rows.filter((row) => row.x_Account !== 'rounding'),
    (row) => JSON.parse(row.Tags || '{}')[tag] ?? null,
  );
  return Object.fromEntries(
    [...groups].map(([value, group]) => [value, sumUsd(group.map((row) => ({ usd: row.BilledCost as string })))]),
  );
}

const LONG_ID = 'Xq7Zt2Kp9WvB4nLr8YcD3mHs6JfG';

function createTaggedTrace(): Span[] {
  const options = { trace: 1, baseUs: getNoonUs('2026-01-05') };
  const resource = { 'app.feature': 'from-resource', 'deployment.environment': 'prod', 'service.version': '1.2' };
  const rootAttributes = {
    'app.feature': 'search',
    'app.customer': LONG_ID,
    'user.id': 'ada@example.com',
    'session.id': 'chat-1',
  };
  return [
    buildSpan({ ...options, id: 1, principal: 'web', attributes: rootAttributes }),
    buildAgentSpan({ ...options, id: 2, parent: 1, principal: 'web', agent: 'finder' }),
    buildChatSpan({ ...options, id: 3, parent: 2, principal: 'writer', declared: 1000, resource }),
    buildChatSpan({
      ...options,
      id: 4,
      parent: 2,
      principal: 'web',
      declared: 2000,
      input: 2000,
      attributes: { 'app.feature': '=rank' },
    }),
    buildChatSpan({ ...options, trace: 2, principal: 'web', model: 'no-such-model' }),
  ];
}

test('a call takes each dimension from its span, its nearest ancestor or its resource, in any order of arrival', async () => {
  const period = '2026-01';
  const [root, ...others] = createTaggedTrace();
  await api.post(others);
  expect(await getCosts(period, 'feature')).toEqual({ '=rank': '0.006', 'from-resource': '0.0035', null: '0' });
  await api.post([root as Span]);
  expect(await getCosts(period, 'feature')).toEqual({ '=rank': '0.006', search: '0.0035', null: '0' });
  expect(await getCosts(period, 'customer')).toEqual({ [LONG_ID]: '0.0095', null: '0' });
  expect(await getCosts(period, 'agent')).toEqual({ finder: '0.0095', null: '0' });
  expect(await getCosts(period, 'environment', ['version=1.2'])).toEqual({ prod: '0.0035' });
  expect(await api.operator.call('querySpend', { period })).toMatchObject({
    ...{ totalUsd: '0.0095', calls: 3, unpricedCalls: 1, traces: 2, conversations: 1 },
    ...{ usdPerCall: '0.00475', usdPerConversation: '0.0095' },
  });
  expect(
    (await api.operator.call('listConversations', { period, where: ['conversation=chat-1'] })).items,
  ).toMatchObject([{ usd: '0.0095', calls: 2, costliestCall: { principal: 'web', day: '2026-01-05' } }]);
});

test('a hashed value can be filtered by, and is stored nowhere', async () => {
  expect(await getCosts('2026-01', 'principal', ['user=ada@example.com'])).toEqual({ web: '0.006', writer: '0.0035' });
  const { rows } = await sql`
    select from (select pack || record from traces union all select data from spend_columns) stored(text)
    where text like '%ada@%' or text like '%chat-1%'`.execute(api.db);
  expect(rows).toEqual([]);
});

test('dimensions are in the exports, the SQL views, traces and `check`', async () => {
  const period = '2026-01';
  expect(await getFocusCosts(period, 'feature')).toEqual({ '=rank': '0.006', search: '0.0035' });
  expect(await api.operator.call('downloadSpend', { period, by: ['feature'], limit: 1 })).toMatch(
    /\r\n'=rank,0.006,1,.*\r\n\(other\),0.0035,2,1,/,
  );
  const calls: Record<string, string>[] = parse(String(await api.operator.call('exportCalls', { period })), {
    columns: true,
  });
  expect(calls.map((row) => JSON.parse(row.dimensions as string).feature).sort()).toEqual(['=rank', 'search']);
  const view = await sql`select day, dimensions ->> 'feature' as feature, usd::text from bi.calls order by usd`.execute(
    api.db,
  );
  expect(view.rows).toEqual(
    [
      ['search', '0.0035'],
      ['=rank', '0.006'],
      [null, null],
    ].map(([feature, usd]) => ({ day: '2026-01-05', feature, usd })),
  );
  expect((await api.operator.call('getTrace', { traceId: toTraceId(1) })).calls[0]?.dimensions).toMatchObject({
    agent: 'finder',
  });

  await using directory = await mkdtempDisposable(join(tmpdir(), 'spanledger-'));
  const file = join(directory.path, 'spans.json');
  writeFileSync(file, encodeOtlpSpans(createTaggedTrace(), 'json'));
  const settings = { ...DEFAULT_SETTINGS, dimensions: { ...DEFAULT_SETTINGS.dimensions, ...DIMENSIONS } };
  const by = ['feature', 'model'];
  const { spend } = await checkFiles([file], { settings, spend: { by, where: [], limit: 10 } });
  expect(spend).toEqual(await api.operator.call('querySpend', { period, by }));
});

test('a principal sees only the values on its own calls', async () => {
  const [period, writer] = ['2026-01', api.as('writer')];
  expect(await getCosts(period, 'feature', [], writer)).toEqual({ search: '0.0035' });
  expect(await getCosts(period, 'feature', ['principal=web'], writer)).toEqual({});
  expect((await writer.call('listTraces', { period })).items).toMatchObject([{ traceId: toTraceId(1), usd: '0.0035' }]);
  expect(await writer.expectError('querySpend', { period, principal: 'web' })).toMatch(/^403/);
  const responses = await Promise.all([
    writer.call('compareSpend', { period, against: '2025-12' }),
    writer.call('getTrace', { traceId: toTraceId(1) }),
    writer.call('exportFocus', { period }),
    writer.call('exportCalls', { period }),
  ]);
  expect(JSON.stringify(responses)).not.toContain('=rank');
});

test.each([
  ['querySpend', { period: '2026-01', by: 'colour' }, /no key "colour". The keys are principal, .*feature/],
  ['querySpend', { period: '2026-01', where: 'feature' }, /must be KEY=VALUE/],
  ['querySpend', { from: '2026-01-05' }, /either period, or both from and to/],
  ['listTraces', { from: '2026-01-05', to: '2026-01-05' }, /to is exclusive/],
  ['compareSpend', { period: '2026-01' }, /either against, or both/],
  ['changeSettings', { dimensions: { question: 'input.value' } }, /never stored/],
  ['setBudget', { principal: '*', usd: '1', where: ['colour=red'] }, /no key "colour"/],
] as const)('%s rejects %j', async (name, input, message) => {
  expect(await api.operator.expectError(name, input)).toMatch(message);
});

test('the MCP endpoint has the read-only operations that its key may use', async () => {
  const url = new URL('/api/v1/mcp', await api.app.listen({ port: 0, host: '127.0.0.1' }));
  async function connect(token: string) {
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(
      new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
    );
    return client;
  }
  await expect(connect('wrong')).rejects.toThrow();
  const [writer, operator] = [
    await connect(await api.getToken('writer')),
    await connect(await api.getToken('operator')),
  ];
  const listNames = async (client: Client) => (await client.listTools()).tools.map(({ name }) => name);
  expect(await listNames(operator)).toEqual(expect.arrayContaining(['querySpend', 'compareSpend', 'getSettings']));
  for (const name of ['setBudget', 'decideCase', 'listKeys', 'exportFocus'])
    expect(await listNames(operator)).not.toContain(name);
  expect(await listNames(writer)).not.toContain('getSettings');

  const input = { period: '2026-01', by: ['feature'] };
  expect((await writer.callTool({ name: 'querySpend', arguments: input })).content).toEqual([
    { type: 'text', text: JSON.stringify(await api.as('writer').call('querySpend', input)) },
  ]);
  expect(await writer.callTool({ name: 'querySpend', arguments: { ...input, principal: 'web' } })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(/^forbidden/) }],
  });
  await Promise.all([writer.close(), operator.close()]);
});

test('a spike in ordinary calls emits one event, and a statement line sorts its calls by cost', async () => {
  const createCalls = (day: number, count: number) =>
    Array.from({ length: count }, (_, index) =>
      buildChatSpan({
        trace: 1000 * day + index,
        principal: 'batch',
        input: 100_000 + ((index * 7) % 17),
        baseUs: getNoonUs(`2026-03-0${day}`),
      }),
    );
  const spike = createCalls(6, 18);
  await api.post([2, 3, 4, 5].flatMap((day) => createCalls(day, 1)).concat(spike.slice(0, 17)));
  await api.post(spike);
  expect(await listEvents('SpendSpike')).toMatchObject([
    { day: '2026-03-06', principal: 'batch', service: 'batch-agent', ratio: 17 },
  ]);
  expect((await api.as('batch').call('listSpendSpikes', { period: '2026-03' })).items).toMatchObject([{ ratio: 18 }]);
  expect((await api.as('web').call('listSpendSpikes', { period: '2026-03' })).items).toEqual([]);

  const query = { period: '2026-03', principal: 'batch', day: '2026-03-06' };
  const { items } = await api.operator.call('listStatementCalls', query);
  const sorted = await readAllPages((cursor) =>
    api.operator.call('listStatementCalls', { ...query, sort: 'cost', limit: 4, cursor }),
  );
  expect(sorted).toEqual(items.toSorted((a, b) => Number(parseUsd(b.usd) - parseUsd(a.usd))));
});

test('a comparison names the principal whose span made a call grow, and since when', async () => {
  const createTrace = (trace: number, day: string, feature: string) =>
    createInflatedTrace({ trace, baseUs: getNoonUs(day) }).map((span) => ({
      ...span,
      attributes: new Map([...span.attributes, ['app.feature', feature]]),
    }));
  await api.post([...createTrace(51, '2026-05-12', 'draft'), ...createTrace(50, '2026-05-09', 'report')]);
  const input = { period: '2026-05', against: '2026-01' };
  const { changeUsd, drivers, movers, causes } = await api.as('writer').call('compareSpend', input);
  expect([changeUsd, sumUsd(drivers)]).toEqual(['0.2115', '0.2115']);
  expect(movers).toContainEqual({
    key: 'feature',
    value: 'search',
    usd: '0',
    againstUsd: '0.0035',
    changeUsd: '-0.0035',
  });
  expect(causes).toMatchObject([
    {
      causedBy: 'retriever',
      since: '2026-05-09',
      changeUsd: '0.195',
      traceId: toTraceId(50),
      causeSpanId: toSpanId(3),
    },
  ]);
  const filtered = await api.operator.call('compareSpend', { ...input, where: ['feature=draft'] });
  expect(filtered.causes).toMatchObject([{ since: '2026-05-12', changeUsd: '0.0975' }]);
  expect((await api.as('planner').call('compareSpend', input)).causes).toEqual([]);
});

test('a budget counts the calls that match, alerts on its forecast, and re-arms when its amount changes', async () => {
  const today = toDay(Date.now() * 1000);
  const createCall = (daysAgo: number, input: number) =>
    buildChatSpan({
      trace: 200 + daysAgo,
      principal: 'live',
      input,
      output: 0,
      from: 0,
      baseUs: getStartOfDayUs(addDays(today, -daysAgo)),
      attributes: { 'app.customer': 'initech' },
    });
  await api.post([createCall(0, 400), ...Array.from({ length: 14 }, (_, index) => createCall(index + 1, 400_000))]);
  const where = ['customer=initech'];
  const { totalUsd } = await api.operator.call('querySpend', { period: getPeriodAt(new Date()), where });
  const setBudget = (usd: bigint) =>
    api.operator.call('setBudget', {
      principal: '*',
      where,
      usd: toUsd(usd),
      thresholds: [100],
      alertOnForecast: true,
    });
  const countEvents = async () => [
    (await listEvents('BudgetForecastExceeded')).length,
    (await listEvents('BudgetThresholdReached')).length,
  ];
  const spent = parseUsd(totalUsd);

  expect(await setBudget(spent + 1n)).toMatchObject({ spentUsd: totalUsd, billedUsd: null, reached: [] });
  await setBudget(spent + 1n);
  expect(await countEvents()).toEqual([1, 0]);
  await setBudget(spent);
  await setBudget(spent);
  expect(await countEvents()).toEqual([1, 1]);
  await setBudget(spent - 1n);
  expect(await countEvents()).toEqual([1, 2]);
  // March exceeds this, but ended before it was set.
  await api.operator.call('setBudget', { principal: 'batch', usd: '1' });
  expect(await countEvents()).toEqual([1, 2]);
  expect((await api.as('live').call('listBudgets')).items).toEqual([]);
  expect((await api.as('live').call('forecastSpend')).principals).toMatchObject([
    { principal: 'live', spentUsd: totalUsd },
  ]);
  await api.operator.call('removeBudget', { principal: '*', where });
});

test('every grouping sums to the ledger after late parents, repricing, decisions and a close', async () => {
  const period = '2026-07';
  const random = new Random(16);
  const spans = Array.from({ length: 40 }, (_, index) => {
    // Some traces cross midnight.
    const baseUs = getStartOfDayUs(`2026-07-1${random.integer(0, 3)}`) - random.integer(0, 5) * 1e6;
    return createInflatedTrace({ trace: 100 + index, baseUs }).map((span) => {
      const tags = ['app.feature', 'app.customer', 'session.id'].filter(() => random.chance(0.3));
      return {
        ...span,
        attributes: new Map([...span.attributes, ...tags.map((key) => [key, random.pick(['a', 'b', 'c'])] as const)]),
      };
    });
  }).flat();
  const batches = Object.values(Object.groupBy(spans, () => random.integer(0, 3))) as Span[][];

  async function expectSums() {
    const { usd, calls } = await api.report({ period });
    for (let round = 0; round < 8; round++) {
      const by = ['principal', 'day', 'feature', 'customer', 'agent', 'conversation', 'trace']
        .filter(() => random.chance(0.3))
        .slice(0, 6);
      const breakdown = await api.operator.call('querySpend', {
        period,
        by,
        limit: random.integer(1, 30),
        distinct: random.chance(0.5),
      });
      expect([breakdown.totalUsd, sumUsd(breakdown.rows), breakdown.calls]).toEqual([usd.total, usd.total, calls]);
    }
    expect(sumUsd((await api.operator.call('listTraces', { period })).items)).toBe(usd.total);
    const comparison = await api.operator.call('compareSpend', {
      from: '2026-07-11',
      to: '2026-08-01',
      againstFrom: '2026-07-01',
      againstTo: '2026-07-11',
    });
    expect(sumUsd(comparison.drivers)).toBe(comparison.changeUsd);
  }
  const acceptClaim = async () => {
    const claim = (await api.report({ period })).cases.find(({ kind, state }) => kind === 'claim' && state === 'open');
    await api.decide(claim?.id as string, { action: 'accept', as: 'retriever' });
  };
  const reprice = (percent: number) => setDiscount(api.db, percent).then(() => api.post());
  for (const step of [
    () => api.post(batches[0]),
    () => api.post(batches[1]),
    () => reprice(7),
    () => api.post(batches[2]),
    acceptClaim,
  ]) {
    await step();
    await expectSums();
  }
  await api.operator.call('closePeriod', { period });
  const closedCosts = await getCosts(period, 'customer');
  for (const step of [() => api.post(batches[3]), () => reprice(13)]) {
    await step();
    await expectSums();
  }
  expect(await getFocusCosts(period, 'customer')).toEqual(closedCosts);
  await api.expectVerified();
});

test('`verify` reports a segment that differs from the ledger', async () => {
  await sql`delete from spend_segments where day = '2026-03-02'`.execute(api.db);
  const violations = (await verifyAllInvariants(api.db)).checks.flatMap(({ faults }) => faults);
  expect(violations[0]).toMatch(/^2026-03-02 batch .* calls is 0 in the spend segments and 1 in the daily totals/);
});
