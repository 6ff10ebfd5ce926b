import { Random } from '../../src/demo/random.js';
import type { AttributeValue, Span } from '../../src/formats/span.js';

export const SPANS_PER_TRACE = 10;
export const CALLS_PER_TRACE = 6;

/**
 * List prices in picodollars per token, duplicated here so that the expected total is independent of the price book.
 */
const MODELS = [
  { provider: 'openai', model: 'gpt-4o-2024-08-06', input: 2_500_000n, cached: 1_250_000n, output: 10_000_000n },
  { provider: 'openai', model: 'gpt-4o-mini-2024-07-18', input: 150_000n, cached: 75_000n, output: 600_000n },
  { provider: 'openai', model: 'gpt-4.1-2025-04-14', input: 2_000_000n, cached: 500_000n, output: 8_000_000n },
  {
    provider: 'anthropic',
    model: 'claude-haiku-4-5-20251001',
    input: 1_000_000n,
    cached: 100_000n,
    output: 5_000_000n,
  },
];

const SCOPE = { name: 'spanledger.bench', version: '' };
const MONTH_US = 29 * 86_400e6;

export interface FleetOptions {
  traces: number;
  seed: number;
  /** The traces are spread evenly from `startUs` over `spreadUs`: by default, November 2026. */
  startUs?: number;
  spreadUs?: number;
  /** The fraction of traces in which the supplier inflates a prompt. */
  inflatedFraction?: number;
  /** Names a trace's three principals. By default there are 40 in all. */
  principals?: (index: number) => [caller: string, supplier: string, writer: string];
}

const resources = new Map<string, Span['resource']>();

function getResource(principal: string): Span['resource'] {
  const cached = resources.get(principal);
  if (cached) return cached;
  const attributes = { 'service.namespace': principal, 'service.name': `${principal}-agent` };
  resources.set(principal, new Map(Object.entries(attributes)));
  return getResource(principal);
}

/** Traces without message text: a caller, a supplier and a writer make six model calls in ten spans. */
export function* generateFleet(options: FleetOptions): Generator<{ spans: Span[]; cost: bigint }> {
  const { traces, startUs = Date.parse('2026-11-01') * 1000, spreadUs = MONTH_US, inflatedFraction = 0.005 } = options;
  const random = new Random(options.seed);
  const pickPrincipals = (): [string, string, string] => {
    const team = random.integer(0, 19);
    return [`product-${team}`, `knowledge-${team % 10}`, `drafting-${(team + random.integer(0, 1)) % 10}`];
  };

  for (let index = 0; index < traces; index++) {
    const [caller, supplier, writer] = (options.principals ?? pickPrincipals)(index);
    const traceId = random.hex(32);
    const baseUs = startUs + Math.floor((index / traces) * spreadUs);
    const excess = random.chance(inflatedFraction) ? random.integer(25_000, 70_000) : 0;
    const spans: Span[] = [];
    let cost = 0n;

    const addSpan = (
      principal: string,
      parentSpanId: string | undefined,
      [fromMs, toMs]: [number, number],
      nameSuffix: string,
      attributes: Record<string, AttributeValue>,
    ): string => {
      const spanId = random.hex(16);
      spans.push({
        traceId,
        spanId,
        parentSpanId,
        name: `${attributes['gen_ai.operation.name']} ${nameSuffix}`,
        kind: 1,
        startUs: baseUs + fromMs * 1000,
        endUs: baseUs + toMs * 1000,
        failed: false,
        traceState: undefined,
        attributes: new Map(Object.entries(attributes)),
        events: [],
        links: [],
        resource: getResource(principal),
        scope: SCOPE,
      });
      return spanId;
    };
    const addAgentSpan = (
      principal: string,
      parent: string | undefined,
      time: [number, number],
      extraAttributes = {},
    ) =>
      addSpan(principal, parent, time, principal, {
        'gen_ai.operation.name': 'invoke_agent',
        'gen_ai.agent.name': principal,
        ...extraAttributes,
      });
    const addChatSpan = (principal: string, parent: string, fromMs: number, excessTokens = 0) => {
      const { provider, model, ...price } = random.pick(MODELS);
      const declared = random.integer(1400, 6000);
      const input = declared + random.integer(-120, 120) + excessTokens;
      const cached = random.chance(0.35) ? 1152 : 0;
      const output = random.integer(40, 800);
      cost += BigInt(input - cached) * price.input + BigInt(cached) * price.cached + BigInt(output) * price.output;
      addSpan(principal, parent, [fromMs, fromMs + random.integer(400, 950)], model, {
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': provider,
        'gen_ai.agent.name': principal,
        'gen_ai.conversation.id': traceId.slice(16),
        'gen_ai.request.model': model,
        'gen_ai.request.max_tokens': 2048,
        'gen_ai.request.temperature': 0.7,
        'gen_ai.request.top_p': 0.9,
        'gen_ai.response.id': `chatcmpl-${random.hex(24)}`,
        'gen_ai.response.model': model,
        'gen_ai.response.finish_reasons': ['stop'],
        'gen_ai.usage.input_tokens': input,
        'gen_ai.usage.cache_read.input_tokens': cached,
        'gen_ai.usage.output_tokens': output,
        'server.port': 443,
        'spanledger.context.declared_tokens': declared,
        'spanledger.score.novelty': Math.round(300 + 80 * random.normal()) / 1000,
      });
    };

    const root = addAgentSpan(caller, undefined, [0, 9000]);
    addChatSpan(caller, root, 50);
    const lookup = addAgentSpan(supplier, root, [1200, 7500], { 'spanledger.context.forwarded_tokens': 900 + excess });
    addChatSpan(supplier, lookup, 1300);
    addSpan(supplier, lookup, [2400, 2700], 'lookup', {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': 'lookup',
    });
    addChatSpan(supplier, lookup, 2800);
    const draft = addAgentSpan(writer, lookup, [4000, 7400]);
    addChatSpan(writer, draft, 4100, excess);
    addChatSpan(writer, draft, 5400);
    addChatSpan(caller, root, 7700);
    yield { spans, cost };
  }
}

const toSingleCallTraces = (spans: Span[], random: Random): Span[] =>
  spans
    .filter(({ attributes }) => attributes.has('gen_ai.response.id'))
    .map((call) => ({
      ...call,
      traceId: random.hex(32),
      spanId: random.hex(16),
      parentSpanId: undefined,
      attributes: new Map([...call.attributes].filter(([key]) => !key.startsWith('spanledger.'))),
    }));

/** Only the model calls, one per trace, as non-agent programs emit them. */
export function* generateSingleCallTraces(options: FleetOptions): ReturnType<typeof generateFleet> {
  const random = new Random(options.seed + 1);
  for (const { spans, cost } of generateFleet(options)) yield { spans: toSingleCallTraces(spans, random), cost };
}

/** Fleet traffic behind a gateway that reports every call again in a separate trace. */
export function* generateRelayedTraces(options: FleetOptions): ReturnType<typeof generateFleet> {
  const random = new Random(options.seed + 1);
  const resource = getResource('gateway');
  for (const { spans, cost } of generateFleet(options)) {
    const gatewaySpans = toSingleCallTraces(spans, random).map((call) => ({
      ...call,
      resource,
      endUs: call.endUs - 5000,
    }));
    yield { spans: [...spans, ...gatewaySpans], cost };
  }
}
