import { sql } from 'kysely';
import { pino } from 'pino';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test } from 'vitest';
import { executeOperation, LOCAL_OPERATOR } from '../../src/api/operation.js';
import * as webhooks from '../../src/api/operations/webhooks.js';
import {
  abandonDeliveries,
  claimDelivery,
  deleteExpiredEvents,
  dispatchEvents,
} from '../../src/notifications/delivery-repository.js';
import {
  DEFAULT_DISPATCHER_TIMING,
  type DispatcherTiming,
  startDispatcher,
  toDeliveryAttempt,
} from '../../src/notifications/dispatcher-service.js';
import { emitEvents } from '../../src/notifications/event-repository.js';
import { EVENT_TYPES, type LedgerEvent } from '../../src/notifications/events.js';
import { reportInactivePrincipals } from '../../src/notifications/inactivity-service.js';
import { formatSlackText } from '../../src/notifications/slack.js';
import { hasRealPostgres, runCli } from '../support/services.js';
import { createTestDatabase, type ReceivedRequest, startWebhookEndpoint, waitUntil } from './support.js';

const operations = { ...webhooks };
const FAST_TIMING: DispatcherTiming = {
  pollIntervalMs: 20,
  retryDelaysMs: [30, 30],
  cooldownMs: 0,
  minIntervalMs: DEFAULT_DISPATCHER_TIMING.minIntervalMs,
  drainTimeoutMs: 100,
};

async function createOutbox() {
  const { db, url } = await createTestDatabase();
  const log: string[] = [];
  const logger = pino({ level: 'debug' }, { write: (line) => void log.push(line) });
  const context = {
    db,
    caller: LOCAL_OPERATOR,
    getTemporalContext: () => Promise.reject(new Error('Temporal is not needed')),
  };
  const call = (name: keyof typeof operations, input = {}) =>
    executeOperation(operations[name] as never, context, input).then((result) => JSON.parse(JSON.stringify(result)));
  return {
    db,
    url,
    log,
    call,
    listDeliveries: async (webhookId = 'W1') => (await call('listDeliveries', { webhookId, limit: 1000 })).items,
    emit: (count = 1, type: LedgerEvent['type'] = 'CaseOpened') =>
      emitEvents(
        db,
        Array.from({ length: count }, (_, index) => ({ type, data: { id: `C${index}`, emitter: 'Zürich' } })),
      ),
    startTestDispatcher(timing: Partial<DispatcherTiming> = {}) {
      const dispatcher = startDispatcher(db, logger, { ...FAST_TIMING, ...timing });
      onTestFinished(() => dispatcher.stop());
      return dispatcher;
    },
  };
}

const verifySignature = (secret: string, { body, headers }: ReceivedRequest) =>
  new Webhook(secret).verify(body, headers as never);
const getWebhookIds = (received: ReceivedRequest[]) => received.map(({ headers }) => headers['webhook-id']);

test('the official library verifies a delivery, and rejects a modified body', async () => {
  const [{ call, emit, startTestDispatcher }, endpoint] = [await createOutbox(), await startWebhookEndpoint()];
  const { secret } = await call('addWebhook', { url: endpoint.url });
  await emit();
  startTestDispatcher();
  await waitUntil(() => expect(endpoint.received).toHaveLength(1));

  const [request] = endpoint.received as [ReceivedRequest];
  const { id, ...event } = (await call('listEvents')).items[0];
  expect(verifySignature(secret, request)).toEqual(event);
  expect(event).toMatchObject({ type: 'CaseOpened', data: { emitter: 'Zürich' } });
  expect(request).toMatchObject({ path: '/hooks/unguessable-path', headers: { 'webhook-id': id } });
  expect(() => verifySignature(secret, { ...request, body: request.body.replace('C0', 'C1') })).toThrow(/signature/);
});

test('a password in the URL is sent as Basic authentication, and is not shown', async () => {
  const [{ call }, endpoint] = [await createOutbox(), await startWebhookEndpoint()];
  expect(await call('addWebhook', { url: endpoint.url.replace('//', '//ops:p%40ss@') })).toMatchObject({
    origin: endpoint.origin,
  });
  await call('testWebhook', { webhookId: 'W1' });
  expect(endpoint.received[0]?.headers.authorization).toBe(`Basic ${btoa('ops:p@ss')}`);
});

test('after a rotation both secrets verify for a day, and then only the new one', async () => {
  const [{ db, call }, endpoint] = [await createOutbox(), await startWebhookEndpoint()];
  const { id: webhookId, secret: previousSecret } = await call('addWebhook', { url: endpoint.url });
  const { secret } = await call('rotateWebhook', { webhookId });
  expect(await call('testWebhook', { webhookId })).toEqual({ delivered: true, answer: 'HTTP 200' });
  await sql`update webhooks set rotated_at = now() - interval '25 hours'`.execute(db);
  await call('testWebhook', { webhookId });

  const [during, after] = endpoint.received as [ReceivedRequest, ReceivedRequest];
  expect(verifySignature(previousSecret, during)).toMatchObject({ type: 'Test' });
  expect(verifySignature(secret, during)).toMatchObject({ type: 'Test' });
  expect(verifySignature(secret, after)).toMatchObject({ type: 'Test' });
  expect(() => verifySignature(previousSecret, after)).toThrow(/signature/);
});

test('a webhook receives only its subscribed event types, from when it was added', async () => {
  const [{ call, emit, startTestDispatcher, listDeliveries }, endpoint] = [
    await createOutbox(),
    await startWebhookEndpoint(),
  ];
  await emit(1, 'CaseSettled');
  await call('addWebhook', { url: endpoint.url, types: ['CaseSettled', 'CaseReminded'] });
  await emit(1, 'CaseOpened');
  await emit(1, 'CaseReminded');
  startTestDispatcher();
  await waitUntil(async () =>
    expect(await listDeliveries()).toMatchObject([{ type: 'CaseReminded', state: 'delivered' }]),
  );
  expect(endpoint.received).toHaveLength(1);
});

test('a failed delivery is retried with the same id up to the limit, and can then be retried manually', async () => {
  const { call, emit, startTestDispatcher, listDeliveries, log } = await createOutbox();
  const endpoint = await startWebhookEndpoint((response, requestIndex) =>
    response.writeHead(requestIndex < 4 ? 500 : 204).end('private'),
  );
  const { secret } = await call('addWebhook', { url: endpoint.url });
  await emit();
  startTestDispatcher();
  const failed = { state: 'failed', attempts: 3, answer: 'HTTP 500' };
  await waitUntil(async () => expect(await listDeliveries()).toMatchObject([failed]));
  const listed = await call('listWebhooks');
  expect(listed.items).toMatchObject([{ origin: endpoint.origin, pending: 0, failed: 1 }]);

  expect(await call('retryWebhook', { webhookId: 'W1' })).toEqual({ deliveries: 1 });
  await waitUntil(async () =>
    expect(await listDeliveries()).toMatchObject([{ state: 'delivered', answer: 'HTTP 204' }]),
  );
  expect(endpoint.received).toHaveLength(5);
  expect(new Set(getWebhookIds(endpoint.received)).size).toBe(1);
  expect(log.join()).toContain('failed permanently');
  for (const sensitiveText of [secret, 'unguessable', 'private'])
    expect(log.join() + JSON.stringify(listed)).not.toContain(sensitiveText);
});

test('retry delays increase, 410 stops retries, and Retry-After pauses the endpoint for at most an hour', () => {
  const failure = { delivered: false, answer: 'HTTP 500' };
  const delays = DEFAULT_DISPATCHER_TIMING.retryDelaysMs.map(
    (_, attempts) => toDeliveryAttempt(failure, attempts, DEFAULT_DISPATCHER_TIMING).retryInMs,
  );
  expect(delays).toEqual(delays.toSorted((a, b) => a - b));
  expect(delays.reduce((total, ms) => total + ms)).toBeGreaterThan(72 * 3_600_000);
  expect(toDeliveryAttempt(failure, delays.length, DEFAULT_DISPATCHER_TIMING).state).toBe('failed');
  expect(toDeliveryAttempt({ ...failure, answer: 'HTTP 410' }, 0, DEFAULT_DISPATCHER_TIMING).state).toBe('failed');
  expect(toDeliveryAttempt({ ...failure, retryAfterMs: 1e15 }, 0, DEFAULT_DISPATCHER_TIMING).cooldownMs).toBe(
    3_600_000,
  );
});

test('an endpoint that returns Retry-After receives no other delivery during that time', async () => {
  const { db, call, emit, startTestDispatcher, listDeliveries } = await createOutbox();
  const endpoint = await startWebhookEndpoint((response) => response.writeHead(429, { 'retry-after': '600' }).end());
  await call('addWebhook', { url: endpoint.url });
  await emit(3);
  startTestDispatcher();
  await waitUntil(async () => expect((await listDeliveries()).at(-1).answer).toBe('HTTP 429'));
  expect(await claimDelivery(db, 'W1', 1000)).toBeUndefined();
  expect(endpoint.received).toHaveLength(1);
});

test('an event that the endpoint rejects does not block the next', async () => {
  const { call, emit, startTestDispatcher, listDeliveries } = await createOutbox();
  const endpoint = await startWebhookEndpoint((response, requestIndex) =>
    response.writeHead(requestIndex === 0 ? 400 : 200).end(),
  );
  await call('addWebhook', { url: endpoint.url });
  await emit(2);
  startTestDispatcher({ retryDelaysMs: [600_000] });
  await waitUntil(async () =>
    expect(await listDeliveries()).toMatchObject([{ state: 'delivered' }, { state: 'pending' }]),
  );
});

test('a redirect is a failure and is not followed, and a closed port is reported', async () => {
  const [{ call }, redirectTarget] = [await createOutbox(), await startWebhookEndpoint()];
  const endpoint = await startWebhookEndpoint((response) =>
    response.writeHead(307, { location: redirectTarget.url }).end(),
  );
  await call('addWebhook', { url: endpoint.url });
  expect(await call('testWebhook', { webhookId: 'W1' })).toEqual({ delivered: false, answer: 'HTTP 307' });
  expect(redirectTarget.received).toEqual([]);
  endpoint.close();
  expect(await call('testWebhook', { webhookId: 'W1' })).toEqual({ delivered: false, answer: 'ECONNREFUSED' });
});

test('a hanging endpoint delays no other, and a delivery aborted by shutdown is resent', async () => {
  const [{ call, emit, startTestDispatcher, listDeliveries }, fastEndpoint] = [
    await createOutbox(),
    await startWebhookEndpoint(),
  ];
  const slowEndpoint = await startWebhookEndpoint((response, requestIndex) => requestIndex > 0 && response.end());
  await call('addWebhook', { url: slowEndpoint.url });
  await call('addWebhook', { url: fastEndpoint.url });
  await emit(5);
  const firstDispatcher = startTestDispatcher();
  await waitUntil(() => expect([slowEndpoint.received.length, fastEndpoint.received.length]).toEqual([1, 5]));
  await firstDispatcher.stop();
  expect((await listDeliveries()).at(-1)).toMatchObject({ state: 'pending', attempts: 0 });

  startTestDispatcher();
  await waitUntil(() =>
    expect(getWebhookIds(slowEndpoint.received.slice(1))).toEqual(getWebhookIds(fastEndpoint.received)),
  );
});

test.skipIf(!hasRealPostgres)('several processes deliver each event once, in order', async () => {
  const [{ call, emit, startTestDispatcher }, endpoint] = [await createOutbox(), await startWebhookEndpoint()];
  await call('addWebhook', { url: endpoint.url });
  const dispatchers = [1, 2, 3].map(() => startTestDispatcher({ pollIntervalMs: 2, drainTimeoutMs: 10_000 }));
  await emit(60);
  await waitUntil(() => expect(endpoint.received.length).toBeGreaterThanOrEqual(60));
  await Promise.all(dispatchers.map((dispatcher) => dispatcher.stop()));
  expect(endpoint.getEvents().map(({ data }) => data.id)).toEqual(
    Array.from({ length: 60 }, (_, index) => `C${index}`),
  );
});

test('a delivery claimed by a dead process is delivered when its lease expires', async () => {
  const [{ db, call, emit, startTestDispatcher }, endpoint] = [await createOutbox(), await startWebhookEndpoint()];
  await call('addWebhook', { url: endpoint.url });
  await emit();
  await dispatchEvents(db);
  expect(await claimDelivery(db, 'W1', 300)).toBeDefined();
  startTestDispatcher();
  await waitUntil(() => expect(endpoint.received).toHaveLength(1));
});

test('old events are deleted unless they have a pending delivery', async () => {
  const [{ db, call, emit }, endpoint] = [await createOutbox(), await startWebhookEndpoint()];
  await call('addWebhook', { url: endpoint.url });
  await emit(3);
  await dispatchEvents(db);
  await sql`
    update events set at = now() - interval '31 days' where id <> 3;
    update deliveries set state = 'delivered' where event_id <> 2`.execute(db);
  await deleteExpiredEvents(db, 30);
  expect((await call('listEvents')).items).toMatchObject([{ data: { id: 'C2' } }, { data: { id: 'C1' } }]);
});

test('old events are not retained for a webhook with no successful delivery', async () => {
  const { db, call, emit, startTestDispatcher, log } = await createOutbox();
  const failingEndpoint = await startWebhookEndpoint((response) => response.writeHead(500).end());
  await call('addWebhook', { url: failingEndpoint.url });
  await emit(3);
  await dispatchEvents(db);
  await sql`update events set at = now() - interval '31 days' where id <> 3`.execute(db);
  expect(await abandonDeliveries(db, 30), 'no delivery has been attempted').toBe(0);
  await sql`update deliveries set attempted_at = now(), state = 'delivered' where event_id = 3`.execute(db);
  expect(await abandonDeliveries(db, 30), 'one delivery has succeeded').toBe(0);

  await sql`update deliveries set state = 'pending', due_at = now() + interval '1 day'`.execute(db);
  startTestDispatcher();
  await waitUntil(async () => expect((await call('listEvents')).items).toHaveLength(1));
  expect((await call('listWebhooks')).items).toMatchObject([{ pending: 1, failed: 0 }]);
  expect(log.join()).toContain('no successful delivery to their webhook in 30 days');
});

test('a Slack webhook receives a message with escaped names', async () => {
  const [{ db, call, startTestDispatcher }, endpoint] = [await createOutbox(), await startWebhookEndpoint()];
  expect(await call('addWebhook', { url: endpoint.url, format: 'slack' })).not.toHaveProperty('secret');
  const data = { principal: '<!channel> `*a*`\n& b', lastSeenAt: '2026-11-03T12:00:00.000Z' };
  await emitEvents(db, [{ type: 'PrincipalSilent', data }]);
  startTestDispatcher();
  const text = "`&lt;!channel&gt; '*a*' &amp; b` has sent no span since 2026-11-03 12:00 UTC.";
  await waitUntil(() => expect(endpoint.getEvents()).toEqual([{ text }]));
});

test.each([...EVENT_TYPES, 'constructor'])('no field of %s reaches Slack unescaped', (type) => {
  const lists = { principals: ['<@U1>'], payers: [{ principal: '<@U1>', usd: '<@U1>' }] };
  const data = new Proxy(lists, { get: (_, field) => Reflect.get(lists, field) ?? '<@U1>' });
  expect(formatSlackText({ type, data })).toMatch(/^[^<>]+$/);
});

test('inactivity is reported once, and again only after the principal has sent more spans', async () => {
  const { db, call } = await createOutbox();
  const listInactivePrincipals = async () => {
    await reportInactivePrincipals(db);
    return (await call('listEvents', { type: 'PrincipalSilent' })).items.map(
      (event: LedgerEvent) => event.data.principal,
    );
  };
  await sql`
    insert into principals (name, last_seen_at)
    values ('gone', now() - interval '60 hours'), ('busy', now() - interval '23 hours'), ('new', null)`.execute(db);
  expect(await listInactivePrincipals()).toEqual(['gone']);
  expect(await listInactivePrincipals()).toEqual(['gone']);
  await sql`
    update principals set silence_reported_at = now() - interval '36 hours', last_seen_at = now() - interval '25 hours'
    where name = 'gone'`.execute(db);
  expect(await listInactivePrincipals()).toEqual(['gone', 'gone']);
});

test('invalid input is rejected, and a principal cannot use the operator’s webhooks', async () => {
  const [{ db, call }, { url }] = [await createOutbox(), await startWebhookEndpoint()];
  for (const input of [{ url: 'hooks' }, { url: url.replace('http', 'ftp') }, { url, types: ['Nothing'] }]) {
    await expect(call('addWebhook', input)).rejects.toMatchObject({ code: 'invalid' });
  }
  await expect(call('testWebhook', { webhookId: 'W9' })).rejects.toMatchObject({ code: 'not_found' });
  await call('addWebhook', { url });
  const context = { db, caller: { role: 'member', actor: 'a', principal: 'a' } } as never;
  for (const operation of Object.values(operations).filter(({ path }) => path.includes('{webhookId}'))) {
    await expect(executeOperation(operation as never, context, { webhookId: 'W1' })).rejects.toMatchObject({
      code: 'not_found',
    });
  }
  expect(await executeOperation(operations.listWebhooks, context, {})).toEqual({ items: [] });
  await expect(executeOperation(operations.listEvents, context, {})).rejects.toMatchObject({ code: 'forbidden' });
});

test.skipIf(!hasRealPostgres)('the commands add, test, list and remove a webhook', async () => {
  const [{ url }, endpoint] = [
    await createOutbox(),
    await startWebhookEndpoint((response, requestIndex) => response.writeHead(requestIndex ? 500 : 200).end()),
  ];
  const run = (args: string[], input?: string) => runCli(['webhooks', ...args], { DATABASE_URL: url }, input);
  const added = await run(['add', '-', '--types', 'CaseOpened, CaseSettled'], `${endpoint.url}\n`);
  expect((await run(['test', 'W1'])).stdout).toBe('Webhook W1 responded with HTTP 200.\n');
  expect(
    verifySignature(/whsec_\S+/.exec(added.stdout)?.[0] as string, endpoint.received[0] as ReceivedRequest),
  ).toBeDefined();
  expect(await run(['test', 'W1'])).toMatchObject({ code: 1, stderr: 'error: Webhook W1 failed: HTTP 500.\n' });
  expect((await run(['list'])).stdout).toMatch(
    /W1 +http:\/\/127\.0\.0\.1:\d+ +standard +CaseOpened, CaseSettled +0 +0/,
  );
  await run(['remove', 'W1']);
  expect((await run(['list', '--json'])).stdout).toBe('[]\n');
});
