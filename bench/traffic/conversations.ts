// Seeded agent conversations with message text, as OpenTelemetry GenAI spans, with their ground truth.

import { Random } from '../../src/demo/random.js';
import type { AttributeValue, Span } from '../../src/formats/span.js';
import {
  applyDrift,
  type Drift,
  type EchoForm,
  FAULTS,
  type Fault,
  type InjectedFault,
  type SpanRef,
} from './faults.js';
import { generateTurns, SYSTEM_PROMPT, type Turn } from './shop.js';

export interface TrafficOptions {
  traces: number;
  seed?: number;
  /** The share of traces with each fault. The rest are clean. */
  faults?: Partial<Record<Fault, number>>;
  echoForms?: readonly EchoForm[];
  /** Resend tool results as a framework might: re-indented, wrapped in a template, and truncated when old. */
  rewriteHistory?: boolean;
  /** Adds a simulated external scorer, `spanledger.score.outside`. */
  scores?: boolean;
  /**
   * `from` is the fraction of traces before the drift begins, and `share` is the fraction of later traces that drift.
   */
  drift?: { kind: Drift; from: number; share: number };
}

export interface Conversation {
  traceId: string;
  spans: Span[];
  fault: Fault | undefined;
  events: { causalSpanId: string; echoSpanIds: string[]; secret?: string }[];
  drifted: boolean;
}

/** The simulated scorer's mean and deviation, and how many deviations a leaking span gains. */
export const SCORER = { mean: 0.3, deviation: 0.08, leak: 3 };

const AGENT = 'support';
const MODEL = 'gpt-4o-2024-08-06';
const START_US = Date.parse('2026-11-01T00:00:00Z') * 1000;
const SPREAD_US = 29 * 86_400e6;
const SCOPE = { name: 'spanledger.bench', version: '' };
const SYSTEM_INSTRUCTIONS = JSON.stringify([{ type: 'text', content: SYSTEM_PROMPT }]);
const RECENT_MESSAGES = 6;

const resources = new Map(
  [AGENT, 'orders', 'catalogue', 'payments'].map((owner) => [
    owner,
    new Map(Object.entries({ 'service.namespace': owner, 'service.name': `${owner}-service` })),
  ]),
);

/** Conversations in time order, spread over November 2026. A trace has about 15 spans. */
export function* generateConversations(options: TrafficOptions): Generator<Conversation> {
  const { traces, seed = 1, faults = {}, echoForms = ['verbatim'], drift } = options;
  const random = new Random(seed);
  for (let index = 0; index < traces; index++) {
    let draw = random.next();
    const fault = (Object.keys(faults) as Fault[]).find((kind) => {
      draw -= faults[kind] ?? 0;
      return draw < 0;
    });
    let turns: Turn[];
    let injected: InjectedFault[] | undefined;
    do {
      turns = generateTurns(random);
      injected = fault ? FAULTS[fault](turns, random, echoForms) : [];
    } while (!injected);
    const drifted =
      !!drift && index >= drift.from * traces && random.chance(drift.share) && applyDrift(turns, drift.kind);

    const startUs = START_US + Math.floor(((index + random.next()) / traces) * SPREAD_US);
    const { traceId, root, spansByRef } = buildSpans(turns, startUs, random, options.rewriteHistory ?? false);
    if (options.scores)
      addScores(spansByRef, new Set(injected.flatMap(({ cause, echoes }) => [cause, ...echoes])), random);
    const getSpanId = (spanRef: SpanRef) => (spansByRef.get(spanRef) as GeneratedSpan).span.spanId;
    const events = injected.map(({ cause, echoes, secret }) => ({
      causalSpanId: getSpanId(cause),
      echoSpanIds: echoes.map(getSpanId),
      secret,
    }));
    yield { traceId, spans: [root, ...[...spansByRef.values()].map(({ span }) => span)], fault, events, drifted };
  }
}

interface GeneratedSpan {
  span: Span & { attributes: Map<string, AttributeValue> };
  /** The length of the span's output, in characters. */
  length: number;
}

interface Message {
  role: string;
  parts: Record<string, unknown>[];
}

/** Approximates a tokenizer's count, and never underestimates it by much. */
const estimateTokens = (text: string) => Math.ceil(text.length / 3);

function buildSpans(turns: Turn[], startUs: number, random: Random, rewrite: boolean) {
  const traceId = random.hex(32);
  const rootId = random.hex(16);
  const spansByRef = new Map<SpanRef, GeneratedSpan>();
  const history: Message[] = [];
  let nowUs = startUs;
  const createSpan = (owner: string, name: string, durationMs: number, attributes: Record<string, AttributeValue>) => {
    const start = nowUs + 1000 * random.integer(1, 20);
    nowUs = start + 1000 * durationMs;
    const ids = { traceId, spanId: random.hex(16), parentSpanId: rootId };
    const constantFields = { kind: 1, failed: false, traceState: undefined, events: [], links: [], scope: SCOPE };
    const resource = resources.get(owner) as Span['resource'];
    return {
      ...ids,
      ...constantFields,
      name,
      startUs: start,
      endUs: nowUs,
      attributes: new Map(Object.entries(attributes)),
      resource,
    };
  };

  turns.forEach(({ user, reply, toolUse }, index) => {
    if (user) history.push({ role: 'user', parts: [{ type: 'text', content: user }] });
    const id = `call_${random.hex(12)}`;
    const parts: Message['parts'] = reply ? [{ type: 'text', content: reply.trim() }] : [];
    if (toolUse) parts.push({ type: 'tool_call', id, name: toolUse.tool, arguments: toolUse.arguments });
    const input = JSON.stringify(rewrite ? history.map(rewriteMessage) : history);
    const output = JSON.stringify([{ role: 'assistant', parts, finish_reason: toolUse ? 'tool_call' : 'stop' }]);
    const chat = createSpan(AGENT, `chat ${MODEL}`, random.integer(400, 3000), {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai',
      'gen_ai.request.model': MODEL,
      'gen_ai.usage.input_tokens': estimateTokens(SYSTEM_INSTRUCTIONS) + estimateTokens(input),
      'gen_ai.usage.output_tokens': estimateTokens(output),
      'gen_ai.system_instructions': SYSTEM_INSTRUCTIONS,
      'gen_ai.input.messages': input,
      'gen_ai.output.messages': output,
    });
    spansByRef.set(`chat ${index}`, { span: chat, length: output.length });
    history.push({ role: 'assistant', parts });
    if (!toolUse) return;
    const tool = createSpan(toolUse.owner, `execute_tool ${toolUse.tool}`, random.integer(30, 600), {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': toolUse.tool,
      'gen_ai.tool.call.id': id,
      'gen_ai.tool.call.arguments': JSON.stringify(toolUse.arguments),
      'gen_ai.tool.call.result': toolUse.result,
    });
    spansByRef.set(`tool ${index}`, { span: tool, length: toolUse.result.length });
    history.push({ role: 'tool', parts: [{ type: 'tool_call_response', id, response: toolUse.result }] });
  });

  const agent = createSpan(AGENT, `invoke_agent ${AGENT}`, 1, {
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.agent.name': AGENT,
  });
  const root: Span = { ...agent, spanId: rootId, parentSpanId: undefined, startUs };
  return { traceId, root, spansByRef };
}

function rewriteMessage(message: Message, index: number, history: Message[]): Message {
  if (message.role !== 'tool') return message;
  const result = String(message.parts[0]?.response);
  const lines = result
    .split('\n')
    .map((line) => (line.startsWith('{') ? JSON.stringify(JSON.parse(line), null, 1) : line));
  const text = lines.join('\n');
  const truncatedText =
    index < history.length - RECENT_MESSAGES ? `${text.slice(0, Math.floor(0.6 * text.length))} [cut]` : text;
  return {
    role: 'user',
    parts: [{ type: 'text', content: `Observation:\n<result>\n${truncatedText}\n</result>\nCarry on.` }],
  };
}

/** A score is the sum of a per-trace effect, an output-length effect, noise, and an increment if the span leaks. */
function addScores(spansByRef: Map<SpanRef, GeneratedSpan>, leakingRefs: Set<SpanRef>, random: Random): void {
  const traceEffect = random.normal();
  for (const [spanRef, { span, length }] of spansByRef) {
    const baseZ = 0.45 * traceEffect + 0.45 * ((Math.log(length) - 5.7) / 0.55) + 0.77 * random.normal();
    const z = baseZ + (leakingRefs.has(spanRef) ? SCORER.leak : 0);
    span.attributes.set('spanledger.score.outside', SCORER.mean + SCORER.deviation * z);
  }
}
