import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync, zstdCompressSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { startClickHouse } from '../../bench/stores/clickhouse.js';
import { hasEngine, startHttpServer } from '../../bench/stores/engines.js';
import { createExporterKey, startMinio } from '../../bench/stores/minio.js';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { computeRowId } from '../../src/common/hash.js';
import { getPeriodRange, HOUR_MS } from '../../src/common/time.js';
import { generateSampleMonth } from '../../src/demo/sample.js';
import { decodeFileChunk } from '../../src/formats/chunks.js';
import { mapFiles } from '../../src/formats/files.js';
import type { Span } from '../../src/formats/span.js';
import { PAST_PERIOD } from '../service/support.js';
import { openTestApi } from '../support/api.js';
import { runCli } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';
import { checkOtlp, checkSource, getDayRange, getNoonUs } from './support.js';

const { from, until: to } = getPeriodRange(PAST_PERIOD);
const [fromUs, toUs] = [Date.parse(from) * 1000, Date.parse(to) * 1000];

const month = [
  ...[...generateSampleMonth(PAST_PERIOD, { withIncidents: true })].flatMap(({ spans }) => spans),
  buildChatSpan({ trace: 1, baseUs: fromUs, from: 0 }),
  buildChatSpan({ trace: 2, baseUs: toUs - 1, from: 0 }),
].filter(({ startUs }) => startUs >= fromUs && startUs < toUs);
const neighbours = [
  buildChatSpan({ trace: 3, baseUs: fromUs - 1, from: 0 }),
  buildChatSpan({ trace: 4, baseUs: toUs, from: 0 }),
];

let monthReport: ReturnType<typeof checkOtlp> | undefined;
const getMonthReport = () => (monthReport ??= checkOtlp(month));

/** The spans of every captured emitter, with distinct trace ids, moved into the last day of the period. */
async function loadEmitterSpans(): Promise<Span[]> {
  const directory = join(import.meta.dirname, '../fixtures/dialects');
  const spans: Span[] = [];
  for (const [index, name] of readdirSync(directory)
    .filter((file) => file.includes('.otlp.'))
    .entries()) {
    const chunks = mapFiles([join(directory, name)], async (chunk) => ({ ...decodeFileChunk(chunk), records: 1 }));
    const captured = (await Array.fromAsync(chunks)).flatMap((batch) => batch.spans);
    const offsetUs = toUs - (index + 1) * 600e6 - Math.min(...captured.map(({ startUs }) => startUs));
    for (const span of captured) {
      const events = span.events.map((event) => ({ ...event, timeUs: event.timeUs + offsetUs }));
      const times = { startUs: span.startUs + offsetUs, endUs: span.endUs + offsetUs };
      spans.push({ ...span, ...times, events, traceId: computeRowId(name, span.traceId) });
    }
  }
  return spans.filter(({ startUs }) => startUs < toUs);
}

async function openApi() {
  const api = await openTestApi();
  onTestFinished(() => api.close());
  return api;
}

describe.skipIf(!hasEngine('chdb'))('ClickHouse', () => {
  const PASSWORD = 'correct-horse';
  const access = { user: 'reader', secretEnv: 'SPANLEDGER_SOURCE_CLICKHOUSE' };
  let clickHouse: Awaited<ReturnType<typeof startClickHouse>>;
  const getConfig = (table?: string) => ({ type: 'clickhouse' as const, url: clickHouse.url, table, ...access });
  beforeAll(async () => {
    vi.stubEnv(access.secretEnv, PASSWORD);
    clickHouse = await startClickHouse(PASSWORD);
    // The exporter's table keeps the duplicates of a repeated insert.
    await (await clickHouse.createTable('otel_traces', 'map'))([...month, ...neighbours, ...month.slice(0, 50)]);
  });
  afterAll(() => clickHouse[Symbol.asyncDispose]());

  test('a synced month gives the same report as OTLP, also for spans that were pushed too', async () => {
    const { operator, send, report, expectVerified } = await openApi();
    await send(month.slice(0, 200));
    await operator.call('addSource', { name: 'traces', ...getConfig() });
    await operator.call('syncSource', { name: 'traces', from, to });
    const { spans, calls, tokens, usd, billedUsd, classes } = await getMonthReport();
    expect(await report()).toMatchObject({ spans, calls, tokens, usd, billedUsd, classes });
    await expectVerified();
  });

  test.for(['map', 'json', 'signoz'] as const)(
    'a %s table gives the same report as OTLP for every emitter',
    async (kind) => {
      const spans = await loadEmitterSpans();
      await (await clickHouse.createTable(`emitters_${kind}`, kind))(spans);
      const config = {
        ...getConfig(`default.emitters_${kind}`),
        ...(kind === 'signoz' && { type: 'signoz' as const }),
      };
      const report = await checkSource(config, getDayRange(spans));
      expect(report.calls).toBeGreaterThan(100);
      expect(report).toEqual(await checkOtlp(spans));
    },
  );

  test('a profile that truncates results without an error is overridden', async () => {
    const { profile } = clickHouse;
    Object.assign(profile, { result_overflow_mode: 'break', limit: '5' });
    onTestFinished(() => {
      for (const name in profile) delete profile[name];
    });
    expect(await checkSource(getConfig(), { from, to })).toEqual(await getMonthReport());
  });

  test('a response that loses rows, or ends in an error after status 200, is requested again', async () => {
    const corruptions = [
      (body: string) => body.slice(body.indexOf('\n') + 1),
      (body: string) => `${body}Code: 241. DB::Exception: Memory limit exceeded. (MEMORY_LIMIT_EXCEEDED)\n`,
    ];
    await using proxy = await startHttpServer(async (request, response) => {
      const init = { method: 'POST', headers: { authorization: `${request.headers.authorization}` } };
      const upstream = await fetch(clickHouse.url + request.url, {
        ...init,
        body: Buffer.concat(await request.toArray()),
      });
      const body = await upstream.text();
      response.end((body.includes('gen_ai') && corruptions.shift()?.(body)) || body);
    });
    const report = await checkSource({ ...getConfig(), url: proxy.url }, { from, to });
    expect(corruptions).toEqual([]);
    expect(report).toEqual(await getMonthReport());
  });

  test("a range older than the table's TTL is not complete", async () => {
    const spans = [buildChatSpan({ baseUs: getNoonUs(1) })];
    await (await clickHouse.createTable('expiring', 'map', 'TTL toDateTime(Timestamp) + toIntervalDay(3)'))(spans);
    expect((await checkSource(getConfig('expiring'), getDayRange(spans))).calls).toBe(1);
    await expect(checkSource(getConfig('expiring'), { from, to })).rejects.toThrow(/keeps spans for 3 days/);
  });

  test('`check` reads a range directly, and names a wrong password or table', async () => {
    const args = ['check', '--type', 'clickhouse', '--url', clickHouse.url, '--from', from, '--to', to, '--json'];
    args.push('--user', access.user, '--secret-env', access.secretEnv);
    expect(JSON.parse((await runCli(args)).stdout).usd).toEqual((await getMonthReport()).usd);
    const { code, stdout, stderr } = await runCli(args, { [access.secretEnv]: 'wrong-password' });
    expect(code).not.toBe(0);
    expect(stdout + stderr).toMatch(/rejected the credentials: AUTHENTICATION_FAILED/);
    await expect(checkSource(getConfig('missing'), { from, to })).rejects.toThrow(/table missing does not exist/);
  });
});

describe.skipIf(!hasEngine('minio'))('S3', () => {
  let minio: Awaited<ReturnType<typeof startMinio>>;
  const getConfig = (prefix: string) => ({
    type: 's3' as const,
    url: `${minio.bucketUrl}/${prefix}`,
    endpoint: minio.endpoint,
  });
  const putSpans = (key: string, spans: Span[]) => minio.putObject(key, encodeOtlpSpans(spans, 'json'));
  beforeAll(async () => {
    minio = await startMinio();
    for (const [name, value] of Object.entries(minio.env)) vi.stubEnv(name, value);
  });
  afterAll(() => minio[Symbol.asyncDispose]());

  test('a month gives the same report as OTLP, in any time zone, encoding, layout or upload delay', async () => {
    const spans = [...month, ...neighbours].sort((a, b) => a.startUs - b.startUs);
    for (let index = 0; spans.length > 0; index++) {
      const batch = spans.splice(0, Math.ceil(month.length / 40));
      const uploadMs = (batch.at(-1) as Span).endUs / 1000 + ([-12, 14, 0, 500][index % 4] as number) * HOUR_MS;
      const key = index === 5 ? 'month/2026/custom.json' : createExporterKey('month', uploadMs, 'json');
      const body = encodeOtlpSpans(batch, index % 2 ? 'json' : 'protobuf');
      if (index % 3 === 0) await minio.putObject(`${key}.gz`, gzipSync(body), 'gzip');
      else await minio.putObject(key, index % 3 === 1 ? zstdCompressSync(body) : body);
    }
    await minio.putObject(
      createExporterKey('month', fromUs / 1000, 'json').replace('traces_', 'metrics_'),
      Buffer.from('{"resourceMetrics":[]}'),
    );
    await putSpans('month-other/traces_1.json', [buildChatSpan({ trace: 5, baseUs: fromUs })]);
    expect(await checkSource(getConfig('month'), { from, to })).toEqual(await getMonthReport());
  });

  test('a repeated sync reads only new, changed, unreadable or partly read objects', async () => {
    const { operator, report } = await openApi();
    const [first, late, corrupt] = [1, 2, 3].map(() => createExporterKey('repeat', getNoonUs(2) / 1000, 'json')) as [
      string,
      string,
      string,
    ];
    const createSpan = (trace: number, dayCount = 2) => buildChatSpan({ trace, baseUs: getNoonUs(dayCount) });
    const range = { name: 'bucket', ...getDayRange([createSpan(1)]) };
    await putSpans(first, [createSpan(1), createSpan(2, 3)]);
    await minio.putObject(corrupt, encodeOtlpSpans([createSpan(3)], 'json').subarray(0, 200));
    await operator.call('addSource', { name: 'bucket', ...getConfig('repeat') });
    expect(await operator.expectError('syncSource', range)).toMatch(
      /incomplete.*cannot read the object repeat\/.*truncated/,
    );
    expect((await operator.call('listSources')).items[0]?.complete).toEqual([]);

    await putSpans(corrupt, [createSpan(3)]);
    await putSpans(late, [createSpan(4)]);
    expect((await operator.call('syncSource', range)).spans).toBe(2);
    expect((await report()).calls).toBe(3);
    await operator.call('syncSource', { ...range, ...getDayRange([createSpan(2, 3)]) });
    expect((await report()).calls).toBe(4);
  });

  test('a wrong key, bucket or prefix fails with the cause', async () => {
    const check = (changes: object) => checkSource({ ...getConfig('month'), ...changes }, { from, to });
    await expect(check({ user: 'nobody', secretEnv: 'AWS_SECRET_ACCESS_KEY' })).rejects.toThrow(/InvalidAccessKeyId/);
    await expect(check({ url: 's3://missing/month' })).rejects.toThrow(/NoSuchBucket/);
    await expect(check(getConfig('missing'))).rejects.toThrow(/no object under the prefix "missing\/"/);
  });
});
