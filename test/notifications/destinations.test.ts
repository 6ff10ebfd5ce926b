import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { type Caller, executeOperation, LOCAL_OPERATOR } from '../../src/api/operation.js';
import * as webhookOperations from '../../src/api/operations/webhooks.js';
import { DEFAULT_DISPATCHER_TIMING, startDispatcher } from '../../src/notifications/dispatcher-service.js';
import { parseEmailSettings } from '../../src/notifications/email-settings.js';
import { emitEvents } from '../../src/notifications/event-repository.js';
import { ensurePrincipal } from '../../src/principals/principal-repository.js';
import { createTestDatabase, startWebhookEndpoint, waitUntil } from '../service/support.js';
import { startSmtpServer } from '../support/smtp.js';

const operations = { ...webhookOperations };
const CASE = {
  id: 'C1',
  kind: 'claim',
  period: '2026-11',
  emitter: 'writer',
  respondent: 'retriever',
  heldUsd: '0.1075',
  claimUsd: '0.0975',
  deadline: '2026-12-08T00:00:00.000Z',
};
const WRITER: Caller = { role: 'member', principal: 'writer', actor: 'test' };

async function createOutbox() {
  const { db } = await createTestDatabase();
  for (const name of ['writer', 'retriever', 'payer', 'outsider']) await ensurePrincipal(db, name);
  return {
    db,
    call: (name: keyof typeof operations, input = {}, caller = LOCAL_OPERATOR) =>
      executeOperation(operations[name] as never, { db, caller } as never, input) as Promise<never>,
    startDelivery(env = {}) {
      // A long interval shows that the endpoint is paced, without measuring time.
      const timing = {
        ...DEFAULT_DISPATCHER_TIMING,
        pollIntervalMs: 20,
        minIntervalMs: { standard: 0, slack: 600_000, email: 0 },
      };
      const settings = { publicUrl: 'https://ledger.test', email: parseEmailSettings(env) };
      onTestFinished(startDispatcher(db, pino({ level: 'silent' }), timing, settings).stop);
    },
  };
}

test('each principal receives only its own events, and a payer by ruling only its amount', async () => {
  const [{ db, call, startDelivery }, smtp, endpoint] = await Promise.all([
    createOutbox(),
    startSmtpServer(),
    startWebhookEndpoint(),
  ]);
  for (const principal of ['retriever', 'outsider'])
    await call('addWebhook', { url: `mailto:${principal}@example.com`, principal });
  await call('addWebhook', { url: endpoint.url, principal: 'payer' });
  const payers = [
    { principal: 'payer', usd: '0.02' },
    { principal: 'writer', usd: '0.0875' },
  ];
  await emitEvents(db, [
    { type: 'CaseOpened', data: CASE },
    { type: 'CrossPrincipalCostAnomaly', data: CASE },
    { type: 'CaseSettled', data: { ...CASE, outcome: 'ruled', payers } },
    { type: 'StatementIssued', data: { principal: 'writer', period: '2026-11', totalUsd: '5' } },
  ]);
  startDelivery(smtp.env);
  await waitUntil(() => expect([smtp.received.length, endpoint.received.length]).toEqual([1, 1]));

  expect(smtp.received).toMatchObject([{ to: ['retriever@example.com'], subject: '[Spanledger] 2 notifications' }]);
  expect(smtp.received[0].text).toContain(
    '$0.0975 is claimed. Its deadline is 2026-12-08 00:00 UTC.\nhttps://ledger.test/cases/C1?as=retriever',
  );
  expect(endpoint.getEvents()).toMatchObject([
    { data: { payers: [payers[0]] }, url: 'https://ledger.test/cases/C1?as=payer' },
  ]);
  expect(endpoint.received[0].body).not.toMatch(/0\.(1075|0975|0875)/);
  expect(await call('listDeliveries', { webhookId: 'W2' })).toMatchObject({ items: [] });
});

test('a burst reaches Slack as one digest, after which the endpoint is paced', async () => {
  const [{ db, call, startDelivery }, endpoint] = await Promise.all([createOutbox(), startWebhookEndpoint()]);
  await call('addWebhook', { url: endpoint.url, format: 'slack' });
  await emitEvents(
    db,
    Array.from({ length: 53 }, (_, index) => ({ type: 'CaseOpened', data: { ...CASE, id: `C${index}` } })),
  );
  startDelivery();
  await waitUntil(() => expect(endpoint.received).toHaveLength(1));
  const lines = endpoint.getEvents()[0].text.split('\n');
  expect(lines.slice(49)).toEqual([
    expect.stringContaining('<https://ledger.test/cases/C49|Open>'),
    'And 3 more CaseOpened events.',
  ]);

  await emitEvents(db, [{ type: 'CaseReminded', data: CASE }]);
  await waitUntil(async () => expect(await call('listWebhooks')).toMatchObject({ items: [{ pending: 1 }] }));
  const { busyUntil } = await db.selectFrom('webhooks').select('busyUntil').executeTakeFirstOrThrow();
  expect(busyUntil.getTime()).toBeGreaterThan(Date.now() + 300_000);
  expect(DEFAULT_DISPATCHER_TIMING.minIntervalMs.slack).toBe(1000);
});

test('a 410 disables an endpoint until it is retried', async () => {
  const { db, call, startDelivery } = await createOutbox();
  const endpoint = await startWebhookEndpoint((response, requestIndex) =>
    response.writeHead(requestIndex ? 200 : 410).end(),
  );
  await call('addWebhook', { url: endpoint.url });
  await emitEvents(db, [
    { type: 'CaseOpened', data: CASE },
    { type: 'CaseReminded', data: CASE },
  ]);
  startDelivery();
  const disabled = { disabledAt: expect.any(String), pending: 0, failed: 2 };
  await waitUntil(async () => expect(await call('listWebhooks')).toMatchObject({ items: [disabled] }));
  expect(endpoint.received).toHaveLength(1);
  await call('retryWebhook', { webhookId: 'W1' });
  await waitUntil(() => expect(endpoint.received).toHaveLength(3));
});

test("a principal's own destination cannot be on the server's network, or have a second recipient", async () => {
  const [{ call }, endpoint] = await Promise.all([createOutbox(), startWebhookEndpoint()]);
  const httpsUrl = endpoint.url.replace('http', 'https');
  for (const url of [endpoint.url, httpsUrl, httpsUrl.replace('127.0.0.1', '[::ffff:127.0.0.1]')]) {
    await expect(call('addWebhook', { url }, WRITER)).rejects.toMatchObject({ code: 'forbidden' });
  }
  for (const url of ['mailto:a@example.com,b@example.com', 'mailto:a@example.com?cc=b@example.com']) {
    await expect(call('addWebhook', { url }, WRITER)).rejects.toMatchObject({ code: 'invalid' });
  }
  await call('addWebhook', { url: httpsUrl.replace('127.0.0.1', 'localhost') }, WRITER);
  expect(await call('testWebhook', { webhookId: 'W1' }, WRITER)).toEqual({
    delivered: false,
    answer: 'not a public address',
  });
});
