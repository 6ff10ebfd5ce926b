import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { normalizeSpan } from '../../src/calls/normalize.js';
import type { NormalizedSpan, Trace } from '../../src/calls/types.js';
import type { AttributeValue, Span } from '../../src/formats/span.js';
import type { PrincipalSettings } from '../../src/settings/settings-schema.js';

type AttributeValues = Record<string, AttributeValue | undefined>;

export const NO_SETTINGS: PrincipalSettings = { services: {}, evaluations: [] };
export const START_US = Date.parse('2026-11-03T12:00:00Z') * 1000;

export const toSpanId = (id: number): string => id.toString(16).padStart(16, '0');
export const toTraceId = (id: number): string => id.toString(16).padStart(32, '0');

export const toAttributes = (values: AttributeValues): Map<string, AttributeValue> =>
  new Map(Object.entries(values).filter((entry): entry is [string, AttributeValue] => entry[1] !== undefined));

export interface SpanOptions extends Partial<Pick<Span, 'name' | 'failed' | 'events' | 'links' | 'traceState'>> {
  id?: number;
  parent?: number;
  trace?: number;
  principal?: string;
  /** Milliseconds after `baseUs`. By default span N starts at N seconds and lasts half a second. */
  from?: number;
  to?: number;
  baseUs?: number;
  scope?: string;
  attributes?: AttributeValues;
  resource?: AttributeValues;
}

export function buildSpan(options: SpanOptions = {}): Span {
  const { id = 1, principal = 'acme', baseUs = START_US, from = id * 1000, to = from + 500 } = options;
  return {
    traceId: toTraceId(options.trace ?? 1),
    spanId: toSpanId(id),
    parentSpanId: options.parent === undefined ? undefined : toSpanId(options.parent),
    name: options.name ?? 'work',
    kind: 1,
    startUs: baseUs + from * 1000,
    endUs: baseUs + to * 1000,
    failed: options.failed ?? false,
    traceState: options.traceState,
    attributes: toAttributes(options.attributes ?? {}),
    events: options.events ?? [],
    links: options.links ?? [],
    resource: toAttributes({
      'service.namespace': principal,
      'service.name': `${principal}-agent`,
      ...options.resource,
    }),
    scope: { name: options.scope ?? 'test', version: '' },
  };
}

export interface ChatOptions extends SpanOptions {
  provider?: string;
  model?: string;
  /** Includes `cacheRead`. Pass null for a span with no such count. */
  input?: number | null;
  output?: number | null;
  cacheRead?: number;
  responseId?: string;
  declared?: number;
}

/** A model call in the OpenTelemetry convention: by default 1,000 tokens in and 100 out of gpt-4o. */
export function buildChatSpan(options: ChatOptions = {}): Span {
  const { provider = 'openai', model = 'gpt-4o-2024-08-06', input = 1000, output = 100 } = options;
  return buildSpan({
    name: `chat ${model}`,
    ...options,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': provider,
      'gen_ai.request.model': model,
      'gen_ai.response.id': options.responseId,
      'gen_ai.usage.input_tokens': input ?? undefined,
      'gen_ai.usage.output_tokens': output ?? undefined,
      'gen_ai.usage.cache_read.input_tokens': options.cacheRead,
      'spanledger.context.declared_tokens': options.declared,
      ...options.attributes,
    },
  });
}

export function buildAgentSpan(options: SpanOptions & { agent?: string; forwarded?: number } = {}): Span {
  const name = options.agent ?? options.principal ?? 'acme';
  return buildSpan({
    name: `invoke_agent ${name}`,
    ...options,
    attributes: {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': name,
      'spanledger.context.forwarded_tokens': options.forwarded,
      ...options.attributes,
    },
  });
}

export function buildToolSpan(options: SpanOptions & { tool?: string } = {}): Span {
  const name = options.tool ?? 'search';
  return buildSpan({
    name: `execute_tool ${name}`,
    ...options,
    attributes: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name, ...options.attributes },
  });
}

/** Normalizes a span as if it came from a file, or under the key of `keyPrincipal`. */
export const normalizeTestSpan = (source: Span, keyPrincipal?: string): NormalizedSpan =>
  normalizeSpan(source, keyPrincipal, NO_SETTINGS);

export const assembleTestTrace = (spans: Span[]): Trace =>
  assembleTrace(spans.map((source) => normalizeTestSpan(source)));
