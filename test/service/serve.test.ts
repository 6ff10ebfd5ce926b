import { once } from 'node:events';
import { sql } from 'kysely';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findPendingGauges } from '../../src/reporting/gauge-repository.js';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres, runCli, spawnCli } from '../support/services.js';
import { createServiceLedger, createTestDatabase, FREE_PORTS, startWebhookEndpoint, waitUntil } from './support.js';

describe.skipIf(!hasRealPostgres)('serve', () => {
  test('prints one line, logs JSON, reports its metrics, and stops cleanly', async () => {
    const ledger = await createServiceLedger();
    const [collector, operator] = [await ledger.createKey('collector'), await ledger.createKey('operator')];
    const server = await ledger.serve();
    await server.send(collector, createInflatedTrace({ baseUs: Date.now() * 1000 }));
    await server.post(collector, '/v1/traces', 'not JSON');
    await server.post('no-such-key', '/v1/traces', '{}');
    await server.post(collector, '/v1/metrics', '{}');
    await waitUntil(async () =>
      expect(await server.getMetrics()).toMatchObject({
        'spanledger_ingest_spans_total{result="accepted"}': 4,
        'spanledger_ingest_requests_total{result="stored"}': 1,
        'spanledger_ingest_requests_total{result="refused"}': 1,
        'spanledger_ingest_requests_total{result="unauthenticated"}': 1,
        'spanledger_ingest_requests_total{result="unsupported"}': 1,
        'spanledger_ingest_requests_total{result="throttled"}': 0,
        'spanledger_cases{kind="claim",state="open"}': 1,
        spanledger_pending_spans: 0,
        spanledger_pending_age_seconds: 0,
      }),
    );
    expect(JSON.stringify(await server.getMetrics())).not.toMatch(/planner|retriever|writer|usd/);
    expect(await server.getMetrics(collector)).toEqual({});
    expect(await server.getMetrics(await ledger.createKey('principal', 'writer'))).toEqual({});
    expect(await server.getMetrics(await ledger.createKey('viewer', 'writer'))).toEqual({});
    expect(await server.getMetrics(await ledger.createKey('viewer'))).toHaveProperty(
      ['spanledger_held_usd{kind="claim"}'],
      0.1075,
    );
    expect(await server.getMetrics(operator)).toMatchObject({
      'spanledger_principal_billed_usd{principal="planner"}': 0.007,
      'spanledger_principal_held_usd{principal="writer"}': 0.1075,
    });

    expect(await server.stop()).toBe(0);
    const { stdout, stderr } = server.output;
    const loopback = expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(stdout).toMatch(/^.*\n$/);
    expect(JSON.parse(stdout)).toEqual({ web: loopback, otlpHttp: loopback, otlpGrpc: loopback, temporalUi: null });
    const lines = stderr.trim().split('\n');
    expect(lines.map((line) => JSON.parse(line)).at(-1)).toMatchObject({ level: 'info', msg: 'Stopped' });
  });

  test('on embedded servers, prints setup instructions until a key exists', async () => {
    const readStartupOutput = async () => {
      const child = spawnCli(['serve', ...FREE_PORTS]);
      onTestFinished(() => void child.kill());
      const [text] = await once(child.stdout, 'data');
      await runCli(['keys', 'create', '--collector']);
      child.kill('SIGINT');
      expect(await once(child, 'close')).toEqual([0, null]);
      return String(text);
    };
    const firstOutput = await readStartupOutput();
    expect(firstOutput).toMatch(/Temporal UI +http:\/\/127\.0\.0\.1:\d+\n/);
    expect(firstOutput).toContain('keys create --principal my-team --send-only');
    expect(firstOutput).toContain(`OTEL_EXPORTER_OTLP_ENDPOINT=${/OTLP over HTTP +(\S+)/.exec(firstOutput)?.[1]}\n`);
    expect(await readStartupOutput()).not.toContain('keys create');
  });

  test.each(['--port', '--otlp-http-port', '--otlp-grpc-port'])('reports a %s that is in use', async (option) => {
    const [{ env }, { origin }] = await Promise.all([createServiceLedger(), startWebhookEndpoint()]);
    const { port } = new URL(origin);
    const { code, stdout, stderr } = await runCli(['serve', '--json', ...FREE_PORTS, option, port], env);
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(new RegExp(`error: Cannot .* on 127.0.0.1 port ${port}: the port is in use\n$`));
  });
});

test.each([
  [['--port', '70000'], {}, /at most 65535/],
  [['--host', ''], {}, /Name an address/],
  [FREE_PORTS, { SPANLEDGER_LOG_LEVEL: 'loud' }, /must be one of/],
])('serve rejects %j %j', async (args, env, message) => {
  expect(await runCli(['serve', ...args], env)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test.skipIf(!hasRealPostgres)(
  'a backlog too large to count is estimated, and reprocessing does not hide its age',
  async () => {
    const { db } = await createTestDatabase();
    await sql`
    insert into pending (trace_id, start_us, spans, received_at) values (gen_random_uuid(), 0, 0, 'epoch');
    insert into pending (trace_id, start_us, spans, received_at)
    select gen_random_uuid(), 0, 5, now() - interval '1 hour' from generate_series(1, 1000)`.execute(db);
    const exact = await findPendingGauges(db);
    expect(exact.spans).toBe(5000);
    expect(Math.floor(exact.ageSeconds / 600)).toBe(6);
    await waitUntil(async () => expect((await findPendingGauges(db, 100)).spans / 5000).toBeCloseTo(1, 1));
  },
);
