// While a backlog builds up, Postgres's statistics are stale, and it may plan a nested loop over the pending rows. At
// this size such a statement does not finish.
import { sql } from 'kysely';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connectDatabase, type Db, migrateDatabase } from '../../src/database/connection.js';
import { createWindows } from '../../src/reconciliation/window-planning-service.js';
import { findWindowRows, listUnpostedWindows } from '../../src/reconciliation/window-repository.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { pruneTraces } from '../../src/traces/retention-service.js';
import { saveTraces } from '../../src/traces/trace-repository.js';
import { createDatabase, hasRealPostgres } from '../support/services.js';

const TRACE_COUNT = 100_000;
const DAY = '2026-11-03';

describe.runIf(hasRealPostgres)('a backlog with stale planner statistics', () => {
  let db: Db;
  const insertBacklog = () =>
    sql`
      insert into pending (trace_id, start_us, spans, pack)
      select md5(n::text)::uuid, n, 1, repeat('x', 1000) from generate_series(1, ${TRACE_COUNT}) n`.execute(db);
  const createAllWindows = () =>
    createWindows(db, {
      everything: true,
      pendingBy: 'infinity',
      settings: { ...DEFAULT_SETTINGS.reconcile, windowSpans: 10 * TRACE_COUNT },
    });

  beforeAll(async () => {
    db = connectDatabase((await createDatabase()).url, 1);
    await migrateDatabase(db);
    await sql`alter table pending set (autovacuum_enabled = false)`.execute(db);
    // Small enough that the backlog cannot be grouped in memory.
    await sql`set work_mem = '1MB'`.execute(db);
    await insertBacklog();
    await sql`analyze pending`.execute(db);
  });
  afterAll(() => db.destroy());

  test('is assigned to a window once by two runs', async () => {
    await createAllWindows();
    await createAllWindows();
    expect(await listUnpostedWindows(db, 9)).toMatchObject([{ traces: TRACE_COUNT }]);
  });

  test('is saved', async () => {
    const [{ id }] = await listUnpostedWindows(db, 1);
    const traces = (await findWindowRows(db, id)).map((row) => {
      return {
        traceId: row.traceId,
        startUs: 1,
        day: DAY,
        lastDay: DAY,
        spanCount: 1,
        encodedSpans: row.id,
        record: '[]',
      };
    });
    await db.transaction().execute((trx) => saveTraces(trx, { id, settingsVersion: 1 }, traces, []));
    const { rows } = await sql`select length(pack), count(*) from traces group by 1`.execute(db);
    expect(rows).toEqual([{ length: 1000, count: TRACE_COUNT }]);
  });

  test('keeps its traces from being pruned', async () => {
    await sql`vacuum (analyze, truncate false) pending`.execute(db);
    await insertBacklog();
    expect(await pruneTraces(db, '2027-01-01')).toBe(0);
  });
});
