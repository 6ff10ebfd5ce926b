import type { Random } from '../../src/demo/random.js';
import type { AttributeValue, Span } from '../../src/formats/span.js';

export const TEAMS = ['ads', 'billing', 'chat'];
export const MODELS = ['sim-small', 'sim-large'];
export const TEMPLATES = ['brief', 'review'];
export const PERIODS = ['2025-10', '2025-11'];

/** The model's representation of a span. Times are in milliseconds. */
export interface SimulatedSpan {
  trace: number;
  id: number;
  parent?: number;
  principal: string;
  start: number;
  end: number;
  /** Whether the span reports `forwarded_tokens` greater than any call's input. */
  witness?: boolean;
  call?: { response: string; model: string; input: number; output: number; declared?: number; template?: string };
}

/** A trace that begins at the second start time crosses a month boundary. */
const START_TIMES_MS = ['2025-10-15T09:00:00Z', '2025-10-31T23:59:40Z', '2025-11-10T09:00:00Z'].map(Date.parse);

function createCallSpans(random: Random, trace: number, id: number, start: number): SimulatedSpan[] {
  const expectedTokens = random.integer(1000, 3000);
  const input = random.chance(0.6) ? expectedTokens * random.integer(4, 20) + random.integer(0, 999) : expectedTokens;
  const usage = { response: `${trace}-${id}`, model: random.pick(MODELS), input, output: random.integer(1, 900) };
  const expected = random.pick([
    { declared: expectedTokens },
    { declared: expectedTokens },
    { template: random.pick(TEMPLATES) },
    {},
  ]);
  const commonFields = {
    trace,
    id,
    parent: random.integer(1, 2),
    principal: random.pick(TEAMS),
    start,
    end: start + 5000,
  };
  const span = { ...commonFields, call: { ...usage, ...expected } };
  const nestedLibrarySpan = { ...span, id: id + 100, parent: id };
  const gatewaySpan = { ...nestedLibrarySpan, principal: 'gateway', call: usage };
  const updatedCopy = { ...span, call: { ...span.call, output: usage.output + random.integer(1, 900) } };
  return [span, ...random.pick([[], [], [nestedLibrarySpan], [gatewaySpan], [updatedCopy]])];
}

/** One agent calls another, and both have model calls below them. */
export function generateTrace(random: Random, trace: number): SimulatedSpan[] {
  const start = random.pick(START_TIMES_MS);
  const createAgentFields = () => ({ trace, principal: random.pick(TEAMS), start, end: start + 100_000 });
  const calls = Array.from({ length: random.integer(1, 4) }, (_, index) =>
    createCallSpans(random, trace, index + 3, start + 5000 + index * 10_000),
  );
  return [
    { ...createAgentFields(), id: 1 },
    { ...createAgentFields(), id: 2, parent: 1, witness: random.chance(0.5) },
    ...calls.flat(),
  ];
}

export const formatTraceId = (trace: number): string => trace.toString(16).padStart(32, '0');
const formatSpanId = (id: number): string => id.toString(16).padStart(16, '0');

export function toSpan({ trace, id, parent, principal, start, end, witness, call }: SimulatedSpan): Span {
  const attributes: Record<string, AttributeValue | undefined> = {
    'gen_ai.operation.name': call ? 'chat' : 'invoke_agent',
    'gen_ai.provider.name': call && 'openai',
    'gen_ai.request.model': call?.model,
    'gen_ai.response.id': call?.response,
    'gen_ai.usage.input_tokens': call?.input,
    'gen_ai.usage.output_tokens': call?.output,
    'spanledger.context.declared_tokens': call?.declared,
    'spanledger.template.hash': call?.template,
    'spanledger.context.forwarded_tokens': witness ? 10_000_000 : undefined,
  };
  return {
    traceId: formatTraceId(trace),
    spanId: formatSpanId(id),
    parentSpanId: parent === undefined ? undefined : formatSpanId(parent),
    name: call ? 'chat' : 'invoke_agent',
    kind: 1,
    startUs: start * 1000,
    endUs: end * 1000,
    failed: false,
    traceState: undefined,
    attributes: new Map(Object.entries(attributes).flatMap(([key, value]) => (value ? [[key, value] as const] : []))),
    events: [],
    links: [],
    resource: new Map([
      ['service.namespace', principal],
      ['service.name', `${principal}-agent`],
    ]),
    scope: { name: id > 100 ? 'inner' : 'outer', version: '' },
  };
}
