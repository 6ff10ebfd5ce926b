import { expect } from 'vitest';
import { traceProvenance } from '../../src/attribution/provenance/index.js';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { findCalls } from '../../src/calls/find-calls.js';
import type { Span } from '../../src/formats/span.js';
import {
  buildInputAttributes,
  buildTextMessage,
  buildToolResultAttributes,
  countTextTokens,
  digester,
} from '../support/content.js';
import { buildAgentSpan, buildChatSpan, buildToolSpan, normalizeTestSpan } from '../support/spans.js';
import { generateArray, generateProse, generateRecordsJson } from '../support/texts.js';

/** Each call's provenance, with suppliers by the number of their span. */
export async function getProvenances(spans: Span[], contentDigester = digester) {
  const digests = await contentDigester.digest(spans);
  const trace = assembleTrace(
    spans.map((rawSpan, index) => ({ ...normalizeTestSpan(rawSpan), content: digests[index] })),
  );
  return traceProvenance(trace, findCalls(trace)).map((provenance) => {
    if (!provenance) throw new Error('a call has no provenance');
    const inherited = provenance.inherited.map(({ spanIndex, ...counts }) => ({
      from: Number.parseInt(trace.spans[spanIndex]?.spanId ?? '', 16),
      ...counts,
    }));
    return { ...provenance, inherited };
  });
}

export const getLastProvenance = async (spans: Span[]) =>
  (await getProvenances(spans)).at(-1) as Awaited<ReturnType<typeof getProvenances>>[number];
export const createRootSpan = (principal = 'writer', attributes = {}) =>
  buildAgentSpan({ id: 1, principal, to: 9e6, attributes });
export const createSearchSpan = (id: number, result: string, callId = `call${id}`) =>
  buildToolSpan({ id, parent: 1, principal: 'search', attributes: buildToolResultAttributes(callId, result) });
export const createCallSpan = (id: number, messages: unknown[], options = {}) =>
  buildChatSpan({
    id,
    parent: 1,
    principal: 'writer',
    input: 5e6,
    output: id,
    attributes: buildInputAttributes(...messages),
    ...options,
  });
export const repeatText = (text: string, copies: number) => generateArray(copies, () => text).join('\n');
export const expectNear = (tokens: number, tolerance = 0.05) =>
  expect.toSatisfy((value: number) => Math.abs(value - tokens) <= tolerance * tokens, `about ${tokens}`);

export const RESULT = generateRecordsJson(1, 5);
export const RESULT_TOKENS = await countTextTokens(RESULT);
export const QUESTION = buildTextMessage('user', generateProse(2, 40));
