import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { sql } from 'kysely';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { migrations } from '../../migrations/index.js';
import { openDatabase } from '../../src/ledger/bootstrap-service.js';
import { createDatabase, hasRealPostgres, runQuery } from '../support/services.js';

let database: Awaited<ReturnType<typeof createDatabase>>;
beforeEach(async () => {
  database = await createDatabase();
});
afterEach(() => database.drop());

const openAndClose = async () =>
  (await openDatabase({ databaseUrl: database.url, pglite: !hasRealPostgres })).destroy();

async function expectOneLedger() {
  const tables = ['kysely_migration', 'ledger', 'settings', 'catalogues'];
  const counts = tables.map((table) => `(select count(*)::integer from ${table}) as ${table}`);
  expect(await runQuery(database.url, `select ${counts}`)).toEqual([
    { kysely_migration: Object.keys(migrations).length, ledger: 1, settings: 1, catalogues: 1 },
  ]);
}

test('migrations can run twice', async () => {
  await openAndClose();
  await openAndClose();
  await expectOneLedger();
});

test.skipIf(!hasRealPostgres)('migrations can run from concurrent processes', async () => {
  // After its imports, each process waits until the same instant.
  const script = `
    import { openDatabase } from ${JSON.stringify(new URL('../../dist/src/ledger/bootstrap-service.js', import.meta.url))};
    await new Promise((resolve) => setTimeout(resolve, ${Date.now() + 1500} - Date.now()));
    const opened = await Promise.all([1, 2, 3].map(() => openDatabase({ databaseUrl: process.env.LEDGER })));
    await Promise.all(opened.map((db) => db.destroy()));`;
  const runProcess = () =>
    promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { env: { LEDGER: database.url } });
  await Promise.all([runProcess(), runProcess()]);
  await expectOneLedger();
});

test('an older build rejects a newer database', async () => {
  await openAndClose();
  await runQuery(database.url, "insert into kysely_migration values ('999-future', '2099-01-01T00:00:00.000Z')");
  await expect(openAndClose()).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringMatching(/newer Spanledger/),
  });
});

test.skipIf(!hasRealPostgres)("overrides the server's default date style, time zone and isolation level", async () => {
  const name = new URL(database.url).pathname.slice(1);
  for (const setting of [
    "datestyle = 'SQL, DMY'",
    "timezone = 'Asia/Tokyo'",
    'default_transaction_isolation = serializable',
  ]) {
    await runQuery(database.url, `alter database "${name}" set ${setting}`);
  }
  const db = await openDatabase({ databaseUrl: database.url });
  const { rows } = await sql`
    select at, at::date as day, current_setting('transaction_isolation') as isolation
    from (select timestamptz '2026-11-30T23:00:00Z' as at) late`
    .execute(db)
    .finally(() => db.destroy());
  expect(rows).toEqual([{ at: new Date('2026-11-30T23:00:00Z'), day: '2026-11-30', isolation: 'read committed' }]);
});
