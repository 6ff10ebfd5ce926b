import { describe, expect, test } from 'vitest';
import { START_US, toAttributes, toSpanId, toTraceId } from '../support/spans.js';
import { jaegerTrace, observation, TRACE_ID } from './sample-exports.js';
import { readContent } from './support.js';

describe('Jaeger', () => {
  test.each([{ data: [jaegerTrace], errors: null }, jaegerTrace])('reconstructs the OTLP span (%#)', async (file) => {
    expect((await readContent(file)).spans).toEqual([
      {
        traceId: TRACE_ID,
        spanId: '00b7ad6b71692033',
        parentSpanId: toSpanId(2),
        name: 'chat gpt-4o',
        kind: 3,
        startUs: START_US + 1,
        endUs: START_US + 1501,
        failed: true,
        traceState: 'ot=th:8',
        attributes: toAttributes({ 'gen_ai.usage.input_tokens': 120, 'gen_ai.usage.output_tokens': 30 }),
        events: [{ name: 'gen_ai.choice', timeUs: START_US + 900, attributes: toAttributes({ index: 0 }) }],
        links: [{ traceId: toTraceId(0xbeef), spanId: toSpanId(3) }],
        resource: toAttributes({ 'service.namespace': 'docs', 'service.name': 'writer' }),
        scope: { name: 'openai', version: '2.1' },
      },
    ]);
  });

  test('dead-letters an invalid span', async () => {
    const batch = await readContent({ ...jaegerTrace, spans: [{ spanID: '1', tags: 5 }, ...jaegerTrace.spans] });
    expect(batch.spans).toHaveLength(1);
    expect(batch.deadLetters).toEqual([{ traceId: TRACE_ID, spanId: toSpanId(1), reason: 'tags is not a list' }]);
  });
});

describe('Langfuse', () => {
  const readObservation = async (overrides: object) => (await readContent({ ...observation, ...overrides })).spans[0];

  test.each([
    { trace: { id: TRACE_ID }, observations: [observation] },
    { id: TRACE_ID, observations: [observation] },
    { data: [observation], meta: { page: 1 } },
    [observation],
  ])('converts an observation to the attributes of the SDK (%#)', async (file) => {
    expect((await readContent(file)).spans).toMatchObject([
      {
        traceId: TRACE_ID,
        spanId: observation.id,
        parentSpanId: undefined,
        startUs: START_US + 250_000,
        resource: toAttributes({ 'service.name': 'writer' }),
        attributes: toAttributes({
          'langfuse.observation.type': 'generation',
          'langfuse.observation.model.name': 'gpt-4o',
          'langfuse.observation.usage_details': JSON.stringify(observation.usageDetails),
          'langfuse.observation.input': '[{"role":"user","content":"Hello"}]',
        }),
      },
    ]);
  });

  test("prefers the emitter's own attributes, with counts as numbers and text as text", async () => {
    const attributes = { 'gen_ai.usage.input_tokens': '120', 'gen_ai.response.id': '007' };
    const input = [{ role: 'user', parts: [{ type: 'text', content: '2' }] }];
    const decoded = await readObservation({
      input,
      metadata: { attributes, scope: { name: 'pydantic-ai', version: '1.2' } },
    });
    expect(decoded?.scope).toEqual({ name: 'pydantic-ai', version: '1.2' });
    expect(Object.fromEntries(decoded?.attributes ?? [])).toEqual({
      'gen_ai.usage.input_tokens': 120,
      'gen_ai.response.id': '007',
      'langfuse.observation.model.name': 'gpt-4o',
      'gen_ai.input.messages': JSON.stringify(input),
    });
  });

  test('reads a batch export, whose times are UTC with no zone', async () => {
    const row = {
      id: observation.id,
      trace_id: TRACE_ID,
      type: 'GENERATION',
      start_time: '2026-11-30 23:59:59.999999',
      provided_model_name: 'gpt-4o',
      usage_details: { input: '20' },
      metadata: { 'resourceAttributes.service.name': 'writer' },
    };
    const [decoded] = (await readContent(row)).spans;
    expect(decoded?.startUs).toBe(Date.UTC(2026, 11) * 1000 - 1);
    expect(decoded?.resource.get('service.name')).toBe('writer');
    expect(decoded?.attributes.get('langfuse.observation.usage_details')).toBe('{"input":20}');
  });

  test('keeps parents linked when ids are not hex', async () => {
    const parent = await readObservation({ id: 'first step', traceId: '0af76519-16cd-43dd-8448-eb211c80319c' });
    expect(parent?.traceId).toBe('0af7651916cd43dd8448eb211c80319c');
    expect(parent?.spanId).toMatch(/^[0-9a-f]{16}$/);
    expect((await readObservation({ parentObservationId: 'first step' }))?.parentSpanId).toBe(parent?.spanId);
  });

  test.each([
    [{ input: 5, output: 2, total: 7, unit: 'TOKENS' }, '{"input":5,"output":2,"total":7}'],
    [{ input: 5, output: 2, total: 7, unit: 'CHARACTERS' }, undefined],
    [{ input: 0, output: 0, total: 0 }, undefined],
  ])('takes the older usage %j only when it counts tokens', async (usage, details) => {
    const decoded = await readObservation({ usageDetails: {}, usage });
    expect(decoded?.attributes.get('langfuse.observation.usage_details')).toBe(details);
  });

  test('rejects a list of traces without their observations', async () => {
    await expect(readContent({ data: [{ id: TRACE_ID, observations: ['a'] }] })).rejects.toThrow('only the ids');
  });
});
