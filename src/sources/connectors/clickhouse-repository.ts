import { ClickHouseError, ClickHouseLogLevel, type ClickHouseSettings, createClient } from '@clickhouse/client';
import { UserError } from '../../common/errors.js';
import { formatCount } from '../../common/format.js';
import { MIB } from '../../formats/limits.js';
import { type ConnectorFactory, REQUEST_TIMEOUT_MS, type SourcePage } from '../connector.js';
import { createNetworkError, TransientSourceError } from '../errors.js';
import type { TimeRange } from '../time-ranges.js';
import { getCollectorLayout, getSigNozLayout, parseTtlMs, type TableLayout } from './clickhouse-tables.js';

const PAGE_BYTES = MIB;
/** ClickHouse sorts a slice in memory, so the size of the rows read so far determines how many the next one has. */
const SLICE = { initialRows: 10_000, maxRows: 200_000, targetBytes: 64 * MIB };

/** With any other value, these settings make ClickHouse return part of a result without an error. */
const COMPLETE_RESULT_SETTINGS: Record<string, string> = {
  result_overflow_mode: 'throw',
  read_overflow_mode: 'throw',
  read_overflow_mode_leaf: 'throw',
  timeout_overflow_mode: 'throw',
  timeout_overflow_mode_leaf: 'throw',
  group_by_overflow_mode: 'throw',
  sort_overflow_mode: 'throw',
  skip_unavailable_shards: '0',
};

/** Always sent, because a query cannot read these two from `system.settings`. A read-only user may restate a value. */
const NO_LIMIT_SETTINGS = { limit: '0', offset: '0' };

const CREDENTIAL_ERROR = /AUTHENTICATION|PASSWORD|ACCESS_DENIED|UNKNOWN_USER|IP_ADDRESS/;
const CONFIGURATION_ERROR = /^UNKNOWN_(?!EXCEPTION|PACKET)|READONLY$|SETTING|SYNTAX|ILLEGAL|TYPE_MISMATCH|NO_SUCH/;

function toSourceError(error: unknown): UserError {
  if (!(error instanceof ClickHouseError)) {
    // The client reports any other response as an error whose message is the body, and which has no code.
    const isResponse = error instanceof Error && error.constructor === Error && !('code' in error);
    if (!isResponse || /timeout/i.test(error.message)) return createNetworkError(error);
    if (/unauthori[sz]ed|forbidden/i.test(error.message))
      return new UserError('invalid', 'a proxy rejected the credentials');
    if (/not found|\b40[45]\b/i.test(error.message)) return new UserError('invalid', 'the address is not ClickHouse');
    return new TransientSourceError('the store responded with an error that is not from ClickHouse');
  }
  const type = error.type ?? `error ${error.code}`;
  if (CREDENTIAL_ERROR.test(type)) return new UserError('invalid', `ClickHouse rejected the credentials: ${type}`);
  if (CONFIGURATION_ERROR.test(type)) return new UserError('invalid', `ClickHouse rejected the query: ${type}`);
  return new TransientSourceError(`ClickHouse failed with ${type}`);
}

/** Counts the rows in whole lines. ClickHouse appends an error that follows status 200 to the body, where it is no row. */
function countRows(lines: Buffer): number {
  let rowCount = 0;
  for (let start = 0; start < lines.length; start = lines.indexOf('\n', start) + 1) {
    if (!/^\[[\d-]/.test(lines.toString('latin1', start, start + 2)) || lines.at(-1) !== 0x0a) {
      const type = /\(([A-Z_]{4,64})\)/.exec(lines.toString('latin1', start))?.[1] ?? 'a truncated response';
      throw new TransientSourceError(`ClickHouse failed in mid-response with ${type}`);
    }
    rowCount += 1;
  }
  return rowCount;
}

/** Reads the collector's table and SigNoz's. */
export const createConnector: ConnectorFactory = ({ config, secret, signal }) => {
  const isSigNoz = config.type === 'signoz';
  const table = config.table ?? (isSigNoz ? 'signoz_traces.distributed_signoz_index_v3' : 'otel_traces');
  const [tableName = '', database] = table.split('.').reverse();
  const quotedTable = table.replace(/[^.]+/g, '`$&`');
  // As in ClickHouse's own clients, the URL's path names the database.
  const client = createClient({
    url: config.url,
    username: config.user ?? 'default',
    password: secret ?? '',
    application: 'spanledger',
    request_timeout: REQUEST_TIMEOUT_MS,
    log: { level: ClickHouseLogLevel.OFF },
  });
  let settings: ClickHouseSettings = {};

  /** Yields the response in whole lines, except for the end of a truncated one. */
  async function* streamLines(query: string, parameters: object): AsyncIterable<Buffer> {
    try {
      const { stream } = await client.exec({
        query: `${query} FORMAT JSONCompactEachRow`,
        query_params: { ...parameters },
        clickhouse_settings: { ...NO_LIMIT_SETTINGS, ...settings },
        abort_signal: signal,
      });
      let buffered: Buffer[] = [];
      let byteCount = 0;
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        byteCount += chunk.length;
        const end = byteCount < PAGE_BYTES ? 0 : chunk.lastIndexOf('\n') + 1;
        if (end === 0) buffered.push(chunk);
        else {
          yield Buffer.concat([...buffered, chunk.subarray(0, end)]);
          buffered = [chunk.subarray(end)];
          byteCount = chunk.length - end;
        }
      }
      if (byteCount > 0) yield Buffer.concat(buffered);
    } catch (error) {
      throw toSourceError(error);
    }
  }

  /** The query's first column must be a number, which `countRows` requires. */
  async function selectRows<Row>(query: string, parameters: object = {}): Promise<Row[]> {
    const chunks: Row[][] = [];
    for await (const lines of streamLines(query, parameters)) {
      countRows(lines);
      chunks.push(JSON.parse(`[${lines.toString().trimEnd().replaceAll('\n', ',')}]`));
    }
    return chunks.flat();
  }

  const databaseCondition = database === undefined ? 'database = currentDatabase()' : 'database = {database:String}';

  async function loadLayout(): Promise<TableLayout> {
    // Only differing settings are sent, because an older server rejects those that it does not know.
    const [[, current] = []] = await selectRows<[0, Record<string, string>]>(
      'SELECT 0, mapFromArrays(groupArray(name), groupArray(value)) FROM system.settings WHERE changed',
    );
    settings = Object.fromEntries(
      Object.entries(COMPLETE_RESULT_SETTINGS).filter(
        ([name, value]) => !current || (current[name] ?? value) !== value,
      ),
    );
    const columns = await selectRows<[0, string, string]>(
      `SELECT 0, name, type FROM system.columns WHERE ${databaseCondition} AND table = {tableName:String}`,
      { database, tableName },
    );
    if (columns.length === 0) {
      throw new UserError(
        'invalid',
        `the table ${table} does not exist or is not readable: give --table DATABASE.TABLE`,
      );
    }
    return (isSigNoz ? getSigNozLayout : getCollectorLayout)(new Map(columns.map(([, name, type]) => [name, type])));
  }

  const buildFromClause = ({ timeColumn, indexCondition }: TableLayout) => `
    FROM ${quotedTable}
    WHERE ${timeColumn} >= fromUnixTimestamp64Milli({fromMs:Int64})
      AND ${timeColumn} < fromUnixTimestamp64Milli({toMs:Int64}) AND ${indexCondition}`;

  /** Yields the rows of `slice`, grouped by trace. Returns their size in bytes. */
  async function* readSlice(layout: TableLayout, slice: TimeRange, expectedRowCount: number) {
    const [, , traceId, spanId] = layout.columns;
    const query = `SELECT ${layout.columns.join(', ')} ${buildFromClause(layout)} ORDER BY ${traceId}, ${spanId}`;
    let rowCount = 0;
    let byteCount = 0;
    for await (const bytes of streamLines(query, slice)) {
      rowCount += countRows(bytes);
      byteCount += bytes.length;
      yield { documents: [{ encoding: 'json', bytes }], rowFormat: layout.rowFormat } satisfies SourcePage;
    }
    if (rowCount >= expectedRowCount) return byteCount;
    throw new TransientSourceError(
      `ClickHouse returned ${formatCount(rowCount)} of ${formatCount(expectedRowCount)} rows`,
    );
  }

  return {
    async probe() {
      const layout = await loadLayout();
      await Array.fromAsync(readSlice(layout, { fromMs: 3_600_000, toMs: 3_600_001 }, 0));
      // A distributed table has no TTL of its own.
      const [[, engineDefinition = ''] = []] = await selectRows<[0, string]>(
        `SELECT 0, engine_full FROM system.tables WHERE ${databaseCondition} AND name IN ({tableName:String}, {localName:String})
          ORDER BY name = {localName:String} DESC`,
        { database, tableName, localName: tableName.replace(/^distributed_/, '') },
      );
      return { retentionMs: parseTtlMs(engineDefinition) };
    },

    /** Counts the rows of each second first. The counts divide the window into slices, and show that each is whole. */
    async *readPages({ window, cursor }) {
      const layout = await loadLayout();
      let fromMs = Number(cursor ?? window.fromMs);
      const counts = await selectRows<[endMs: number, rowCount: number]>(
        `SELECT toFloat64((intDiv(toUnixTimestamp64Milli(${layout.timeColumn}), 1000) + 1) * 1000) AS end_ms,
          toFloat64(count()) ${buildFromClause(layout)} GROUP BY end_ms ORDER BY end_ms`,
        { ...window, fromMs },
      );
      let maxRowCount = SLICE.initialRows;
      let rowCount = 0;
      for (const [index, [endMs, count]] of counts.entries()) {
        rowCount += count;
        const isLast = index === counts.length - 1;
        if (rowCount < maxRowCount && !isLast) continue;
        const toMs = isLast ? window.toMs : endMs;
        const byteCount = yield* readSlice(layout, { fromMs, toMs }, rowCount);
        yield { cursor: String(toMs) };
        maxRowCount = Math.min(SLICE.maxRows, (SLICE.targetBytes * rowCount) / byteCount);
        fromMs = toMs;
        rowCount = 0;
      }
    },

    close: () => client.close(),
  };
};
