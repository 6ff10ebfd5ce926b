import { UserError } from '../../common/errors.js';
import type { RowFormat } from '../../formats/stores/page.js';

/** How to query one kind of span table. `columns` are in the order that its row format reads. */
export interface TableLayout {
  rowFormat: RowFormat;
  timeColumn: string;
  columns: string[];
  /** A further condition on `{fromMs}` and `{toMs}`, which lets ClickHouse use the table's sort key. */
  indexCondition: string;
}

/** Microseconds fit a float exactly, which every version prints as a JSON number. Nanoseconds would be rounded. */
const selectTimeUs = (column: string, offsetNs = '0') =>
  `toFloat64(intDiv(toUnixTimestamp64Nano(${column}) + toInt64(${offsetNs}), 1000))`;

function requireColumn(columnTypes: Map<string, string>, name: string, otherType: string): string {
  const type = columnTypes.get(name);
  if (type !== undefined) return type;
  throw new UserError('invalid', `the table has no column ${name}: check --table, or use --type ${otherType}`);
}

export function getCollectorLayout(columnTypes: Map<string, string>): TableLayout {
  const isJson = requireColumn(columnTypes, 'SpanAttributes', 'signoz').startsWith('JSON');
  const selectAttributes = (column: string) => (isJson ? `toJSONString(${column})` : column);
  const selectIfPresent = (column: string) => (columnTypes.has(column) ? column : "''");
  return {
    rowFormat: isJson ? 'clickhouse-json' : 'clickhouse-map',
    timeColumn: 'Timestamp',
    indexCondition: '1',
    columns: [
      selectTimeUs('Timestamp'),
      selectTimeUs('Timestamp', 'Duration'),
      ...['TraceId', 'SpanId', 'ParentSpanId', 'TraceState', 'SpanName', 'SpanKind', 'StatusCode'],
      'toJSONString(ResourceAttributes)',
      selectIfPresent('ScopeName'),
      selectIfPresent('ScopeVersion'),
      selectAttributes('SpanAttributes'),
      `arrayMap((t, n, a) -> (${selectTimeUs('t')}, n, ${selectAttributes('a')}),
        Events.Timestamp, Events.Name, Events.Attributes)`,
      'arrayMap((t, s) -> (t, s), Links.TraceId, Links.SpanId)',
    ],
  };
}

export function getSigNozLayout(columnTypes: Map<string, string>): TableLayout {
  requireColumn(columnTypes, 'attributes_string', 'clickhouse');
  const selectScopeField = (field: string) => `JSONExtractString(toJSONString(scope), '${field}')`;
  return {
    rowFormat: 'signoz',
    timeColumn: 'timestamp',
    // A bucket starts up to 1,800 seconds before its spans.
    indexCondition: 'ts_bucket_start BETWEEN intDiv({fromMs:Int64}, 1000) - 1800 AND intDiv({toMs:Int64}, 1000)',
    columns: [
      selectTimeUs('timestamp'),
      selectTimeUs('timestamp', 'duration_nano'),
      ...['trace_id', 'span_id', 'parent_span_id', 'trace_state', 'name', 'kind', 'status_code'],
      'toJSONString(resources_string)',
      columnTypes.has('scope') ? `[${selectScopeField('name')}, ${selectScopeField('version')}]` : 'NULL',
      '(attributes_string, attributes_number, attributes_bool)',
      'events',
      'links',
    ],
  };
}

const TTL_RULE = /toInterval(Second|Minute|Hour|Day|Week|Month|Year)\((\d+)\)(?=\s*(?:,|$|SETTINGS))/;
const UNIT_SECONDS = {
  Second: 1,
  Minute: 60,
  Hour: 3600,
  Day: 86_400,
  Week: 604_800,
  Month: 2_419_200,
  Year: 31_536_000,
};

/** Returns the age at which a table deletes rows, from its engine definition. A rule that only moves rows is ignored. */
export function parseTtlMs(engineDefinition: string): number | undefined {
  const [, unit, count] = TTL_RULE.exec(engineDefinition.split(' TTL ')[1] ?? '') ?? [];
  return unit === undefined ? undefined : UNIT_SECONDS[unit as keyof typeof UNIT_SECONDS] * Number(count) * 1000;
}
