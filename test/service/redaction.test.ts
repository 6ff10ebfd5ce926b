import { expect, test } from 'vitest';
import { encodeOtlpLogs, encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import type { LogRecord, Span } from '../../src/formats/span.js';
import { CASES, MARKER, otelChat, QUESTION } from '../dialects/message-cases.js';
import { generateGithubToken } from '../support/gate.js';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres } from '../support/services.js';
import {
  buildAgentSpan,
  buildChatSpan,
  buildSpan,
  buildToolSpan,
  START_US,
  toAttributes,
  toSpanId,
  toTraceId,
} from '../support/spans.js';
import { createServiceLedger, startWebhookEndpoint, waitUntil } from './support.js';

const CREDENTIAL = generateGithubToken(41);
/** Names are stored, so this one has the credential without the marker text. */
const NAME = `named ${CREDENTIAL}`;

const exception = {
  name: `exception ${QUESTION}`,
  timeUs: START_US,
  attributes: toAttributes({ 'exception.message': QUESTION, 'exception.stacktrace': QUESTION }),
};

function createSensitiveSpans(): Span[] {
  const namedAttributes = {
    'gen_ai.agent.name': NAME,
    'gen_ai.response.id': NAME,
    'gen_ai.conversation.id': NAME,
    note: QUESTION,
  };
  const resource = { 'service.name': NAME, 'process.command_line': QUESTION };
  const spans = [
    ...CASES.map(([, options], index) => buildSpan({ ...options, trace: 100 + index })),
    ...createInflatedTrace().map((item) => ({
      ...item,
      attributes: new Map([...item.attributes, ['input.value', QUESTION]]),
    })),
    buildAgentSpan({
      trace: 2,
      id: 1,
      principal: NAME,
      attributes: namedAttributes,
      resource,
      scope: NAME,
      traceState: `a=${CREDENTIAL}`,
    }),
    buildChatSpan({ trace: 2, id: 2, parent: 1, model: NAME, provider: NAME, attributes: namedAttributes }),
    buildToolSpan({
      trace: 2,
      id: 3,
      parent: 1,
      tool: NAME,
      attributes: { 'gen_ai.tool.call.arguments': `{"${QUESTION}":1}` },
    }),
    buildChatSpan({ trace: 3, failed: true, attributes: { 'error.type': NAME } }),
    // These two spans are invalid, and are dead-lettered.
    buildChatSpan({
      trace: 4,
      attributes: { 'gen_ai.usage.input_tokens': QUESTION, 'gen_ai.usage.output_tokens': -5 },
    }),
    { ...buildChatSpan({ trace: 5, attributes: { 'input.value': QUESTION } }), spanId: '0'.repeat(16) },
  ];
  return spans.map((item) => ({ ...item, name: `${item.name} ${NAME}`, events: [...item.events, exception] }));
}

function createSensitiveLogs(): LogRecord[] {
  const commonFields = { traceId: toTraceId(3), spanId: toSpanId(1), timeUs: START_US, resource: toAttributes({}) };
  const messages = ['gen_ai.system.message', 'gen_ai.user.message', 'gen_ai.tool.message', 'gen_ai.choice', QUESTION];
  const evaluation = { 'gen_ai.evaluation.name': 'safety', 'gen_ai.evaluation.explanation': QUESTION };
  return [
    ...messages.map((name) => ({
      name,
      body: { content: QUESTION, message: { content: QUESTION } },
      values: { note: QUESTION },
    })),
    { name: 'gen_ai.client.inference.operation.details', body: QUESTION, values: otelChat },
    { name: 'gen_ai.evaluation.result', body: QUESTION, values: { ...evaluation, 'gen_ai.evaluation.score.value': 1 } },
  ].map(({ values, ...record }) => ({ ...commonFields, ...record, attributes: toAttributes(values) }));
}

/** Adds a status message to every span, and appends the credential to every occurrence of the marker. */
function injectCredential(body: Buffer): string {
  const withStatus = (_: string, value: { startTimeUnixNano?: string; status?: object } | null) =>
    value?.startTimeUnixNano ? { ...value, status: { ...value.status, message: QUESTION } } : value;
  return JSON.stringify(JSON.parse(String(body)), withStatus).replaceAll(MARKER, `${MARKER} with ${CREDENTIAL}`);
}

/** Returns all strings in a history, with payload bytes decoded as text. */
function extractStrings(value: unknown): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return value !== null && typeof value === 'object'
    ? Object.values(value).map(extractStrings).join(' ')
    : String(value);
}

test.skipIf(!hasRealPostgres)('no credential or content reaches Postgres, Temporal, the log or a webhook', async () => {
  const [ledger, endpoint] = await Promise.all([createServiceLedger(), startWebhookEndpoint()]);
  await ledger.configure('reconcile', { everySeconds: 3600, quietSeconds: 3600 });
  await ledger.configure('principals', { evaluations: ['safety'] });
  const [collector, operator] = [await ledger.createKey('collector'), await ledger.createKey('operator')];
  const server = await ledger.serve({ SPANLEDGER_LOG_LEVEL: 'debug' });
  const { secret } = await server.callApi(operator, '/webhooks', { url: endpoint.url });
  await server.callApi(operator, '/webhooks', { url: endpoint.url, format: 'slack' });

  const traces = injectCredential(encodeOtlpSpans(createSensitiveSpans(), 'json'));
  const responses = [
    await server.post(collector, '/v1/traces', traces),
    await server.post(collector, '/v1/logs', injectCredential(encodeOtlpLogs(createSensitiveLogs(), 'json'))),
    await server.post(collector, '/v1/traces', `${MARKER} ${CREDENTIAL}`),
    await server.post(CREDENTIAL, '/v1/traces', traces),
  ];
  expect(responses.map(({ status }) => status)).toEqual([200, 200, 400, 401]);
  const dumpDatabase = () => ledger.cli('services', 'run', '--', 'pg_dump');
  const pendingDump = await dumpDatabase();
  await server.callApi(operator, '/reconcile', {});
  await ledger.cli('cases', 'accept', 'C1', '--as', 'retriever');
  await ledger.cli('periods', 'close', '2026-11');
  await waitUntil(async () => {
    expect(await ledger.db.selectFrom('events').select('id').where('dispatched', '=', false).execute()).toEqual([]);
    expect((await server.callApi(operator, '/webhooks')).items).toMatchObject([{ pending: 0 }, { pending: 0 }]);
  });
  const histories: string[] = [];
  for await (const { history } of ledger.client.workflow.list().intoHistories())
    histories.push(extractStrings(history));
  await server.stop();

  // Each sink must also contain an expected string, so that an empty or undecoded sink cannot pass.
  const sinks = {
    pending: [pendingDump, 'invoke_agent planner named'],
    posted: [await dumpDatabase(), 'credential_leak'],
    histories: [histories.join('\n'), '"heldUsd":"0.1075"'],
    log: [server.output.stderr, 'Rejected an OTLP request'],
    webhooks: [JSON.stringify(endpoint.received), 'credential_leak'],
    replies: [(await Promise.all(responses.map((response) => response.text()))).join('\n'), 'partialSuccess'],
  };
  const secrets = [
    CREDENTIAL.slice(4, 16),
    CREDENTIAL.slice(-12),
    'violet heron',
    'seven lanterns',
    collector,
    operator,
  ];
  for (const [sinkName, [text = '', expected = '']] of Object.entries(sinks)) {
    expect(text.includes(expected), `${sinkName} holds ${expected}`).toBe(true);
    const encodings = secrets.flatMap((item) => [item.toLowerCase(), Buffer.from(item).toString('hex')]);
    const leaks = text
      .split('\n')
      .filter((line) => encodings.some((encoding) => line.toLowerCase().includes(encoding)));
    expect(leaks, sinkName).toEqual([]);
  }
  for (const item of [secret, 'unguessable-path']) expect(server.output.stderr).not.toContain(item);
  expect(endpoint.received.map(({ body }) => body).join()).not.toContain('undefined');
});
