// Iterates over every route in the OpenAPI document, so that new routes are covered automatically.
import { readFileSync } from 'node:fs';
import { sql } from 'kysely';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createApiKey } from '../../src/auth/key-service.js';
import { buildRequest } from '../../src/common/api-request.js';
import { generateKeyPair } from '../../src/sdk/index.js';
import { insertDeadLetters } from '../../src/traces/dead-letter-repository.js';
import { openTestApi, type TestApi } from '../support/api.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildChatSpan, toSpanId, toTraceId } from '../support/spans.js';

const PERIOD = '2025-03';
const baseUs = Date.parse(`${PERIOD}-10`) * 1000;
/** Names, ids and amounts that belong to the three principals of the claim fixture. */
const FOREIGN_DATA_PATTERN = new RegExp(`planner|retriever|writer|${toTraceId(1)}|"C1"|0\\.(?:0975|1075|1145|007)\\b`);

let api: TestApi;
let routes: ReturnType<typeof listRoutes>;
/** By field name: values that identify other principals' data. */
let foreignValues: Record<string, unknown>;
/** Other values that make a request valid. */
const defaultValues: Record<string, unknown> = {
  period: PERIOD,
  against: PERIOD,
  action: 'accept',
  revision: 1,
  model: 'gpt-4o',
  url: 'mailto:team@example.com',
  acceptsQuarantine: true,
  jwk: generateKeyPair().publicKey,
};

function listRoutes(document) {
  return Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => {
      const body = route.requestBody?.content['application/json'].schema;
      const fields = [
        ...(route.parameters ?? []).filter((parameter) => parameter.in !== 'header'),
        ...Object.entries(body?.properties ?? {}).map(([name, schema]) => {
          return { name, schema, required: body.required?.includes(name) };
        }),
      ];
      const isPublic = route.security?.length === 0;
      const access = route['x-access'];
      return { method: method.toUpperCase(), path: path.replace('/api/v1', ''), fields, isPublic, access };
    }),
  );
}

const createSampleValue = (schema) =>
  schema.enum?.[0] ?? { integer: 1, number: 1, boolean: true, array: [], object: {} }[schema.type] ?? '1';

/**
 * With `targetForeignData`, every field that can identify a resource gets a foreign value. Otherwise only required
 * fields are set.
 */
function buildInput({ fields }, targetForeignData: boolean) {
  const includedFields = fields.filter(
    ({ name, required }) => required || (targetForeignData && name in foreignValues),
  );
  const input = Object.fromEntries(
    includedFields.map(({ name, schema }) => [
      name,
      foreignValues[name] ?? defaultValues[name] ?? createSampleValue(schema),
    ]),
  );
  for (const name of ['period', 'against', 'revision', 'acceptsQuarantine'])
    if (fields.some((field) => field.name === name)) input[name] = defaultValues[name];
  return input;
}

function sendRequest(route, input: object, token?: string) {
  const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
  return api.app.inject({ ...buildRequest(route, input), headers });
}

/** Returns every row of every table, without the last-used and staleness columns. */
async function dumpDatabase(): Promise<string[]> {
  const tables = await sql<{ tablename: string }>`select tablename from pg_tables where schemaname = 'public'`.execute(
    api.db,
  );
  const lines: string[] = [];
  for (const { tablename } of tables.rows.filter((table) => table.tablename !== 'catalogues')) {
    const query = sql`select (to_jsonb(t) - 'last_used_at' - 'stale')::text as line from ${sql.table(tablename)} t`;
    for (const { line } of (await query.execute(api.db)).rows) lines.push(`${tablename} ${line}`);
  }
  return lines.sort();
}

beforeAll(async () => {
  api = await openTestApi();
  const scored = buildChatSpan({
    baseUs,
    id: 5,
    principal: 'planner',
    attributes: { 'spanledger.score.risk': 1 },
    model: 'x',
  });
  const report = await api.post([
    ...createInflatedTrace({ baseUs }),
    scored,
    buildChatSpan({ baseUs, trace: 2, principal: 'outsider' }),
  ]);
  const writer = api.as('writer');
  await writer.call('putTemplate', { template: 'writer-prompt', maxInputTokens: 10 });
  await writer.call('addSigningKey', { jwk: generateKeyPair().publicKey });
  await writer.call('putShare', { emitter: 'planner', basisPoints: 10 });
  await insertDeadLetters(api.db, [
    { principal: 'writer', traceId: toTraceId(1), spanId: toSpanId(9), reason: 'bad', spans: 1 },
  ]);
  await api.operator.call('closePeriod', { period: PERIOD });
  await writer.call('addWebhook', { url: 'mailto:writer@example.com' });
  const [series] = await api.db.selectFrom('series').select('id').where('principal', '=', 'planner').execute();
  const getFirstId = async (list) => (await writer.call(list)).items[0].id;
  foreignValues = {
    principal: 'writer',
    supplier: 'writer',
    as: 'retriever',
    caseId: report.cases[0].id,
    traceId: toTraceId(1),
    findingId: report.findings[0].id,
    baselineId: series.id,
    webhookId: await getFirstId('listWebhooks'),
    keyId: await getFirstId('listKeys'),
    templateId: await getFirstId('listTemplates'),
    signingKeyId: await getFirstId('listSigningKeys'),
    shareId: await getFirstId('listShares'),
  };
  routes = listRoutes((await api.app.inject('/api/v1/openapi.json')).json());
});
afterAll(() => api.close());

const getProtectedRoutes = () => routes.filter((route) => !route.isPublic);
const formatRoute = ({ method, path }) => `${method} ${path}`;

test('only sign-in and sign-out are public', () => {
  expect(routes.filter((route) => route.isPublic).map(formatRoute)).toEqual(['POST /session', 'DELETE /session']);
  expect(getProtectedRoutes().map(formatRoute)).toEqual(
    expect.arrayContaining(['GET /report', 'GET /cases/{caseId}', 'POST /cases/{caseId}/decisions']),
  );
});

test.each([
  ['no key', 401, undefined],
  ['a collector key', 403, { role: 'collector' }],
  ['a send-only key of a party', 403, { role: 'send-only', principal: 'retriever' }],
] as const)('%s can neither read nor change data', async (_, status, key) => {
  const token = key && (await createApiKey(api.db, key)).token;
  const before = await dumpDatabase();
  for (const route of getProtectedRoutes()) {
    const response = await sendRequest(route, buildInput(route, true), token);
    expect(`${formatRoute(route)} ${response.statusCode}`).toBe(`${formatRoute(route)} ${status}`);
    expect(response.body).not.toMatch(FOREIGN_DATA_PATTERN);
  }
  expect(await dumpDatabase()).toEqual(before);
});

test("rejects a principal's request for another principal's resources", async () => {
  const token = await api.getToken('outsider');
  const before = await dumpDatabase();
  for (const route of getProtectedRoutes()) {
    const input = buildInput(route, true);
    if (route.access === 'principal' && !Object.keys(input).some((name) => name in foreignValues)) continue;
    // Not 400, which would only show that this test had sent something malformed.
    const { statusCode, body } = await sendRequest(route, input, token);
    expect(route.access === 'principal' ? [403, 404] : [403], `${formatRoute(route)} ${body}`).toContain(statusCode);
  }
  expect(await dumpDatabase()).toEqual(before);
});

test("permitted requests neither return nor change another principal's data", async () => {
  const token = await api.getToken('outsider');
  const getForeignRows = async () => (await dumpDatabase()).filter((line) => FOREIGN_DATA_PATTERN.test(line));
  const before = await getForeignRows();
  const principalRoutes = getProtectedRoutes().filter((route) => route.access === 'principal');
  for (const route of principalRoutes) {
    const fieldsWithoutSample = route.fields.filter(
      (field) => field.in === 'path' && !(field.name in { ...foreignValues, ...defaultValues }),
    );
    expect(
      fieldsWithoutSample.filter((field) => !field.schema.enum),
      `${formatRoute(route)} needs a sample value`,
    ).toEqual([]);
    const input = buildInput(route, false);
    if ('principal' in input) input.principal = 'outsider';
    const { statusCode, body } = await sendRequest(route, input, token);
    expect(statusCode, `${formatRoute(route)} ${body}`).toBeLessThan(500);
    const bodyWithoutInput = Object.values(input).reduce((text, value) => text.replaceAll(` ${value}`, ''), body);
    expect(bodyWithoutInput, formatRoute(route)).not.toMatch(FOREIGN_DATA_PATTERN);
  }
  expect(await getForeignRows()).toEqual(before);
});

test('the same requests return the data to an authorized key', async () => {
  const token = await api.getToken('operator');
  const readRoutes = getProtectedRoutes().filter((route) => route.method === 'GET' && route.access === 'principal');
  const pathsWithData: string[] = [];
  for (const route of readRoutes) {
    const { statusCode, body } = await sendRequest(route, buildInput(route, true), token);
    expect(statusCode, `${formatRoute(route)} ${body}`).toBe(200);
    if (FOREIGN_DATA_PATTERN.test(body)) pathsWithData.push(route.path);
  }
  expect(pathsWithData.length).toBeGreaterThan(readRoutes.length / 2);
});

test('an invalid value in any field never causes a 5xx response', async () => {
  const token = await api.getToken('writer');
  const invalidValues = [
    '',
    ' ',
    "'",
    '\0',
    '9'.repeat(40),
    '9999-12',
    '0001-01-01',
    -1,
    1e21,
    2 ** 40,
    true,
    null,
    [],
    {},
  ];
  for (const route of getProtectedRoutes().filter(({ access }) => access === 'principal')) {
    for (const { name } of route.fields) {
      for (const value of invalidValues) {
        const { statusCode } = await sendRequest(route, { ...buildInput(route, false), [name]: value }, token);
        expect(statusCode, `${formatRoute(route)} ${name}=${JSON.stringify(value)}`).toBeLessThan(500);
      }
    }
  }
});

test('the manual documents only routes that exist', () => {
  const manual = readFileSync(new URL('../../docs/api.md', import.meta.url), 'utf8');
  const documentedRoutes = [...manual.matchAll(/`((?:GET|POST|PUT|PATCH|DELETE) \/[^`]*)`/g)].map(([, name]) => name);
  expect(documentedRoutes.length).toBeGreaterThan(40);
  expect(routes.map(formatRoute)).toEqual(expect.arrayContaining(documentedRoutes));
});

test('a viewer of one principal reads what that principal reads, and no viewer changes anything', async () => {
  const createViewerToken = async (principal?: string) =>
    (await createApiKey(api.db, { role: 'viewer', principal })).token;
  const [outsiderViewer, fullViewer] = [await createViewerToken('outsider'), await createViewerToken()];
  const outsider = await api.getToken('outsider');
  const before = await dumpDatabase();
  for (const route of getProtectedRoutes()) {
    const getStatus = async (token: string) => (await sendRequest(route, buildInput(route, true), token)).statusCode;
    const isReadable = route.method === 'GET' && route.access !== 'operator';
    expect(await getStatus(outsiderViewer), formatRoute(route)).toBe(isReadable ? await getStatus(outsider) : 403);
    expect((await getStatus(fullViewer)) === 403, formatRoute(route)).toBe(!isReadable);
  }
  expect(await dumpDatabase()).toEqual(before);
});
