import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'kysely';
import { expect, vi } from 'vitest';
import { createActivities } from '../../src/activities/index.js';
import { runMonitored } from '../../src/activities/monitor.js';
import { withStatementObservers } from '../../src/database/progress.js';
import { ledgerTest, waitUntil, waitUntilBlocked } from '../support/ledger-test.js';
import { hasRealPostgres } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';

const test = ledgerTest.skipIf(!hasRealPostgres);

function createContext() {
  const controller = new AbortController();
  return { heartbeat: vi.fn(), cancellationSignal: controller.signal, cancel: () => controller.abort('cancelled') };
}

test('an attempt heartbeats while its statements complete, and not while it hangs', async ({ ledger }) => {
  const context = createContext();
  const db = withStatementObservers(ledger.db);
  await runMonitored(context, ledger.db, async () => {
    while (context.heartbeat.mock.calls.length === 0) await sql`select pg_sleep(0.05)`.execute(db);
    await sleep(4500);
  });
  expect(context.heartbeat).toHaveBeenCalledOnce();
});

test('an attempt heartbeats while it waits for a lock', async ({ ledger }) => {
  const context = createContext();
  const lockStatement = sql`select from ledger for update`;
  const { attempt } = await ledger.db.transaction().execute(async (trx) => {
    await lockStatement.execute(trx);
    const attempt = runMonitored(context, ledger.db, () => lockStatement.execute(withStatementObservers(ledger.db)));
    await waitUntil(async () => expect(context.heartbeat).toHaveBeenCalled());
    return { attempt };
  });
  await attempt;
});

for (const [location, traceCount] of [
  ['the main thread', 1],
  ['a worker thread', 3000],
] as const) {
  test(`a window on ${location} rolls back when it is cancelled, and posts when it is retried`, async ({ ledger }) => {
    await ledger.send(Array.from({ length: traceCount }, (_, index) => buildChatSpan({ trace: index + 1 })));
    const activities = createActivities(ledger.temporalContext);
    const [{ id }] = (await activities.cutWindows({ everything: true, pendingBy: undefined })).windows;
    const context = createContext();
    const { attempt } = await ledger.db.transaction().execute(async (trx) => {
      await sql`select from ledger for update`.execute(trx);
      const attempt = runMonitored(context, ledger.db, () => activities.classifyAndPost(id)).catch((error) => error);
      await waitUntilBlocked(ledger.db);
      context.cancel();
      return { attempt };
    });
    expect(await attempt).toBe('cancelled');
    expect((await ledger.report()).calls).toBe(0);
    expect((await ledger.post()).calls).toBe(traceCount);
  });
}
