import { once } from 'node:events';
import { type AddressInfo, createServer, connect as dial, type Socket } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectDatabase } from '../../src/database/connection.js';
import { createApp } from '../../src/server/app.js';
import { connectTemporal } from '../../src/workers/connection.js';
import { openTestApi } from '../support/api.js';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres } from '../support/services.js';

/** A TCP proxy to a local port, which drops every connection while it is disconnected. */
async function startTcpProxy(port: number) {
  const sockets = new Set<Socket>();
  let isDisconnected = false;
  const server = createServer((clientSocket) => {
    if (isDisconnected) return void clientSocket.destroy();
    const upstreamSocket = dial(port, '127.0.0.1');
    for (const socket of [clientSocket, upstreamSocket]) sockets.add(socket.on('error', () => {}));
    clientSocket.pipe(upstreamSocket).pipe(clientSocket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  function setDisconnected(disconnected: boolean) {
    isDisconnected = disconnected;
    if (disconnected) for (const socket of sockets) socket.destroy();
  }
  onTestFinished(() => {
    setDisconnected(true);
    server.close();
  });
  return { port: (server.address() as AddressInfo).port, setDisconnected };
}

async function openOperatorApi() {
  const api = await openTestApi();
  onTestFinished(() => api.close());
  return { api, headers: { authorization: `Bearer ${await api.getToken('operator')}` } };
}

test.skipIf(!hasRealPostgres)('returns 503 until Postgres recovers', async () => {
  const { api, headers } = await openOperatorApi();
  const url = new URL(api.databaseUrl);
  const proxy = await startTcpProxy(Number(url.port));
  url.port = String(proxy.port);
  const db = connectDatabase(url.href);
  onTestFinished(() => db.destroy());
  const app = await createApp({ db, temporalContext: api.temporalContext });
  const getReport = () => app.inject({ url: '/api/v1/report', headers });
  expect((await getReport()).statusCode).toBe(200);

  proxy.setDisconnected(true);
  for (const _ of [1, 2, 3]) {
    const response = await getReport();
    expect([response.statusCode, response.headers['retry-after']]).toEqual([503, '5']);
    expect(response.json().error).toMatchObject({ code: 'unavailable', message: expect.stringMatching(/^Postgres/) });
  }
  proxy.setDisconnected(false);
  expect((await getReport()).statusCode).toBe(200);
});

test('without Temporal, reads succeed, a reconcile run is rejected, and a decision is stored for later', async () => {
  const { api, headers } = await openOperatorApi();
  const [{ id, revision }] = (await api.post(createInflatedTrace())).cases;
  const proxy = await startTcpProxy(Number(api.temporal.connectionOptions.address.split(':')[1]));
  const temporalContext = await connectTemporal(api.db, {
    ...api.temporal,
    connectionOptions: { address: `127.0.0.1:${proxy.port}` },
  });
  onTestFinished(() => temporalContext.client.connection.close());
  const app = await createApp({ db: api.db, temporalContext, temporalUiUrl: 'http://127.0.0.1:8233' });
  const post = (path: string, body = {}) => app.inject({ method: 'POST', url: `/api/v1${path}`, headers, body });

  proxy.setDisconnected(true);
  expect((await app.inject({ url: '/api/v1/periods', headers })).statusCode).toBe(200);
  expect((await post('/reconcile')).json().error.message).toMatch(/^Temporal is unavailable/);
  const decided = await post(`/cases/${id}/decisions`, { action: 'accept', revision });
  expect([decided.statusCode, decided.json().outcome, decided.json().state]).toEqual([200, 'accepted', 'open']);

  proxy.setDisconnected(false);
  await vi.waitFor(async () => expect((await post('/reconcile')).statusCode).toBe(200), { timeout: 60_000 });
  await vi.waitFor(async () => expect((await api.report()).cases[0].state).toBe('settled'), { timeout: 60_000 });
});
