// Evidence that must lead to the same principal whatever the clocks say, and however much of the trace is recorded.
import { describe, expect, test } from 'vitest';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import type { Span } from '../../src/formats/span.js';
import {
  createPlannerSpan,
  createRetrieverSpan,
  createSiblingSpan,
  createWriterCall,
  formatVerdict,
  getLastVerdict,
  runAttribution,
} from '../support/attribution.js';
import {
  buildInputAttributes,
  buildOutputAttributes,
  buildTextMessage,
  buildToolResultAttributes,
  digester,
} from '../support/content.js';
import {
  buildAgentSpan,
  buildChatSpan,
  buildSpan,
  buildToolSpan,
  normalizeTestSpan,
  toSpanId,
} from '../support/spans.js';
import { generateProse } from '../support/texts.js';

const ownRoot = createPlannerSpan({ principal: 'writer' });
const DOCUMENT = generateProse(1, 900);
const COPIES = Array(10).fill(DOCUMENT).join('\n\n');
const createPromptAttributes = (text: string) => buildInputAttributes(buildTextMessage('user', text));

async function getRecordedVerdict(spans: Span[]) {
  const digests = await digester.digest(spans);
  const trace = assembleTrace(spans.map((span, index) => ({ ...normalizeTestSpan(span), content: digests[index] })));
  return runAttribution(trace).at(-1).verdict;
}

describe('a supplier that returned 5 ms before the call', () => {
  const createSupplier = (skewMs: number, options = {}) =>
    createRetrieverSpan({ id: 3, from: 9100 + skewMs, to: 9995 + skewMs, ...options });
  const createCall = (options = {}) => createWriterCall({ parent: 1, to: 15_000, ...options });
  const CLAIM = 'cross_principal_anomaly; retriever 39000 forwarded-count at 3';

  test.each([-1900, 0, 10, 500, 2000])('is claimed from by its count with a skew of %i ms', (skewMs) => {
    const spans = [ownRoot, createSupplier(skewMs, { forwarded: 39_000 }), createCall()];
    expect(formatVerdict(getLastVerdict(spans))).toBe(CLAIM);
  });

  test.each([0, 10, 1900])('is claimed from by its text with a skew of %i ms', async (skewMs) => {
    const supplier = createSupplier(skewMs, { attributes: buildOutputAttributes(COPIES) });
    const call = createCall({ input: 11_000, declared: undefined, attributes: createPromptAttributes(COPIES) });
    expect((await getRecordedVerdict([ownRoot, supplier, call])).holds).toMatchObject([
      { respondent: 'retriever', reason: 'repeated-content', causes: [toSpanId(3)] },
    ]);
  });

  test.each([-3_600_000, 30_000, 3_600_000])("is ordered by the emitter's tool span with a skew of %i ms", (skewMs) => {
    const tool = buildToolSpan({ id: 2, parent: 1, principal: 'writer', from: 9000, to: 9999 });
    const request = buildSpan({ id: 4, parent: 2, principal: 'writer', from: 9050, to: 9998 });
    const spans = [ownRoot, tool, request, createSupplier(skewMs, { parent: 4, forwarded: 39_000 }), createCall()];
    expect(formatVerdict(getLastVerdict(spans))).toBe(CLAIM);
  });

  test('stays a second suspect with a skew of 10 ms', () => {
    const spans = [createPlannerSpan(), createSupplier(10), createCall()];
    expect(formatVerdict(getLastVerdict(spans))).toBe('unattributable; several-suspects');
  });
});

test('a principal that ran after the call is not its supplier, though its clock is behind', () => {
  const tool = buildToolSpan({ id: 11, parent: 1, principal: 'writer', from: 11_000, to: 12_000 });
  const consumer = createRetrieverSpan({ parent: 11, from: 5000, to: 5900, forwarded: 39_000 });
  expect(getLastVerdict([ownRoot, createWriterCall({ parent: 1 }), tool, consumer]).class).toBe('span_anomaly_local');
});

describe.each([undefined, 1500])('ten copies in an unrecorded request, with %s tokens declared', (declared) => {
  const createTool = (principal: string) =>
    buildToolSpan({ id: 3, parent: 2, principal, attributes: buildToolResultAttributes('call', DOCUMENT) });
  const call = createWriterCall({ input: 11_000, declared, attributes: createPromptAttributes(COPIES) });

  test.each([
    ['nothing', [createRetrieverSpan()]],
    ['its tool', [createRetrieverSpan(), createTool('retriever')]],
    ['its input', [createRetrieverSpan({ attributes: createPromptAttributes(DOCUMENT) })]],
  ])('are claimed from the caller that records %s', async (_, upstream) => {
    const { holds } = await getRecordedVerdict([createPlannerSpan(), ...upstream, call]);
    expect(holds).toMatchObject([{ kind: 'claim', respondent: 'retriever', evidence: 'inferred' }]);
    expect(holds[0].excessTokens).toBeGreaterThan(8000);
  });

  test('are the emitter’s if it ran the tool itself', async () => {
    const spans = [createPlannerSpan(), createRetrieverSpan({ principal: 'writer' }), createTool('search'), call];
    expect((await getRecordedVerdict(spans)).class).toBe('span_anomaly_local');
  });
});

describe('attachments in recorded messages', () => {
  const text = { type: 'text', text: 'What does this show?' };
  const image = { type: 'image', source: { type: 'base64', data: 'AAAA' } };
  const createAttributes = (...content: object[]) => buildInputAttributes({ role: 'user', content });
  const getClass = async (attributes, options = {}) => {
    const call = createWriterCall({ parent: 1, input: 1500, declared: undefined, attributes, ...options });
    return (await getRecordedVerdict([createPlannerSpan(), call])).class;
  };

  test.each([
    ['OpenTelemetry', createAttributes(text, { type: 'blob', modality: 'image', content: 'AAAA' })],
    ['OpenAI', createAttributes(text, { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } })],
    ['Anthropic', createAttributes(text, image)],
    ['Gemini', createAttributes(text, { inline_data: { mime_type: 'image/png', data: 'AAAA' } })],
    ['Bedrock', createAttributes(text, { image: { format: 'png', source: { bytes: 'AAAA' } } })],
    ['audio', createAttributes(text, { type: 'input_audio', input_audio: { data: 'AAAA' } })],
    ['no text', createAttributes(image)],
    ['a screenshot from a tool', createAttributes({ type: 'tool_result', tool_use_id: 'call', content: [image] })],
    [
      'OpenInference',
      {
        'llm.input_messages.0.message.role': 'user',
        'llm.input_messages.0.message.contents.0.message_content.type': 'image',
        'llm.input_messages.0.message.contents.0.message_content.image.image.url': 'data:image/png;base64,AAAA',
      },
    ],
  ])('account for the rest of the input: %s', async (_, attributes) => {
    expect(await getClass(attributes)).toBe('normal');
  });

  test.each([
    ['no attachment', [text], 'gpt-4o', 'unattributable'],
    ['one image', [text, image], 'gpt-4o', 'unattributable'],
    ['five images', Array(5).fill(image), 'gpt-4o', 'normal'],
    ['one image on gpt-4o-mini', [text, image], 'gpt-4o-mini', 'normal'],
    ['a PDF', [text, { type: 'file', mediaType: 'application/pdf', data: 'AAAA' }], 'gpt-4o', 'normal'],
  ])('40,000 tokens with %s', async (_, content, model, expected) => {
    expect(await getClass(createAttributes(...content), { input: 40_000, model })).toBe(expected);
  });
});

test.each([
  ['an ancestor', [createPlannerSpan(), createRetrieverSpan(), createWriterCall({ declared: undefined })], [2]],
  ['an earlier span', [ownRoot, createSiblingSpan(3, 'a'), createWriterCall({ parent: 1, declared: undefined })], [3]],
  [
    'both suspects',
    [createPlannerSpan(), createRetrieverSpan(), createSiblingSpan(3, 'a'), createWriterCall()],
    [2, 3],
  ],
  [
    'a gateway',
    [
      buildChatSpan({ responseId: 'r' }),
      buildChatSpan({ id: 2, parent: 1, from: 1100, to: 1400, principal: 'gateway', responseId: 'r', input: 1400 }),
    ],
    [2],
  ],
])('a quarantine names %s', (_, spans, spanIds) => {
  expect(getLastVerdict(spans).holds).toMatchObject([{ kind: 'quarantine', causes: spanIds.map(toSpanId) }]);
});

describe('a template that no span names', () => {
  const createSpans = (attributes = {}) => [
    createPlannerSpan(),
    buildAgentSpan({ id: 2, parent: 1, principal: 'writer', agent: 'editor', to: 50_000 }),
    buildSpan({ id: 3, parent: 2, principal: 'writer', to: 40_000 }),
    createWriterCall({ parent: 3, declared: undefined, attributes }),
  ];
  const service = { principal: undefined, service: 'writer-agent', maxInputTokens: 1000 };
  const agent = { principal: 'writer', agent: 'editor', maxInputTokens: 2000 };
  const named = { principal: undefined, template: 'draft', maxInputTokens: 3000 };

  test.each([
    ['matches a service', [service], 1000],
    ['matches an agent before its service', [service, agent, named], 2000],
    ["does not match another principal's agent", [{ ...agent, principal: undefined, agent: 'planner' }], undefined],
    ['does not match for another principal', [{ ...service, principal: 'planner' }], undefined],
    ['does not match a name of another kind', [{ ...named, template: 'editor' }], undefined],
  ])('%s', (_, templates, tokens) => {
    expect(getLastVerdict(createSpans(), { templates }).expected?.tokens).toBe(tokens);
  });

  test('yields to one that the call names', () => {
    const spans = createSpans({ 'spanledger.template.hash': 'draft' });
    expect(getLastVerdict(spans, { templates: [service, agent, named] }).expected).toEqual({
      tokens: 3000,
      from: 'template',
    });
  });
});
