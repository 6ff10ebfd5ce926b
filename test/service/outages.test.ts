import { describe, expect, test } from 'vitest';
import { findPendingGauges } from '../../src/reporting/gauge-repository.js';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';
import { createServiceLedger, createTcpProxy, waitUntil } from './support.js';

const parsePort = (address: string) => Number(/:(\d+)(\/|$)/.exec(address)?.[1]);

describe.skipIf(!hasRealPostgres)('serve', () => {
  test('starts and ingests while Temporal is down, and catches up when it returns', async () => {
    const ledger = await createServiceLedger();
    const [collector, operator] = [await ledger.createKey('collector'), await ledger.createKey('operator')];
    const temporal = await createTcpProxy(parsePort(ledger.env.TEMPORAL_ADDRESS));
    const server = await ledger.serve({ TEMPORAL_ADDRESS: `127.0.0.1:${temporal.port}` });

    expect(await server.getReadiness()).toEqual({ ready: true, postgres: 'up', temporal: 'down' });
    await waitUntil(() => expect(server.output.stderr).toContain(`ECONNREFUSED 127.0.0.1:${temporal.port}`));
    expect((await server.send(collector, createInflatedTrace())).status).toBe(200);
    expect(await server.getMetrics()).toMatchObject({
      spanledger_pending_spans: 4,
      'spanledger_up{service="temporal"}': 0,
    });

    await temporal.up();
    await waitUntil(async () => expect((await server.callApi(operator, '/report')).usd.held).toBe('0.1075'));
    await waitUntil(async () => expect(await server.getReadiness()).toMatchObject({ temporal: 'up' }));

    // The decision is stored in Postgres, and settles without being resent.
    temporal.down();
    await waitUntil(async () => expect(await server.getReadiness()).toMatchObject({ ready: true, temporal: 'down' }));
    await server.callApi(await ledger.createKey('principal', 'retriever'), '/cases/C1/decisions', {
      action: 'accept',
      revision: 1,
    });
    await temporal.up();
    await waitUntil(async () => expect((await server.callApi(operator, '/report')).billedUsd.retriever).toBe('0.0975'));

    temporal.down();
    expect(await server.stop()).toBe(0);
  });

  test('responds 503 while Postgres is down or hangs, and recovers automatically', async () => {
    const ledger = await createServiceLedger();
    const [sender, operator] = [await ledger.createKey('send-only', 'acme'), await ledger.createKey('operator')];
    const postgres = await createTcpProxy(parsePort(ledger.env.DATABASE_URL));
    await postgres.up();
    const proxyUrl = new URL(ledger.env.DATABASE_URL);
    proxyUrl.port = String(postgres.port);
    const server = await ledger.serve({ DATABASE_URL: proxyUrl.href });
    expect((await server.send(sender, [buildChatSpan({ trace: 1 })])).status).toBe(200);

    postgres.down();
    const rejectedResponses = [
      await server.send(sender, [buildChatSpan({ trace: 2 })]),
      await server.request(operator, '/report'),
    ];
    for (const { status, headers } of rejectedResponses)
      expect([status, headers.has('retry-after')]).toEqual([503, true]);
    await waitUntil(async () => expect((await fetch(`${server.web}/readyz`)).status).toBe(503));
    expect((await fetch(`${server.web}/healthz`)).status).toBe(200);
    const metrics = await server.getMetrics(operator);
    expect(metrics).toMatchObject({ 'spanledger_up{service="postgres"}': 0 });
    expect(metrics).not.toHaveProperty('spanledger_pending_spans');

    await postgres.up();
    await waitUntil(async () => expect((await server.send(sender, [buildChatSpan({ trace: 2 })])).status).toBe(200));
    await waitUntil(async () =>
      expect((await server.callApi(operator, '/report')).billedUsd).toEqual({ acme: '0.007' }),
    );
    await waitUntil(async () => expect(await server.getReadiness()).toMatchObject({ ready: true }));
    expect(server.output.stderr).not.toContain(proxyUrl.password);

    const uncachedKey = await ledger.createKey('send-only', 'acme');
    postgres.hang();
    expect((await server.send(uncachedKey, [buildChatSpan({ trace: 3 })])).status).toBe(503);
    expect(await server.getReadiness()).toMatchObject({ ready: false, postgres: 'down' });
    postgres.down();
  });

  test('applies a changed interval, and reinstalls the Schedules if they are deleted', async () => {
    const ledger = await createServiceLedger();
    await ledger.serve();
    const { id } = await ledger.db.selectFrom('ledger').select('id').executeTakeFirstOrThrow();
    const schedule = ledger.client.schedule.getHandle(`spanledger-${id}.reconcile`);
    const getIntervalMs = async () => (await schedule.describe()).spec.intervals?.[0]?.every;

    await schedule.pause();
    await ledger.configure('reconcile', { everySeconds: 300 });
    await waitUntil(async () => expect(await getIntervalMs()).toBe(300_000));
    expect((await schedule.describe()).state.paused).toBe(true);
    await schedule.delete();
    await waitUntil(async () => expect(await getIntervalMs()).toBe(300_000));
  });

  test('keeps all acknowledged spans through a shutdown and a kill, with a shared database', async () => {
    const ledger = await createServiceLedger();
    const [sender, operator] = [await ledger.createKey('send-only', 'acme'), await ledger.createKey('operator')];
    const [stopped, killed, survivor] = await Promise.all([ledger.serve(), ledger.serve(), ledger.serve()]);
    let traceCount = 0;
    const sendUntilFailure = async (server: typeof survivor) => {
      for (;;) {
        const spans = [buildChatSpan({ trace: ++traceCount })];
        if ((await server.send(sender, spans).catch(() => undefined))?.status === 200) continue;
        // Like an exporter, resend only unacknowledged spans.
        return expect((await survivor.send(sender, spans)).status).toBe(200);
      }
    };
    const senders = [stopped, stopped, killed, killed].map(sendUntilFailure);
    await waitUntil(() => expect(traceCount).toBeGreaterThan(100));
    expect(await Promise.all([stopped.stop(), killed.stop('SIGKILL')])).toEqual([0, null]);
    await Promise.all(senders);

    await waitUntil(async () => expect((await findPendingGauges(ledger.db)).spans).toBe(0));
    expect((await survivor.callApi(operator, '/report')).calls).toBe(traceCount);
    await ledger.cli('verify');
  });
});
