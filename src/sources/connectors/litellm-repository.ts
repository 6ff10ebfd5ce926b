import pg from 'pg';
import { UserError } from '../../common/errors.js';
import type { SpendLogRow } from '../../formats/stores/spend-log.js';
import { type ConnectorFactory, REQUEST_TIMEOUT_MS } from '../connector.js';
import { createNetworkError, TransientSourceError } from '../errors.js';
import { toIsoTime } from '../time-ranges.js';

const PAGE_SIZE = 2000;
const CONNECT_TIMEOUT_MS = 10_000;

/** Read if the table has them. The columns that hold prompts and responses are never selected. */
const COLUMNS =
  `request_id call_type prompt_tokens completion_tokens model model_group custom_llm_provider api_base user
  api_key end_user team_id session_id status cache_hit metadata`.split(/\s+/);

/** Lost connections, exhausted resources, shutdowns and cancellations, and conflicts with recovery on a standby. */
const TRANSIENT_SQL_STATE = /^(08|53|57|40)/;

const SQL_STATE_CAUSES: Record<string, string> = {
  '28000': 'Postgres rejected the credentials',
  '28P01': 'Postgres rejected the credentials',
  '3D000': 'the database does not exist',
  '42P01': 'the table LiteLLM_SpendLogs does not exist',
  '42501': 'the user may not read every row of LiteLLM_SpendLogs',
};

function toSourceError(error: unknown): UserError {
  if (!(error instanceof pg.DatabaseError)) {
    const needsPassword = error instanceof Error && error.message.startsWith('SASL');
    return needsPassword ? new UserError('invalid', 'Postgres requires a password') : createNetworkError(error);
  }
  const { code = '' } = error;
  const message = `${SQL_STATE_CAUSES[code] ?? 'a Postgres query failed'} (SQLSTATE ${code})`;
  return TRANSIENT_SQL_STATE.test(code) ? new TransientSourceError(message) : new UserError('invalid', message);
}

export const createConnector: ConnectorFactory = ({ config, secret, signal }) => {
  const url = new URL(config.url);
  const table = [url.searchParams.get('schema') ?? [], 'LiteLLM_SpendLogs'].flat().map(pg.escapeIdentifier).join('.');
  if (config.user !== undefined) url.username = encodeURIComponent(config.user);
  const client = new pg.Client({
    connectionString: url.href,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: REQUEST_TIMEOUT_MS,
  });
  // Set after construction, because the driver would otherwise fall back on PGPASSWORD, which is the ledger's.
  client.password = secret ?? '';
  client.on('error', () => {});
  let connecting: Promise<unknown> | undefined;

  async function query<Row extends pg.QueryResultRow>(text: string, values: unknown[] = []) {
    signal.throwIfAborted();
    try {
      // With `row_security` off, a policy that would hide rows is an error.
      connecting ??= client.connect().then(() => client.query('set row_security = off'));
      await connecting;
      return await client.query<Row>(text, values);
    } catch (error) {
      throw toSourceError(error);
    }
  }

  async function listColumns(): Promise<string[]> {
    const { fields } = await query(`select * from ${table} limit 0`);
    return COLUMNS.filter((column) => fields.some(({ name }) => name === column));
  }

  return {
    async probe() {
      await listColumns();
      return {};
    },

    async *readPages({ window, cursor }) {
      const statement = `
        select ${(await listColumns()).map(pg.escapeIdentifier).join(', ')},
          (extract(epoch from "startTime") * 1e6)::float8 as start_us,
          (extract(epoch from "endTime") * 1e6)::float8 as end_us
        from ${table}
        where "startTime" >= $1 and "startTime" < $2 and ("startTime", request_id) > ($1, $3)
        order by "startTime", request_id
        limit ${PAGE_SIZE}`;
      let after = { time: cursor ?? toIsoTime(window.fromMs), requestId: '' };
      for (;;) {
        const { rows } = await query<SpendLogRow>(statement, [after.time, toIsoTime(window.toMs), after.requestId]);
        const last = rows.at(-1);
        if (!last) return;
        const microseconds = String(last.start_us % 1000).padStart(3, '0');
        const time = toIsoTime(Math.floor(last.start_us / 1000)).replace('Z', `${microseconds}Z`);
        after = { time, requestId: last.request_id };
        const bytes = Buffer.from(rows.map((row) => JSON.stringify(row)).join('\n'));
        // The cursor omits the request id, which can fetch a stored response. A resumed read repeats that instant's rows.
        yield { documents: [{ encoding: 'json', bytes }], rowFormat: 'spend-log', cursor: time };
        if (rows.length < PAGE_SIZE) return;
      }
    },

    close: async () => void (connecting && (await client.end())),
  };
};
