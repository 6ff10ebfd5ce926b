import { sql } from 'kysely';
import { Migrator } from 'kysely/migration';
import { expect, test } from 'vitest';
import { migrations } from '../../migrations/index.js';
import { connectDatabase } from '../../src/database/connection.js';
import { encodeSpansByTrace } from '../../src/traces/span-codec.js';
import { createDatabase } from '../support/services.js';
import { buildAgentSpan, buildChatSpan, normalizeTestSpan, toTraceId } from '../support/spans.js';

test('the migration rebuilds the response keys that ingest computes, and queues unpaired ones', async (context) => {
  const database = await createDatabase();
  const db = connectDatabase(database.url, 1);
  context.onTestFinished(() => db.destroy().then(database.drop));
  const migrator = new Migrator({ db, provider: { getMigrations: async () => migrations } });
  expect((await migrator.migrateTo('007-site-baselines')).error).toBeUndefined();

  const ids = Array.from({ length: 30 }, (_, index) => `${index % 2 ? 'req_' : 'msg_'}${'x'.repeat(20)}${index}`);
  const spans = [...ids, ids[0], 'short', undefined].flatMap((responseId, index) => [
    buildAgentSpan({ trace: index + 1, id: 2 }),
    buildChatSpan({ trace: index + 1, responseId }),
  ]);
  const traces = encodeSpansByTrace(spans.map((span) => normalizeTestSpan(span)));
  for (const { traceId, encodedSpans } of [...traces, { traceId: toTraceId(99), encodedSpans: '{corrupt' }])
    await sql`insert into pending (trace_id, start_us, spans, pack) values (${traceId}, 0, 1, ${encodedSpans})`.execute(
      db,
    );
  expect((await migrator.migrateToLatest()).error).toBeUndefined();

  const listKeys = async (table: string) =>
    (await sql`select key from ${sql.table(table)}`.execute(db)).rows.map(({ key }) => key);
  expect(new Set(await listKeys('responses'))).toEqual(new Set(traces.flatMap((trace) => trace.responseKeys)));
  expect(await listKeys('repeated_responses')).toEqual([...traces[0].responseKeys, ...traces[0].responseKeys]);
});
