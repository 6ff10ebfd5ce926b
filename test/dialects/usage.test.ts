import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { findCalls } from '../../src/calls/find-calls.js';
import { createEmptyUsage, getTokenTotals } from '../../src/calls/usage.js';
import { readFiles } from '../formats/support.js';
import { assembleTestTrace, buildSpan, normalizeTestSpan } from '../support/spans.js';

const FIXTURES = 'test/fixtures/dialects';
const readFixture = (name) => JSON.parse(readFileSync(`${FIXTURES}/${name}`, 'utf8'));

async function readFixtureCalls(file, isIncluded = (_span) => true) {
  const spans = [];
  for await (const batch of readFiles([`${FIXTURES}/${file}`])) spans.push(...batch.spans.filter(isIncluded));
  return [...Map.groupBy(spans, (decodedSpan) => decodedSpan.traceId).values()].flatMap((trace) =>
    findCalls(assembleTestTrace(trace)),
  );
}

describe('captures of real libraries', () => {
  test.each(Object.entries(readFixture('expected.json')))('%s', async (file, expected) => {
    const calls = await readFixtureCalls(file);
    const tokens = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };
    for (const { usage = createEmptyUsage() } of calls) {
      for (const [name, count] of Object.entries(getTokenTotals(usage))) tokens[name] += count;
    }
    const unmeteredCalls = calls.filter((call) => !call.usage).length;
    expect({ source: expected.source, calls: calls.length, unmeteredCalls, tokens }).toEqual(expected);
    expect(calls.flatMap((call) => call.notes ?? []).join()).not.toMatch(/unknown-usage|copies-disagree|outside/);
  });

  test("Strands gives the same usage without the spans of Anthropic's SDK below its own", async () => {
    const file = 'strands-agents-1.30.otlp.json.gz';
    const calls = await readFixtureCalls(file, (span) => !span.scope.name.startsWith('com.anthropic'));
    expect(calls.map((call) => call.usage)).toEqual((await readFixtureCalls(file)).map((call) => call.usage));
    expect(calls.flatMap((call) => [call.provider, call.notes]).join()).not.toMatch(/weather|assumed/);
  });

  test.each([
    ['anthropic-sdk.otlp.json.gz', { usage: { cacheWrite1h: 1165, cacheWrite5m: 0 }, tier: 'standard' }],
    ['openinference-anthropic.otlp.json.gz', { usage: { cacheWrite1h: 1165 } }],
    ['vercel-v5-anthropic.otlp.json.gz', { usage: { cacheWrite5m: 1113 }, notes: undefined }],
    ['openinference-openai.otlp.json.gz', { tier: 'flex' }],
    ['vercel-v6-openai.otlp.json.gz', { tier: 'flex' }],
    ['litellm.otlp.json.gz', { tier: 'default', usage: { cacheRead: 1152 } }],
    ['langfuse-openai-gaps.otlp.json.gz', { usage: { input: 191, audioInput: 120, output: 43, audioOutput: 30 } }],
    ['mlflow.otlp.pb', { usage: { input: 9000, cacheWrite1h: 1100, webSearch: 2 } }],
    ['otel-openai.otlp.json.gz', { notes: ['no-cache-split'] }],
    ['openllmetry-legacy-anthropic.otlp.json.gz', { notes: ['cache-not-counted'] }],
  ])('%s has a call with %j', async (file, { usage, ...rest }) => {
    const expected = usage ? { ...rest, usage: expect.objectContaining(usage) } : rest;
    expect(await readFixtureCalls(file)).toContainEqual(expect.objectContaining(expected));
  });
});

// These are written from each emitter's documented attributes, for cases that no capture here has.
describe('examples from documented attributes', () => {
  test.each(Object.entries(readFixture('written.json')))('%s', (_, { spans, calls }) => {
    const foundCalls = findCalls(
      assembleTestTrace(spans.map((options, index) => buildSpan({ id: index + 1, from: index, to: 900, ...options }))),
    );
    const actual = foundCalls.map(
      ({ dialect, provider, requestModel, responseModel, tier, usage, notes, context }) => ({
        dialect,
        provider,
        model: responseModel ?? requestModel,
        tier,
        usage: usage && Object.fromEntries(Object.entries(usage).filter(([, count]) => count > 0)),
        notes,
        template: context?.template,
      }),
    );
    expect(actual).toEqual(calls);
  });
});

test.each([
  [{ 'openinference.span.kind': 'TOOL', 'tool.name': 'search' }, 'work', 'tool search'],
  [{ 'openinference.span.kind': 'RETRIEVER' }, 'work', 'retrieval undefined'],
  [{ 'traceloop.span.kind': 'agent', 'traceloop.entity.name': 'planner' }, 'work', 'agent planner'],
  [{ 'ai.operationId': 'ai.toolCall', 'ai.toolCall.name': 'search' }, 'work', 'tool search'],
  [{ 'langfuse.observation.type': 'tool' }, 'search', 'tool search'],
  [{ 'mlflow.spanType': '"AGENT"' }, 'planner', 'agent planner'],
  [{ tool_name: 'Bash' }, 'claude_code.tool', 'tool Bash'],
])('parses the role from %j', (attributes, name, expected) => {
  const { role, entityName } = normalizeTestSpan(buildSpan({ name, attributes }));
  expect(`${role} ${entityName}`).toBe(expected);
});
