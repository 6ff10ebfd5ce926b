import { createDigester } from '../../src/calls/content-digester.js';
import type { ContentDigest, PartDigest } from '../../src/content/types.js';
import type { Span } from '../../src/formats/span.js';
import { buildToolSpan } from './spans.js';

export const KEY = new Uint8Array(32).fill(7);
export const digester = createDigester(KEY);

export async function digestSpan(span: Span): Promise<ContentDigest | undefined> {
  return (await digester.digest([span]))[0];
}

export async function digestToolResult(result: string): Promise<PartDigest> {
  const digest = await digestSpan(buildToolSpan({ attributes: { 'gen_ai.tool.call.result': result } }));
  return digest?.result?.[0] as PartDigest;
}

export const countTextTokens = async (text: string): Promise<number> => (await digestToolResult(text)).tokens;

// Messages in the OpenTelemetry convention.
export const buildTextMessage = (role: string, content: string) => ({ role, parts: [{ type: 'text', content }] });
export const buildToolResultMessage = (id: string, response: unknown) => ({
  role: 'tool',
  parts: [{ type: 'tool_call_response', id, response }],
});
export const buildInputAttributes = (...messages: unknown[]) => ({ 'gen_ai.input.messages': JSON.stringify(messages) });
export const buildOutputAttributes = (text: string) => ({
  'gen_ai.output.messages': JSON.stringify([buildTextMessage('assistant', text)]),
});
export const buildToolResultAttributes = (id: string, result: string) => ({
  'gen_ai.tool.call.id': id,
  'gen_ai.tool.call.result': result,
});
export const buildRetrievalAttributes = (documents: string[]) => ({
  'gen_ai.operation.name': 'retrieval',
  'gen_ai.retrieval.documents': JSON.stringify(documents.map((content, index) => ({ id: `d${index}`, content }))),
});
