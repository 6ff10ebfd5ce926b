import { UserError } from '../../common/errors.js';
import { mapConcurrently } from '../../common/map-concurrently.js';
import { isObject, type JsonObject, readJsonNumber, readJsonString } from '../../formats/json.js';
import { type ConnectorFactory, type SourcePage, toJsonDocument } from '../connector.js';
import { TransientSourceError } from '../errors.js';
import type { TimeRange } from '../time-ranges.js';
import { searchByHalving } from './capped-search.js';
import { createJsonGetter } from './http-client.js';

const SEARCH_LIMITS = { minWidthMs: 1000, limit: 1000, maxLimit: 262_144 };
const FETCH_CONCURRENCY = 4;
const MAX_ATTRIBUTE_BYTES = 2048;
/** For a trace that has been deleted since the search, or is too large to return. */
const UNAVAILABLE_TRACE_STATUSES = [404, 413, 422];
const NOT_PRUNED = /^$|^0$|none|not|unspecified|unpruned|disabled|skipped/i;

export const createConnector: ConnectorFactory = (context) => {
  const getJson = createJsonGetter(context, 'x-scope-orgid');

  async function search({ fromMs, toMs }: TimeRange, limit: number) {
    const query = { q: '{}', start: Math.floor(fromMs / 1000), end: Math.ceil(toMs / 1000), limit, spss: 1 };
    const [body] = (await getJson('/api/search', query)) ?? [];
    if (!body) throw new TransientSourceError('the response to /api/search is empty');
    const { traces = [], metrics } = body;
    if (!Array.isArray(traces)) throw new UserError('invalid', 'the response to /api/search has no list of traces');
    const { completedJobs = 0, totalJobs = 0 } = isObject(metrics) ? metrics : {};
    const isCapped = traces.length >= limit;
    if (!isCapped && readJsonNumber(completedJobs) < readJsonNumber(totalJobs)) {
      throw new TransientSourceError('a search ended before all of its jobs completed');
    }
    // Search results omit an id's leading zeroes.
    const items = traces.map((trace: JsonObject) => readJsonString(trace.traceID).padStart(32, '0'));
    return { items: items.map(encodeURIComponent), isCapped };
  }

  /** Sends no time range, because a block's range can exclude spans that arrived late. */
  async function fetchTrace(traceId: string): Promise<SourcePage> {
    const path = `/api/v2/traces/${traceId}`;
    const [body] = (await getJson(path, { span_pruning: 'false' }, UNAVAILABLE_TRACE_STATUSES)) ?? [];
    if (!isObject(body?.trace) || Object.keys(body.trace).length === 0) {
      return { problem: `Tempo found trace ${traceId} but did not return it` };
    }
    if (!NOT_PRUNED.test(String(body.pruneStatus || ''))) return { problem: `Tempo pruned trace ${traceId}` };
    const isPartial = /^(partial|1)$/i.test(String(body.status));
    return {
      documents: [toJsonDocument(body.trace)],
      truncationLength: MAX_ATTRIBUTE_BYTES,
      problem: isPartial ? `Tempo returned only part of trace ${traceId}` : undefined,
    };
  }

  return {
    async probe() {
      await search({ fromMs: Date.now() - 120_000, toMs: Date.now() - 60_000 }, 1);
      return {};
    },

    async *readPages({ window, cursor }) {
      const remaining = { ...window, fromMs: Number(cursor ?? window.fromMs) };
      // A search matches every trace that overlaps its range, so adjacent ranges share traces.
      let previousIds = new Set<string>();
      for await (const { range, items, problem } of searchByHalving(remaining, { ...SEARCH_LIMITS, search })) {
        const traceIds = new Set(items);
        yield* mapConcurrently(traceIds.difference(previousIds), fetchTrace, FETCH_CONCURRENCY);
        yield { cursor: String(range.toMs), problem };
        previousIds = traceIds;
      }
    },
  };
};
