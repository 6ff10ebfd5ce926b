import { expect, test } from 'vitest';
import { encodeOtlpLogs } from '../../bench/traffic/otlp-encoder.js';
import { decodeOtlp } from '../../src/formats/otlp.js';
import { normalizeTestSpan, START_US, toAttributes } from '../support/spans.js';
import { readContent } from './support.js';

const buildEvent = (attributes, body: string | null = null) => ({
  traceId: '',
  spanId: '',
  name: '',
  timeUs: START_US,
  body,
  attributes: toAttributes(attributes),
  resource: toAttributes({ 'service.name': 'laptop' }),
});
const buildClaudeEvent = (name: string, attributes = {}) =>
  buildEvent({ 'event.name': name, ...attributes }, `claude_code.${name}`);
const buildCodexEvent = (attributes) =>
  buildEvent({ 'event.name': 'codex.sse_event', 'event.kind': 'response.completed', model: 'gpt-5', ...attributes });
const decodeEvents = (events, encoding: 'json' | 'protobuf' = 'protobuf') =>
  decodeOtlp(encodeOtlpLogs(events, encoding), 'logs', encoding);

const CLAUDE_REQUEST = {
  model: 'claude-opus-4-8',
  input_tokens: 9,
  output_tokens: 5,
  cache_creation_tokens: 700,
  cache_ttl: '1h',
  duration_ms: 2000,
};

test('an event gives the same span from either encoding, a request or a file', async () => {
  const events = [buildClaudeEvent('api_request', CLAUDE_REQUEST)];
  const batch = decodeEvents(events);
  expect(decodeEvents(events, 'json')).toEqual(batch);
  expect(await readContent(encodeOtlpLogs(events, 'protobuf'))).toEqual(batch);
  expect(batch.spans.map((span) => normalizeTestSpan(span))).toMatchObject([
    { startUs: START_US - 2_000_000, call: { usage: { input: 9, cacheWrite1h: 700, output: 5 }, notes: undefined } },
  ]);
});

test("simultaneous events with equal counts are distinct spans, in their prompt's trace", () => {
  const { spans } = decodeEvents(
    ['req_1', 'req_2'].map((id) =>
      buildClaudeEvent('api_request', { ...CLAUDE_REQUEST, request_id: id, 'prompt.id': 'p' }),
    ),
  );
  expect(new Set(spans.map((span) => span.spanId)).size).toBe(2);
  expect(new Set(spans.map((span) => span.traceId)).size).toBe(1);
});

test("a coding agent's other events are neither calls nor dead letters", () => {
  const events = [
    buildClaudeEvent('user_prompt', { prompt: 'PRIVATE' }),
    buildClaudeEvent('api_error', { model: 'claude-opus-4-8' }),
    buildEvent({ 'event.name': 'codex.api_request', model: 'gpt-5' }),
    buildCodexEvent({ duration_ms: '3' }),
    buildCodexEvent({ input_token_count: '9000', output_token_count: '0' }),
  ];
  expect(decodeEvents(events)).toEqual({ spans: [], logs: [], deadLetters: [] });
});

test("the convention's inference event is a call only when it has no span", () => {
  const event = buildEvent({
    'event.name': 'gen_ai.client.inference.operation.details',
    'gen_ai.request.model': 'gemini-2.5-pro',
    'gen_ai.usage.input_tokens': 90,
    'gen_ai.usage.output_tokens': 10,
  });
  expect(decodeEvents([event]).spans.map((span) => normalizeTestSpan(span).call?.usage?.input)).toEqual([90]);
  expect(decodeEvents([{ ...event, traceId: 'a'.repeat(32), spanId: 'b'.repeat(16) }]).spans).toEqual([]);
});

test('a Codex call under a ChatGPT login is noted', () => {
  const { spans } = decodeEvents([
    buildCodexEvent({ input_token_count: '90', output_token_count: '10', auth_mode: 'Chatgpt' }),
  ]);
  expect(spans.map((span) => normalizeTestSpan(span).call?.notes)).toEqual([['subscription-login']]);
});
