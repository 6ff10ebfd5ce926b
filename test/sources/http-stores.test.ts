import { beforeAll, describe, expect, test, vi } from 'vitest';
import { stringifyValue } from '../../bench/stores/clickhouse.js';
import { ENGINE_PATHS, findFreeAddress, hasEngine, startHttpServer, startProgram } from '../../bench/stores/engines.js';
import type { Span } from '../../src/formats/span.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildChatSpan, toTraceId } from '../support/spans.js';
import { LANGFUSE_KEYS, startJaeger, startLangfuse, startTempo } from './stand-ins.js';
import { checkOtlp, checkSource, getDayRange, getNoonUs } from './support.js';

const baseUs = getNoonUs(1);

/** One inflated trace, and `traceCount` calls that start `intervalMs` apart. */
const createTraffic = (traceCount: number, intervalMs = 7): Span[] => [
  ...createInflatedTrace({ trace: 1, baseUs }),
  ...Array.from({ length: traceCount }, (_, index) =>
    buildChatSpan({ trace: index + 2, baseUs, from: index * intervalMs }),
  ),
];

const spans = createTraffic(250);
const range = getDayRange(spans);
const longMessages = JSON.stringify([{ role: 'user', parts: [{ type: 'text', content: 'naïve '.repeat(600) }] }]);
const spanWithText = buildChatSpan({ trace: 9000, baseUs, attributes: { 'gen_ai.input.messages': longMessages } });

describe('Tempo', () => {
  test('a search that fills its limit is halved until every trace is found', async () => {
    const many = createTraffic(1010);
    await using tempo = await startTempo(many, { tenant: 'acme' });
    expect(await checkSource({ type: 'tempo', url: tempo.url, tenant: 'acme' }, range)).toEqual(await checkOtlp(many));
  });

  test('a truncated attribute leaves the cost unchanged, and is reported', async () => {
    await using tempo = await startTempo([spanWithText, ...createTraffic(0)]);
    const { usd, health } = await checkSource({ type: 'tempo', url: tempo.url }, range);
    expect(usd).toEqual((await checkOtlp([spanWithText, ...createTraffic(0)])).usd);
    expect(health.filter(({ code }) => code === 'truncated-by-store')).toMatchObject([{ principal: 'acme', count: 1 }]);
  });

  test.for([
    [{ partialTraceId: toTraceId(1) }, /returned only part of trace 0+1\./],
    [{ prunedTraceId: toTraceId(1) }, /pruned trace 0+1\./],
    [{ tenant: 'other' }, /rejected the credentials: HTTP 401/],
  ] as const)('%j fails the read', async ([options, message]) => {
    await using tempo = await startTempo(createTraffic(1), options);
    await expect(checkSource({ type: 'tempo', url: tempo.url }, range)).rejects.toThrow(message);
  });

  test('an address that serves HTML, or nothing, fails without a retry', async () => {
    await using site = await startHttpServer((_, response) =>
      response.setHeader('content-type', 'text/html').end('<p>'),
    );
    await expect(checkSource({ type: 'tempo', url: site.url }, range)).rejects.toThrow(/is HTML, not JSON/);
    await site[Symbol.asyncDispose]();
    await expect(checkSource({ type: 'tempo', url: site.url }, range)).rejects.toThrow(/unreachable/);
  });
});

describe('Jaeger', () => {
  test.for([{ canPage: true, canSearchTraces: false }, { canSearchTraces: true }, { canSearchTraces: false }])(
    'version 2 with %j gives the same report as OTLP',
    async (options) => {
      await using jaeger = await startJaeger(spans, options);
      expect(await checkSource({ type: 'jaeger', url: jaeger.url }, range)).toEqual(await checkOtlp(spans));
    },
  );

  test('more traces in one millisecond than the default search depth are all read', async () => {
    const burst = createTraffic(120, 0);
    await using jaeger = await startJaeger(burst);
    expect((await checkSource({ type: 'jaeger', url: jaeger.url }, range)).spans).toBe(burst.length);
  });

  test('a trace that is marked as truncated fails the read', async () => {
    await using jaeger = await startJaeger(createTraffic(1), { truncatedTraceId: toTraceId(1) });
    await expect(checkSource({ type: 'jaeger', url: jaeger.url }, range)).rejects.toThrow(/only part of trace/);
  });

  test.skipIf(!hasEngine('jaeger'))(
    'a real version 1 server gives the same bill as OTLP',
    async ({ onTestFinished }) => {
      const [query, zipkin, collector] = await Promise.all([findFreeAddress(), findFreeAddress(), findFreeAddress()]);
      const addresses = {
        'query.http-server.host-port': query,
        'query.grpc-server.host-port': await findFreeAddress(),
        'collector.zipkin.host-port': zipkin,
        'collector.grpc-server.host-port': collector,
        'reporter.grpc.host-port': collector,
      };
      const unusedListeners = [
        ...['admin.http', 'collector.http-server', 'http-server'].map((name) => `${name}.host-port`),
        ...['jaeger-binary', 'jaeger-compact', 'zipkin-compact'].map((name) => `processor.${name}.server-host-port`),
      ];
      const args = [...Object.entries(addresses), ...unusedListeners.map((name) => [name, '127.0.0.1:0'])];
      onTestFinished(
        await startProgram(
          ENGINE_PATHS.jaeger,
          args.map(([name, address]) => `--${name}=${address}`),
          { JAEGER_DISABLED: 'true' },
          `http://${query}/api/v3/services`,
        ),
      );

      // This version takes Zipkin, which has no resource: the service names the principal.
      const sent = spans.map((span) => ({
        ...span,
        resource: new Map([['service.name', `${span.resource.get('service.namespace')}`]]),
      }));
      const zipkinSpans = sent.map((span) => ({
        traceId: span.traceId,
        id: span.spanId,
        parentId: span.parentSpanId,
        name: span.name,
        timestamp: span.startUs,
        duration: span.endUs - span.startUs,
        localEndpoint: { serviceName: span.resource.get('service.name') },
        tags: Object.fromEntries([...span.attributes].map(([key, value]) => [key, stringifyValue(value)])),
      }));
      const headers = { 'content-type': 'application/json' };
      await vi.waitFor(async () => {
        const response = await fetch(`http://${zipkin}/api/v2/spans`, {
          method: 'POST',
          headers,
          body: JSON.stringify(zipkinSpans),
        });
        expect(response.status).toBe(202);
      }, 30_000);
      const { usd, billedUsd, cases } = await checkOtlp(sent);
      await vi.waitFor(async () => {
        const report = await checkSource({ type: 'jaeger', url: `http://${query}` }, range);
        expect(report).toMatchObject({ spans: sent.length, usd, billedUsd, cases });
      }, 30_000);
    },
  );
});

describe('Langfuse', () => {
  const access = { type: 'langfuse', user: LANGFUSE_KEYS.user, secretEnv: 'LANGFUSE_SECRET' } as const;
  beforeAll(() => void vi.stubEnv('LANGFUSE_SECRET', LANGFUSE_KEYS.secret));

  test('empty pages, truncated metadata and a rate limit give the same report as OTLP', async () => {
    const parameters = JSON.stringify({ stop: 'x'.repeat(300), service_tier: 'flex' });
    const attributes = { 'openinference.span.kind': 'LLM', 'llm.invocation_parameters': parameters };
    const stored = [...spans, spanWithText, buildChatSpan({ trace: 9001, baseUs, model: 'gpt-5', attributes })];
    await using langfuse = await startLangfuse(stored);
    langfuse.faults.push(429);
    const report = await checkSource({ ...access, url: langfuse.url }, range);
    expect(report).toEqual(await checkOtlp(stored));
    expect(report.health.map(({ code }) => code)).toContain('requested-tier');
  });

  test('a range that the plan may clamp fails, unless a span shows that it is not clamped', async () => {
    const stored = [40, 20].map((dayCount) => buildChatSpan({ trace: dayCount, baseUs: getNoonUs(dayCount) }));
    await using clamped = await startLangfuse(stored, { clampDays: 30 });
    await expect(checkSource({ ...access, url: clamped.url }, getDayRange(stored))).rejects.toThrow(/after 30 days/);
    await using unclamped = await startLangfuse(stored);
    expect((await checkSource({ ...access, url: unclamped.url }, getDayRange(stored))).calls).toBe(2);
  });

  test('a wrong key fails with the cause', async () => {
    await using langfuse = await startLangfuse([]);
    await expect(checkSource({ ...access, user: 'pk-other', url: langfuse.url }, range)).rejects.toThrow(/HTTP 401/);
  });
});
