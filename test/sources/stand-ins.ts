// Stand-ins for the stores that cannot be installed for tests. Each reproduces the caps and silent truncations that
// docs/sources.md lists for the real one.
import type { IncomingMessage } from 'node:http';
import { stringifyValue } from '../../bench/stores/clickhouse.js';
import { startHttpServer } from '../../bench/stores/engines.js';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { DAY_MS } from '../../src/common/time.js';
import type { Attributes, Span } from '../../src/formats/span.js';

type Handler = (path: string, query: URLSearchParams, request: IncomingMessage) => object | number;

/** Serves JSON, or a bare status. `faults` are responded with first, one per request. */
async function startJsonServer(handle: Handler) {
  const faults: number[] = [];
  const server = await startHttpServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://127.0.0.1');
    const result = faults.shift() ?? handle(pathname, searchParams, request);
    if (typeof result === 'number') response.writeHead(result, { 'retry-after': '1' }).end();
    else response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(result));
  });
  return { ...server, faults };
}

const toOtlpJson = (spans: readonly Span[]) => JSON.parse(encodeOtlpSpans(spans, 'json').toString());

const startsWithin = (fromMs: number, toMs: number) => (span: Span) =>
  span.startUs >= fromMs * 1000 && span.startUs < toMs * 1000;

const sortNewestFirst = (spans: Span[]) => spans.toSorted((a, b) => b.startUs - a.startUs);

export function startTempo(spans: Span[], { tenant = '', partialTraceId = '', prunedTraceId = '' } = {}) {
  const truncate = (attributes: Attributes): Attributes =>
    new Map(
      [...attributes].map(([key, value]) => [
        key,
        typeof value === 'string' ? Buffer.from(value).toString('utf8', 0, 2048) : value,
      ]),
    );
  return startJsonServer((path, query, { headers }) => {
    if ((headers['x-scope-orgid'] ?? '') !== tenant) return 401;
    if (path === '/api/search') {
      const [startUs, endUs, limit] = [
        Number(query.get('start')) * 1e6,
        Number(query.get('end')) * 1e6,
        Number(query.get('limit') ?? 20),
      ];
      if (endUs - startUs > 168 * 3600e6 || limit > 262_144) return 400;
      const traceIds = new Set(
        spans.filter((span) => span.startUs <= endUs && span.endUs >= startUs).map(({ traceId }) => traceId),
      );
      const traces = [...traceIds]
        .reverse()
        .slice(0, limit)
        .map((traceId) => ({ traceID: traceId.replace(/^0+/, '') }));
      return { traces, metrics: { completedJobs: 1, totalJobs: 1 } };
    }
    const traceId = /^\/api\/v2\/traces\/([\da-f]{32})$/.exec(path)?.[1];
    // A timed request misses spans that are outside their block's range.
    if (!traceId || query.has('start')) return 404;
    const stored = spans
      .filter((span) => span.traceId === traceId)
      .map((span) => ({ ...span, attributes: truncate(span.attributes) }));
    if (traceId === partialTraceId) return { trace: toOtlpJson(stored.slice(0, 1)), status: 'PARTIAL' };
    if (traceId === prunedTraceId || query.get('span_pruning') !== 'false') {
      return { trace: toOtlpJson(stored.slice(0, 1)), pruneStatus: 'PRUNED' };
    }
    return { trace: toOtlpJson(stored) };
  });
}

export function startJaeger(spans: Span[], { canPage = false, canSearchTraces = true, truncatedTraceId = '' } = {}) {
  return startJsonServer((path, query) => {
    const [fromMs, toMs] = ['Min', 'Max'].map((bound) => Date.parse(query.get(`query.startTime${bound}`) ?? ''));
    const matches = sortNewestFirst(spans.filter(startsWithin(fromMs as number, toMs as number)));
    const getService = (span: Span) => span.resource.get('service.name');
    if (path === '/api/v3/services') return { services: [...new Set(spans.map(getService))] };
    if (path === '/api/v3/capabilities') return { search: { spanSearch: true, paginated: canPage } };
    if (path === '/api/v3/spans') {
      const offset = Number(query.get('query.pagination.pageToken') ?? 0);
      const end = offset + Math.min(Number(query.get('query.pagination.pageSize')), 70);
      const nextPageToken = canPage && end < matches.length ? String(end) : '';
      return { result: { spans: toOtlpJson(matches.slice(offset, end)), nextPageToken } };
    }
    if (path === '/api/v3/traces' || path === '/api/v3/trace-summaries') {
      const ofService = matches.filter((span) => getService(span) === query.get('query.serviceName'));
      const traceIds = [...new Set(ofService.map(({ traceId }) => traceId))].slice(
        0,
        Number(query.get('query.searchDepth') ?? 100),
      );
      if (path.endsWith('summaries')) return { summaries: traceIds.map((traceId) => ({ traceId })) };
      if (!canSearchTraces) return 501;
      return traceIds.length > 0
        ? { result: toOtlpJson(spans.filter(({ traceId }) => traceIds.includes(traceId))) }
        : 404;
    }
    const trace = spans.filter(({ traceId }) => path === `/api/v3/traces/${traceId}`);
    const [first] = trace;
    if (!first) return 404;
    if (first.traceId === truncatedTraceId) {
      const attributes = new Map([['@jaeger@warnings', ['trace has more than 1 spans, showing first 1 spans only']]]);
      return { result: toOtlpJson([{ ...first, attributes }]) };
    }
    const skewUs = query.get('rawTraces') === 'true' ? 0 : 40 * DAY_MS * 1000;
    return { result: toOtlpJson(trace.map((span) => ({ ...span, startUs: span.startUs - skewUs }))) };
  });
}

export const LANGFUSE_KEYS = { user: 'pk-lf-test', secret: 'sk-lf-test' };

export function startLangfuse(spans: Span[], { clampDays = Infinity } = {}) {
  function toObservation(span: Span, expandedKeys: string[]) {
    const sections = {
      attributes: span.attributes,
      resourceAttributes: span.resource,
      scope: Object.entries(span.scope),
    };
    const metadata = Object.entries(sections).flatMap(([section, entries]) =>
      [...entries].map(([name, value]) => {
        const key = `${section}.${name}`;
        return [key, stringifyValue(value).slice(0, expandedKeys.includes(key) ? undefined : 200)];
      }),
    );
    return {
      id: span.spanId,
      traceId: span.traceId,
      parentObservationId: span.parentSpanId ?? null,
      type: 'SPAN',
      name: span.name,
      startTime: new Date(span.startUs / 1000).toISOString(),
      endTime: new Date(span.endUs / 1000).toISOString(),
      metadata: Object.fromEntries(metadata),
    };
  }
  return startJsonServer((path, query, { headers }) => {
    if (headers.authorization !== `Basic ${btoa(`${LANGFUSE_KEYS.user}:${LANGFUSE_KEYS.secret}`)}`) return 401;
    if (path !== '/api/public/v2/observations') return 404;
    if (Number(query.get('limit')) > 1000) return 400;
    const fromMs = Math.max(Date.parse(query.get('fromStartTime') ?? '2000'), Date.now() - clampDays * DAY_MS);
    const matches = sortNewestFirst(spans.filter(startsWithin(fromMs, Date.parse(query.get('toStartTime') ?? '2099'))));
    // Every page is short, and every second one is empty.
    const pageIndex = Number(query.get('cursor') ?? 0);
    const offset = Math.floor(pageIndex / 2) * 70;
    const page = pageIndex % 2 === 0 ? [] : matches.slice(offset, offset + 70);
    const data = page.map((span) => toObservation(span, query.get('expandMetadata')?.split(',') ?? []));
    return { data, meta: offset + page.length < matches.length ? { cursor: String(pageIndex + 1) } : {} };
  });
}
