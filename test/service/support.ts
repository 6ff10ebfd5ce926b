import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, vi } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { createApiKey, type NewApiKey } from '../../src/auth/key-service.js';
import { addPeriods, getPeriodAt } from '../../src/common/time.js';
import { findFreePort, LOOPBACK } from '../../src/embedded/ports.js';
import type { Span } from '../../src/formats/span.js';
import { openDatabase } from '../../src/ledger/bootstrap-service.js';
import { updateSettings } from '../../src/reconciliation/rule-change-service.js';
import type { Settings } from '../../src/settings/settings-schema.js';
import { createDatabase, createTemporalEnvironment, hasRealPostgres, runCli, spawnCli } from '../support/services.js';

export const FREE_PORTS = ['--port', '0', '--otlp-http-port', '0', '--otlp-grpc-port', '0'];

/** A period whose grace time has ended, and noon on its third day. */
export const PAST_PERIOD = addPeriods(getPeriodAt(new Date()), -2);
export const PAST_PERIOD_US = Date.parse(`${PAST_PERIOD}-03T12:00:00Z`) * 1000;

export const waitUntil = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

/** Creates an empty ledger database, which is dropped when the test ends. */
export async function createTestDatabase() {
  const { url, drop } = await createDatabase();
  const db = await openDatabase({ databaseUrl: url, pglite: !hasRealPostgres });
  onTestFinished(() => db.destroy().then(drop));
  return { db, url };
}

/** Starts the built `serve` command and waits for its ready line. It is stopped when the test ends. */
export async function startServe(env: NodeJS.ProcessEnv) {
  const child = spawnCli(['serve', '--json', ...FREE_PORTS], env);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (chunk) => (output[name] += chunk));
  const closed = once(child, 'close');
  const stop = async (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return (await closed)[0] as number | null;
  };
  onTestFinished(async () => void (await stop()));
  await Promise.race([once(child.stdout, 'data'), closed]);
  if (!output.stdout) throw new Error(`serve did not start:\n${output.stderr}`);
  const urls: { web: string; otlpHttp: string; otlpGrpc: string; temporalUi: string | null } = JSON.parse(
    output.stdout,
  );

  const post = (token: string, path: string, body: Uint8Array | string) =>
    fetch(urls.otlpHttp + path, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': typeof body === 'string' ? 'application/json' : 'application/x-protobuf',
      },
      body: body as string,
    });
  const request = (token: string, path: string, body?: object) =>
    fetch(`${urls.web}/api/v1${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) },
      body: body && JSON.stringify(body),
    });

  return {
    ...urls,
    output,
    stop,
    post,
    request,
    send: (token: string, spans: Span[]) => post(token, '/v1/traces', encodeOtlpSpans(spans, 'protobuf')),
    async callApi(token: string, path: string, body?: object) {
      const response = await request(token, path, body);
      const responseBody = await response.text();
      expect(response.ok, responseBody).toBe(true);
      return JSON.parse(responseBody);
    },
    getReadiness: async () => (await fetch(`${urls.web}/readyz`)).json(),
    /** Returns each sample, keyed by its name and labels. */
    async getMetrics(token?: string) {
      const response = await fetch(`${urls.web}/metrics`, {
        headers: token ? { authorization: `Bearer ${token}` } : {},
      });
      const samples = (await response.text()).matchAll(/^(spanledger_.*) (\S+)$/gm);
      return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
    },
  };
}

/** Creates a ledger with its own database and namespace, whose Schedule reconciles every second. */
export async function createServiceLedger() {
  const [{ db, url }, temporal] = await Promise.all([createTestDatabase(), createTemporalEnvironment()]);
  const env = { DATABASE_URL: url, TEMPORAL_ADDRESS: temporal.address, TEMPORAL_NAMESPACE: temporal.namespace };
  onTestFinished(async () => {
    // The Temporal server is shared by the whole run, and a leftover Schedule would keep firing.
    for await (const { scheduleId } of temporal.client.schedule.list()) {
      await temporal.client.schedule
        .getHandle(scheduleId)
        .delete()
        .catch(() => {});
    }
    await temporal.teardown();
  });
  const configure = <Group extends keyof Settings>(group: Group, values: Partial<Settings[Group]>) =>
    updateSettings(db, (settings) => ({ ...settings, [group]: { ...settings[group], ...values } }), 'test');
  await configure('reconcile', { everySeconds: 1, quietSeconds: 0 });

  return {
    db,
    env,
    client: temporal.client,
    configure,
    serve: (extraEnv: NodeJS.ProcessEnv = {}) => startServe({ ...env, ...extraEnv }),
    createKey: async (role: NewApiKey['role'], principal?: string) =>
      (await createApiKey(db, { role, principal })).token,
    /** Runs a command that must succeed, and returns its stdout. */
    async cli(...args: string[]) {
      const { code, stdout, stderr } = await runCli(args, env);
      expect(code, stderr).toBe(0);
      return stdout;
    },
  };
}

/** Proxies a server, so that a test can simulate an outage without affecting other tests. */
export async function createTcpProxy(targetPort: number) {
  const sockets = new Set<Socket>();
  const server = createServer((clientSocket) => {
    const targetSocket = connect(targetPort, LOOPBACK);
    clientSocket.pipe(targetSocket).pipe(clientSocket);
    for (const socket of [clientSocket, targetSocket]) {
      sockets.add(socket.setNoDelay());
      socket
        .on('error', () => {})
        .on('close', () => {
          clientSocket.destroy();
          targetSocket.destroy();
        });
    }
  });
  const port = await findFreePort();
  const stopProxy = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(stopProxy);
  const hang = () => {
    for (const socket of sockets) socket.unpipe();
    server.removeAllListeners('connection').on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  };
  return { port, down: stopProxy, hang, up: () => once(server.listen(port, LOOPBACK), 'listening') };
}

export interface ReceivedRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** Starts a webhook receiver. `respond` gets the zero-based request index, and by default responds with 200. */
export async function startWebhookEndpoint(
  respond = (response: ServerResponse, _requestIndex: number): unknown => response.end(),
) {
  const received: ReceivedRequest[] = [];
  const server = createHttpServer(async (request, response) => {
    received.push({ path: request.url as string, headers: request.headers, body: await text(request) });
    respond(response, received.length - 1);
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const origin = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  const getEvents = () => received.map(({ body }) => JSON.parse(body));
  return { origin, url: `${origin}/hooks/unguessable-path`, received, getEvents, close };
}
