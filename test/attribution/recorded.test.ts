// An inflated prompt with recorded and digested text, for each combination of upstream and emitter instrumentation.
import { expect, test } from 'vitest';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { createDigester } from '../../src/calls/content-digester.js';
import { createPlannerSpan, createRetrieverSpan, createWriterCall, runAttribution } from '../support/attribution.js';
import { normalizeTestSpan } from '../support/spans.js';

const createMessagesJson = (role: string, texts: string[]) =>
  JSON.stringify(texts.map((content) => ({ role, parts: [{ type: 'text', content }] })));

const generateSentences = (noun: string, count: number) =>
  Array.from({ length: count }, (_, i) => `The ${noun} numbered ${i} was last checked on day ${i * 7}.`).join(' ');

const COPIES = Array(13).fill(generateSentences('parcel', 60));

const COPY_TOKENS = 780;

// Messages alone show the 12 extra copies. A declaration adds the remaining excess, up to the retriever's contribution.
test.each([
  ['nothing', undefined, 'inferred', 12 * COPY_TOKENS],
  ['nothing', 1500, 'inferred', 12_000 - 1500],
  ['a count', undefined, 'witnessed', 12 * COPY_TOKENS],
  ['a count', 1500, 'witnessed', 12_000 - 1500],
  ['its text', undefined, 'witnessed', 12 * COPY_TOKENS],
  ['its text', 1500, 'witnessed', 13 * COPY_TOKENS],
])('the retriever records %s, the writer declares %s: %s', async (records, declared, evidence, excessTokens) => {
  const spans = [
    createPlannerSpan(),
    createRetrieverSpan({
      to: 5000,
      forwarded: records === 'a count' ? 11_500 : undefined,
      attributes: {
        'gen_ai.output.messages': records === 'its text' ? createMessagesJson('assistant', COPIES) : undefined,
      },
    }),
    createWriterCall({
      input: 12_000,
      declared,
      attributes: { 'gen_ai.input.messages': createMessagesJson('user', [generateSentences('rule', 30), ...COPIES]) },
    }),
  ];
  const digests = await createDigester(new Uint8Array(32)).digest(spans);
  const trace = assembleTrace(spans.map((span, index) => ({ ...normalizeTestSpan(span), content: digests[index] })));

  const { holds } = runAttribution(trace)[0].verdict;
  expect(holds).toMatchObject([{ kind: 'claim', respondent: 'retriever', evidence, excessTokens }]);
});
