// The ClickHouse engine (chdb) behind the part of ClickHouse's HTTP interface that its Node.js client uses.
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Attributes, AttributeValue, Span } from '../../src/formats/span.js';
import { ENGINE_PATHS, startHttpServer } from './engines.js';

interface ChdbSession {
  queryBindAsync(query: string, parameters: object, options: { format: string }): Promise<{ bytes(): Uint8Array }>;
  insert(options: { table: string; values: string; format: 'JSONEachRow' }): Promise<unknown>;
  close(): void;
}

export type TableKind = 'map' | 'json' | 'signoz';

const createCollectorSchema = (attributeType: string) => `(
  Timestamp DateTime64(9), TraceId String, SpanId String, ParentSpanId String, TraceState String,
  SpanName LowCardinality(String), SpanKind LowCardinality(String), ServiceName LowCardinality(String),
  ResourceAttributes ${attributeType}, ScopeName String, ScopeVersion String, SpanAttributes ${attributeType},
  Duration UInt64, StatusCode LowCardinality(String), StatusMessage String,
  Events Nested (Timestamp DateTime64(9), Name LowCardinality(String), Attributes ${attributeType}),
  Links Nested (TraceId String, SpanId String, TraceState String, Attributes ${attributeType})
) ENGINE = MergeTree PARTITION BY toDate(Timestamp) ORDER BY (ServiceName, SpanName, toDateTime(Timestamp))`;

/** The columns of each exporter's table that hold a span, with its types, partitions and sort key. */
const SCHEMAS: Record<TableKind, string> = {
  map: createCollectorSchema('Map(LowCardinality(String), String)'),
  json: createCollectorSchema('JSON'),
  signoz: `(
    ts_bucket_start UInt64, timestamp DateTime64(9), trace_id FixedString(32), span_id String, trace_state String,
    parent_span_id String, name LowCardinality(String), kind Int8, duration_nano UInt64, status_code Int16,
    attributes_string Map(LowCardinality(String), String), attributes_number Map(LowCardinality(String), Float64),
    attributes_bool Map(LowCardinality(String), Bool), resources_string Map(LowCardinality(String), String),
    events Array(String), links String, scope JSON(name String, version String)
  ) ENGINE = MergeTree PARTITION BY toDate(timestamp) ORDER BY (ts_bucket_start, name, timestamp)`,
};

const KIND_NAMES = ['Unspecified', 'Internal', 'Server', 'Client', 'Producer', 'Consumer'];

/** With 999 nanoseconds, which a reader that rounds would carry into the next microsecond. */
const formatTime = (timeUs: number): string =>
  `${new Date(Math.floor(timeUs / 1000)).toISOString().slice(0, 23)}${String(timeUs % 1000).padStart(3, '0')}999Z`;

/** As the collector's `AsString` does. */
export const stringifyValue = (value: AttributeValue): string =>
  typeof value === 'string' ? value : value === null ? '' : JSON.stringify(value);

const toStringMap = (attributes: Attributes) =>
  Object.fromEntries([...attributes].map(([key, value]) => [key, stringifyValue(value)]));

function toCollectorRow(span: Span, encode: (attributes: Attributes) => object): object {
  return {
    Timestamp: formatTime(span.startUs),
    TraceId: span.traceId,
    SpanId: span.spanId,
    ParentSpanId: span.parentSpanId,
    TraceState: span.traceState,
    SpanName: span.name,
    SpanKind: KIND_NAMES[span.kind],
    ServiceName: span.resource.get('service.name'),
    ResourceAttributes: encode(span.resource),
    ScopeName: span.scope.name,
    ScopeVersion: span.scope.version,
    SpanAttributes: encode(span.attributes),
    Duration: (span.endUs - span.startUs) * 1000,
    StatusCode: span.failed ? 'Error' : 'Unset',
    'Events.Timestamp': span.events.map(({ timeUs }) => formatTime(timeUs)),
    'Events.Name': span.events.map(({ name }) => name),
    'Events.Attributes': span.events.map(({ attributes }) => encode(attributes)),
    'Links.TraceId': span.links.map(({ traceId }) => traceId),
    'Links.SpanId': span.links.map(({ spanId }) => spanId),
    'Links.TraceState': span.links.map(() => ''),
    'Links.Attributes': span.links.map(() => ({})),
  };
}

const flattenEntry = ([key, value]: [string, AttributeValue]): [string, AttributeValue][] =>
  typeof value === 'object' && value !== null && !Array.isArray(value)
    ? Object.entries(value).flatMap(([childKey, child]) => flattenEntry([`${key}.${childKey}`, child]))
    : [[key, value]];

function toSigNozRow(span: Span): object {
  const entries = [...span.attributes].flatMap(flattenEntry);
  const selectByType = (...types: string[]) => new Map(entries.filter(([, value]) => types.includes(typeof value)));
  const parent = span.parentSpanId ? [{ traceId: span.traceId, spanId: span.parentSpanId, refType: 'CHILD_OF' }] : [];
  const references = [...parent, ...span.links.map((link) => ({ ...link, refType: 'FOLLOWS_FROM' }))];
  return {
    ts_bucket_start: Math.floor(span.startUs / 1800e6) * 1800,
    timestamp: formatTime(span.startUs),
    trace_id: span.traceId,
    span_id: span.spanId,
    trace_state: span.traceState,
    parent_span_id: span.parentSpanId,
    name: span.name,
    kind: span.kind,
    duration_nano: (span.endUs - span.startUs) * 1000,
    status_code: span.failed ? 2 : 0,
    attributes_string: toStringMap(selectByType('string', 'object')),
    attributes_number: Object.fromEntries(selectByType('number')),
    attributes_bool: Object.fromEntries(selectByType('boolean')),
    resources_string: toStringMap(span.resource),
    events: span.events.map(
      ({ name, timeUs, attributes }) =>
        `{"name":${JSON.stringify(name)},"timeUnixNano":${timeUs}999,"attributeMap":${JSON.stringify(toStringMap(attributes))}}`,
    ),
    links: JSON.stringify(references.length > 0 ? references : null),
    scope: span.scope,
  };
}

const ROW_ENCODERS: Record<TableKind, (span: Span) => object> = {
  map: (span) => toCollectorRow(span, toStringMap),
  json: (span) => toCollectorRow(span, Object.fromEntries),
  signoz: toSigNozRow,
};

/** One process can run one engine at a time. With `password`, it is required of the user `reader`. */
export async function startClickHouse(password?: string) {
  const directory = mkdtempSync(join(tmpdir(), 'spanledger-clickhouse-'));
  const { Session } = createRequire(import.meta.url)(ENGINE_PATHS.chdb);
  const session: ChdbSession = new Session(directory);
  let queueTail: Promise<unknown> = Promise.resolve();
  /** The settings of the user's profile, which a request's own settings override. */
  const profile: Record<string, string> = {};
  const applySettings = (entries: [string, string][]) =>
    entries.length > 0 &&
    session.queryBindAsync(
      `SET ${entries.map(([name, value]) => `\`${name}\` = ${value}`).join(', ')}`,
      {},
      { format: 'CSV' },
    );
  const runQuery = (query: string, parameters = {}, format = 'CSV', requestSettings = {}) => {
    const settings = Object.entries<string>({ ...profile, ...requestSettings });
    const result = queueTail.then(async () => {
      await applySettings(settings.map(([name, value]) => [name, `'${value}'`]));
      try {
        return (await session.queryBindAsync(query, parameters, { format })).bytes();
      } finally {
        await applySettings(settings.map(([name]) => [name, 'DEFAULT']));
      }
    });
    queueTail = result.catch(() => {});
    return result;
  };
  await runQuery("SET date_time_input_format = 'best_effort', max_partitions_per_insert_block = 0");

  const server = await startHttpServer(async (request, response) => {
    try {
      if (password && request.headers.authorization !== `Basic ${btoa(`reader:${password}`)}`) {
        throw new Error('Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)');
      }
      const { searchParams } = new URL(request.url ?? '', 'http://127.0.0.1');
      const statement = searchParams.get('query') ?? (await text(request));
      const [, query, format] = /^(.*) FORMAT (\w+)\s*$/s.exec(statement) ?? [];
      const entries = [...searchParams].filter(([name]) => !/^(query|query_id|database)$/.test(name));
      const parameters = entries.flatMap(([name, value]) =>
        name.startsWith('param_') ? [[name.slice(6), value]] : [],
      );
      const settings = entries.filter(([name]) => !name.startsWith('param_'));
      response.end(
        await runQuery(query as string, Object.fromEntries(parameters), format, Object.fromEntries(settings)),
      );
    } catch (error) {
      response.writeHead(500).end((error as Error).message);
    }
  });

  return {
    url: server.url,
    profile,
    runQuery,
    /** Creates a table, and returns a function that inserts spans into it. */
    async createTable(table: string, kind: TableKind, suffix = '') {
      await runQuery(`CREATE TABLE ${table} ${SCHEMAS[kind]} ${suffix}`);
      return async (spans: readonly Span[]): Promise<void> => {
        const values = spans.map((span) => JSON.stringify(ROW_ENCODERS[kind](span))).join('\n');
        const inserted = queueTail.then(() => session.insert({ table, values, format: 'JSONEachRow' }));
        queueTail = inserted.catch(() => {});
        await inserted;
      };
    },
    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      await queueTail;
      session.close();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
