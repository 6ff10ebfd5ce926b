import { digestTrace } from '../../bench/evaluation/pipeline.js';
import type { Trace } from '../../src/calls/types.js';
import { BASE62, Random } from '../../src/demo/random.js';
import type { Span } from '../../src/formats/span.js';
import type { Finding } from '../../src/gate/types.js';
import { assembleTestTrace, buildChatSpan, buildSpan, buildToolSpan, type SpanOptions, START_US } from './spans.js';

export const MINUTE_US = 60e6;

/** Generates a value in the format of a GitHub token at run time, so that secret scanners find none in the source. */
export const generateGithubToken = (seed: number): string => `ghp_${new Random(seed).characters(36, BASE62)}`;
export const generateRandomValue = (seed: number, length = 32): string => new Random(seed).characters(length, BASE62);

export interface SpanSpec extends SpanOptions {
  score?: number;
  ancestor?: string;
  /** Makes it a tool call. */
  tool?: string;
  args?: unknown;
  result?: string;
  /** Makes it a retrieval. */
  documents?: string[];
  system?: string;
  /** Messages as `[role, text]`. */
  inputMessages?: [string, string][];
  says?: string;
}

const createMessage = (role: string, content: string) => ({ role, parts: [{ type: 'text', content }] });
const toJson = (value: unknown) => (value === undefined ? undefined : JSON.stringify(value));

function createSpanFromSpec(spec: SpanSpec): Span {
  const attributes = {
    'spanledger.score.outside': spec.score,
    'spanledger.ancestor.id': spec.ancestor,
    'gen_ai.tool.call.arguments': toJson(spec.args),
    'gen_ai.tool.call.result': spec.result,
    'gen_ai.retrieval.documents': toJson(spec.documents?.map((content, id) => ({ id: String(id), content }))),
    'gen_ai.system_instructions': toJson(spec.system && [{ type: 'text', content: spec.system }]),
    'gen_ai.input.messages': toJson(spec.inputMessages?.map(([role, text]) => createMessage(role, text))),
    'gen_ai.output.messages': toJson(spec.says && [createMessage('assistant', spec.says)]),
    ...spec.attributes,
  };
  if (spec.documents)
    return buildSpan({ ...spec, attributes: { 'gen_ai.operation.name': 'retrieval', ...attributes } });
  return (spec.tool ? buildToolSpan : buildChatSpan)({ ...spec, attributes });
}

/** The trace starts `trace` minutes after `START_US`. Its spans are numbered from 1. */
const createSpansFromSpecs = (specs: SpanSpec[], trace: number) =>
  specs.map((spec, i) => createSpanFromSpec({ id: i + 1, trace, baseUs: START_US + trace * MINUTE_US, ...spec }));

export const createScoredTrace = (specs: SpanSpec[], trace = 5000): Trace =>
  assembleTestTrace(createSpansFromSpecs(specs, trace));

export const createTextTrace = (specs: SpanSpec[], trace = 5000): Promise<Trace> =>
  digestTrace(createSpansFromSpecs(specs, trace));

/** Traces of five spans with scores near 0.3, correlated within a trace by `rho`. */
export function generateNormalTraces(count: number, rho: number, spec: SpanSpec = {}, firstTraceNumber = 1): Trace[] {
  const random = new Random(firstTraceNumber);
  return Array.from({ length: count }, (_, i) => {
    const shared = Math.sqrt(rho) * random.normal();
    const score = () => 0.3 + 0.08 * (shared + Math.sqrt(1 - rho) * random.normal());
    return createScoredTrace(
      Array.from({ length: 5 }, () => ({ ...spec, score: score() })),
      firstTraceNumber + i,
    );
  });
}

export const parseSpanNumber = (id: string): number => Number.parseInt(id, 16);

/** Each event as its spans' numbers, the causal one first. */
export const getEventSpanNumbers = (finding: Finding | undefined): number[][] | undefined =>
  finding?.events.map(({ spanIds }) => spanIds.map(parseSpanNumber));
