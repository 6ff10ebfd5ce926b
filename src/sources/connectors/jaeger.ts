import { UserError } from '../../common/errors.js';
import { mapConcurrently } from '../../common/map-concurrently.js';
import { isObject, type JsonObject, readJsonString } from '../../formats/json.js';
import { getResourceGroups, readId } from '../../formats/otlp-json.js';
import { type ConnectorFactory, type ReadRequest, type SourcePage, toJsonDocument } from '../connector.js';
import { TransientSourceError } from '../errors.js';
import { type TimeRange, toIsoTime } from '../time-ranges.js';
import { searchByHalving } from './capped-search.js';
import { createJsonGetter } from './http-client.js';

const PAGE_SIZE = 1000;
/** Jaeger's default, so that a server which ignores the parameter still returns a result that is seen to be capped. */
const DEFAULT_SEARCH_DEPTH = 100;
/** Also the default limit on the spans of one trace in Elasticsearch. */
const MAX_RESULTS = 10_000;
const FETCH_CONCURRENCY = 4;
const TRUNCATION_WARNING = /"@jaeger@warnings".{0,2000}?trace has more than \d+ spans/;

const toObjects = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

const listSpans = (request: JsonObject): JsonObject[] =>
  toObjects(getResourceGroups(request, 'traces'))
    .flatMap((group) => toObjects(group.scopeSpans ?? group.instrumentationLibrarySpans))
    .flatMap((scope) => toObjects(scope.spans));

/** Removes the `result` envelope of a streaming endpoint, which reports a failure after status 200 as a last object. */
function unwrapResults(objects: JsonObject[] = []): JsonObject[] {
  if (objects.some(({ error }) => error)) throw new TransientSourceError('the response ended with an error');
  return objects.map((object) => (isObject(object.result) ? object.result : object));
}

const buildTimeQuery = ({ fromMs, toMs }: TimeRange) => ({
  'query.startTimeMin': toIsoTime(fromMs),
  'query.startTimeMax': toIsoTime(toMs),
});

export const createConnector: ConnectorFactory = (context) => {
  const getJson = createJsonGetter(context, 'x-tenant');

  async function listServices(): Promise<string[]> {
    const [body] = unwrapResults(await getJson('/api/v3/services'));
    if (!body) throw new TransientSourceError('the response to /api/v3/services is empty');
    return Array.isArray(body.services) ? body.services.map(readJsonString) : [];
  }

  /** A backend that cannot page returns one page and no token even if more spans match, so it must declare paging. */
  async function canPageSpans(): Promise<boolean> {
    const response = await getJson('/api/v3/capabilities', {}, [400, 404, 501]).catch((error) => {
      // An older server responds to an unknown path with its user interface.
      if (!(error instanceof UserError) || error instanceof TransientSourceError) throw error;
      return undefined;
    });
    const [{ search } = {}] = unwrapResults(response);
    return isObject(search) && search.spanSearch === true && search.paginated === true;
  }

  async function* readSpanPages(window: TimeRange, pageToken: string | undefined): AsyncIterable<SourcePage> {
    do {
      const paging = { 'query.pagination.pageSize': PAGE_SIZE, 'query.pagination.pageToken': pageToken };
      const chunks = unwrapResults(await getJson('/api/v3/spans', { ...buildTimeQuery(window), ...paging }, [404]));
      pageToken = readJsonString(chunks.at(-1)?.nextPageToken) || undefined;
      const requests = chunks.map((chunk) => (isObject(chunk.spans) ? chunk.spans : chunk));
      const documents = requests.filter((request) => listSpans(request).length > 0).map(toJsonDocument);
      yield { documents, cursor: pageToken && JSON.stringify({ pageToken }) };
    } while (pageToken !== undefined);
  }

  async function searchService(service: string, range: TimeRange, limit: number): Promise<Set<string>> {
    // The name of the limit differs between versions, and each version ignores the other names.
    const limits = { 'query.num_traces': limit, 'query.search_depth': limit, 'query.searchDepth': limit };
    const legacyNames = {
      'query.service_name': service,
      'query.start_time_min': toIsoTime(range.fromMs),
      'query.start_time_max': toIsoTime(range.toMs),
    };
    const query = { 'query.serviceName': service, ...buildTimeQuery(range), ...legacyNames, ...limits };
    const matches = await getJson('/api/v3/traces', query, [404]).then(
      (objects) => unwrapResults(objects).flatMap(listSpans),
      async (error) => {
        // From 2.24, only summaries can be searched by default.
        if (!(error instanceof UserError) || !error.message.includes('HTTP 501')) throw error;
        return unwrapResults(await getJson('/api/v3/trace-summaries', query)).flatMap(({ summaries }) =>
          toObjects(summaries),
        );
      },
    );
    return new Set(matches.map(({ traceId }) => readId(traceId)));
  }

  async function fetchTrace(traceId: string): Promise<SourcePage> {
    const query = { rawTraces: 'true', raw_traces: 'true' };
    const requests = unwrapResults(await getJson(`/api/v3/traces/${encodeURIComponent(traceId)}`, query, [404]));
    const spanCount = requests.flatMap(listSpans).length;
    if (spanCount === 0) return { problem: `Jaeger found trace ${traceId} but did not return it` };
    const documents = requests.map(toJsonDocument);
    const isTruncated = spanCount === MAX_RESULTS || documents.some(({ bytes }) => TRUNCATION_WARNING.test(`${bytes}`));
    return { documents, problem: isTruncated ? `Jaeger returned only part of trace ${traceId}` : undefined };
  }

  async function* readTraces(window: TimeRange): AsyncIterable<SourcePage> {
    const services = await listServices();
    const search = async (range: TimeRange, limit: number) => {
      const traceIds = new Set<string>();
      let isCapped = false;
      for (const service of services) {
        const matches = await searchService(service, range, limit);
        for (const traceId of matches) traceIds.add(traceId);
        isCapped ||= matches.size >= limit || matches.size === DEFAULT_SEARCH_DEPTH;
        if (isCapped && limit < MAX_RESULTS) break;
      }
      return { items: [...traceIds], isCapped };
    };
    const options = { minWidthMs: 1, limit: DEFAULT_SEARCH_DEPTH, maxLimit: MAX_RESULTS, search };
    for await (const { range, items, problem } of searchByHalving(window, options)) {
      yield* mapConcurrently(items, fetchTrace, FETCH_CONCURRENCY);
      yield { cursor: JSON.stringify({ fromMs: range.toMs }), problem };
    }
  }

  return {
    async probe() {
      await listServices();
      return {};
    },

    async *readPages({ window, cursor = '{}' }: ReadRequest) {
      const { pageToken, fromMs = window.fromMs }: { pageToken?: string; fromMs?: number } = JSON.parse(cursor);
      if (await canPageSpans()) yield* readSpanPages(window, pageToken);
      else yield* readTraces({ ...window, fromMs });
    },
  };
};
