import { readFileSync } from 'node:fs';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';
import { createServiceLedger, waitUntil } from './support.js';

test.skipIf(!hasRealPostgres)('readiness, metrics and logs report what the service can do and has done', async () => {
  const ledger = await createServiceLedger();
  const [collector, operator] = [await ledger.createKey('collector'), await ledger.createKey('operator')];
  const server = await ledger.serve();
  const send = async (trace: number) => (await server.send(collector, createInflatedTrace({ trace }))).status;

  await server.send(collector, [...createInflatedTrace(), buildChatSpan({ trace: 9, model: 'unlisted-model' })]);
  await waitUntil(async () => expect(await server.getMetrics()).toMatchObject({ spanledger_unpriced_calls: 1 }));
  await waitUntil(() => expect(server.output.stderr).toMatch(/"caseId":"C1","kind":"claim".*"msg":"Case is open"/));
  await waitUntil(() =>
    expect(server.output.stderr).toMatch(/"spans":5,"failedWindows":0,"msg":"Reconcile run finished"/),
  );

  const metricNames = Object.keys(await server.getMetrics(operator)).map((sample) => sample.split('{')[0]);
  const alertMetricNames = readFileSync('docs/alerts.yml', 'utf8').match(/spanledger_\w+/g);
  expect(metricNames).toEqual(expect.arrayContaining(alertMetricNames));

  // A full disk: a small row still fits in an allocated page, and a batch does not.
  await sql`
    create function reject_batch() returns trigger language plpgsql as $$
      begin raise 'could not extend file' using errcode = 'disk_full'; end $$;
    create trigger reject_batch before insert on pending for each row when (new.spans > 0)
      execute function reject_batch()`.execute(ledger.db);
  expect(await send(2)).toBe(503);
  expect(await server.getReadiness()).toMatchObject({ ready: false, postgres: 'unwritable' });
  await sql`drop trigger reject_batch on pending`.execute(ledger.db);
  expect(await send(2)).toBe(200);
  await waitUntil(async () => expect(await server.getReadiness()).toMatchObject({ ready: true }));

  const database = sql.id(new URL(ledger.env.DATABASE_URL).pathname.slice(1));
  await sql`alter database ${database} set default_transaction_read_only = on`.execute(ledger.db);
  await sql`
    select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid()`.execute(ledger.db);
  await waitUntil(async () =>
    expect(await server.getReadiness()).toMatchObject({ ready: false, postgres: 'unwritable' }),
  );
  expect(await send(3)).toBe(503);
  expect(await server.getMetrics()).toMatchObject({ 'spanledger_up{service="postgres"}': 0 });
});
