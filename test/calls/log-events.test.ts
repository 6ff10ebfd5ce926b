import { expect, test } from 'vitest';
import { LOG_EVENT_SCOPE } from '../../src/formats/usage-events.js';
import { findRequestsAcrossTraces } from '../support/cross-trace.js';
import { buildChatSpan, buildSpan, normalizeTestSpan } from '../support/spans.js';

const buildEvent = (options = {}) =>
  buildSpan({
    trace: 1,
    name: 'codex.sse_event',
    scope: LOG_EVENT_SCOPE.name,
    from: 5000,
    to: 5000,
    attributes: { model: 'gpt-5', input_token_count: '1000', output_token_count: '100' },
    ...options,
  });
const buildResponseSpan = (options = {}) =>
  buildSpan({
    trace: 2,
    from: 5010,
    to: 5020,
    attributes: {
      'gen_ai.usage.input_tokens': 1000,
      'gen_ai.usage.output_tokens': 100,
      'codex.usage.total_tokens': 1100,
    },
    ...options,
  });
const gatewaySpan = buildChatSpan({
  trace: 3,
  principal: 'proxy',
  resource: { 'service.name': 'litellm' },
  model: 'gpt-5',
  from: 1000,
  to: 5005,
});

test.each([
  ['an event and its span', [buildEvent(), buildResponseSpan()], ['acme']],
  ['two events with equal counts', [buildEvent(), buildEvent({ trace: 4, id: 4 })], ['acme', 'acme']],
  [
    'two requests with equal counts, each reported twice',
    [buildEvent(), buildResponseSpan(), buildEvent({ trace: 4, id: 4 }), buildResponseSpan({ trace: 5, id: 5 })],
    ['acme', 'acme'],
  ],
  ["another principal's span", [buildEvent(), buildResponseSpan({ principal: 'globex' })], ['acme', 'globex']],
  ['a span minutes later', [buildEvent(), buildResponseSpan({ from: 200_000, to: 200_010 })], ['acme', 'acme']],
  [
    "another emitter's span",
    [buildEvent(), buildChatSpan({ trace: 2, model: 'gpt-5', from: 4000, to: 5000 })],
    ['acme', 'acme'],
  ],
  ['an event and its gateway', [buildEvent(), gatewaySpan], ['acme']],
  ['an event, its span and its gateway', [buildEvent(), buildResponseSpan(), gatewaySpan], ['acme']],
])('finds the calls of %s', (_, spans, payers) => {
  const { calls } = findRequestsAcrossTraces(spans.map((span) => normalizeTestSpan(span)));
  expect(calls.map((call) => call.span.principal)).toEqual(payers);
});
