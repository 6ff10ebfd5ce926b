// Multi-team traffic as default instrumentation emits it: token counts and span structure, with no text and no
// `spanledger.*` attribute. Each trace is labelled with its planted fault.
import { DAY_MS } from '../../src/common/time.js';
import { Random } from '../../src/demo/random.js';
import type { AttributeValue, Span } from '../../src/formats/span.js';

export interface SiteTrace {
  /** The scenario and its variant. */
  label: string;
  traceId: string;
  spans: Span[];
  /** The principal and span that a claim must name. Undefined if the trace must raise none. */
  cause: { principal: string; spanId: string } | undefined;
}

export interface SiteTrafficOptions {
  seed: number;
  fromDay: string;
  dayCount: number;
  /** For each scenario. */
  tracesPerDay: number;
  faultRate: number;
  /** How many times its normal size a faulty result is. */
  faultFactor: number;
  scenarios?: readonly ScenarioName[];
}

const REDEPLOY_INTERVAL_MS = 2.5 * DAY_MS;
const SCOPE = { name: 'call-sites', version: '' };

class TraceBuilder {
  readonly spans: Span[] = [];
  readonly traceId: string;
  /** Appended to each service's version. */
  release = '';
  #parentSpanId: string | undefined;
  readonly #build: number;

  constructor(
    readonly random: Random,
    private nowMs: number,
    /** The position of the trace in the whole range, from 0 to 1. */
    readonly progress: number,
    /** 1 for a healthy trace. */
    readonly factor: number,
    readonly faultFactor: number,
  ) {
    this.traceId = random.hex(32);
    this.#build = Math.floor(nowMs / REDEPLOY_INTERVAL_MS);
  }

  /** Returns a count within 35% of `typical`. */
  sample(typical: number): number {
    return Math.round(typical * 1.35 ** (2 * this.random.next() - 1));
  }

  addSpan(principal: string, name: string, attributes: Record<string, AttributeValue>, addChildren?: () => void): Span {
    const [spanId, parentSpanId] = [this.random.hex(16), this.#parentSpanId];
    const startUs = (this.nowMs + 5) * 1000;
    this.nowMs += 10;
    this.#parentSpanId = spanId;
    if (addChildren) addChildren();
    else this.nowMs += this.random.integer(200, 2000);
    this.#parentSpanId = parentSpanId;
    const resource = {
      'service.namespace': principal,
      'service.name': `${principal}-service`,
      'service.version': `${this.#build}${this.release}`,
    };
    const span: Span = {
      traceId: this.traceId,
      spanId,
      parentSpanId,
      name,
      kind: 1,
      startUs,
      endUs: ++this.nowMs * 1000,
      failed: false,
      traceState: undefined,
      attributes: new Map(Object.entries(attributes)),
      events: [],
      links: [],
      resource: new Map(Object.entries(resource)),
      scope: SCOPE,
    };
    this.spans.push(span);
    return span;
  }

  addAgent(principal: string, addChildren: () => void): Span {
    const attributes = { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': principal };
    return this.addSpan(principal, `invoke_agent ${principal}`, attributes, addChildren);
  }

  addTool(principal: string, name: string, addChildren?: () => void): Span {
    const attributes = { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name };
    return this.addSpan(principal, `execute_tool ${name}`, attributes, addChildren);
  }

  /** Returns the tokens that a call which continues this one sends again. */
  addCall(principal: string, input: number, conversationId?: string): number {
    const output = this.sample(150);
    this.addSpan(principal, 'chat gpt-4o', {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai',
      'gen_ai.request.model': 'gpt-4o',
      'gen_ai.usage.input_tokens': input,
      'gen_ai.usage.output_tokens': output,
      ...(conversationId && { 'gen_ai.conversation.id': conversationId }),
    });
    return input + output;
  }
}

/** Adds a trace's spans. Returns its variant, and the span that a claim must name. */
type Scenario = (trace: TraceBuilder) => [variant: string, cause?: Span];

const labelFault = ({ factor }: TraceBuilder, cause: Span | undefined): ReturnType<Scenario> =>
  factor > 1 ? ['fault', cause] : ['healthy'];

/** The writer's call is under a span whose name has an id. */
function addChain(trace: TraceBuilder, prefix: string, inputTokens: number): Span {
  const writer = `${prefix}-writer`;
  const draft = () =>
    trace.addSpan(writer, `job ${trace.random.hex(12)}`, {}, () => trace.addCall(writer, inputTokens));
  return trace.addAgent(`${prefix}-retriever`, () => trace.addAgent(writer, draft));
}

/** A loop whose history grows and is sometimes compacted. Its tool wraps the supplier's span, whose clock is ahead. */
function addLoop(trace: TraceBuilder, agent: string, supplier: string | undefined): Span | undefined {
  const stepCount = trace.random.integer(1, 6);
  const faultyStep = trace.random.integer(1, stepCount);
  let cause: Span | undefined;
  const addSupplierSpan = (step: number) => {
    const span = trace.addTool(supplier as string, 'lookup');
    span.startUs += 3_000_000;
    span.endUs += 3_000_000;
    if (step === faultyStep) cause = span;
  };
  const addSteps = () => {
    let contextTokens = trace.addCall(agent, trace.sample(3000));
    for (let step = 1; step <= stepCount; step++) {
      trace.addTool(agent, 'lookup', supplier ? () => addSupplierSpan(step) : undefined);
      const isCompacted = step !== faultyStep && trace.random.chance(0.1);
      const resultTokens = trace.sample(800) * (step === faultyStep ? trace.factor : 1);
      contextTokens = trace.addCall(agent, isCompacted ? Math.round(contextTokens / 3) : contextTokens + resultTokens);
    }
  };
  trace.addAgent(`${agent}-caller`, () => trace.addAgent(agent, addSteps));
  return cause;
}

function addFanIn(trace: TraceBuilder): Span | undefined {
  const faultySupplier = trace.random.pick(['news', 'wiki']);
  let cause: Span | undefined;
  trace.addAgent('research', () => {
    let inputTokens = 500;
    for (const supplier of ['news', 'wiki']) {
      const attemptCount = supplier === faultySupplier && trace.factor > 1 ? 2 * trace.factor : 1;
      const span = trace.addAgent(supplier, () => {
        for (let attempt = 0; attempt < attemptCount; attempt++) trace.addTool(supplier, 'search');
      });
      if (supplier === faultySupplier) cause = span;
      inputTokens += attemptCount * trace.sample(1500);
    }
    trace.addAgent('reports', () => trace.addCall('reports', inputTokens));
  });
  return cause;
}

/** One trace per turn. A few conversations are far longer than the rest. */
function createChatScenario(): Scenario {
  let conversation = { id: '', contextTokens: 0, turnsLeft: 0 };
  return (trace) => {
    const { random } = trace;
    if (conversation.turnsLeft-- <= 0) {
      conversation = {
        id: random.hex(16),
        contextTokens: 700,
        turnsLeft: random.chance(0.03) ? 80 : random.integer(0, 3),
      };
    }
    const addTurn = () => {
      conversation.contextTokens = trace.addCall(
        'assistant',
        conversation.contextTokens + trace.sample(200),
        conversation.id,
      );
    };
    trace.addAgent('storefront', () => trace.addAgent('assistant', addTurn));
    return ['healthy'];
  };
}

const createScenarios = () =>
  ({
    'caller inflates a first call': (trace) =>
      labelFault(trace, addChain(trace, 'sales', trace.sample(2500) * trace.factor)),
    'retriever called before a first call': (trace) => {
      let cause: Span | undefined;
      trace.addAgent('answers', () => {
        cause = trace.addTool('index', 'retrieve');
        trace.addCall('answers', 400 + trace.sample(2000) * trace.factor);
      });
      return labelFault(trace, cause);
    },
    'tool result in a loop': (trace) => labelFault(trace, addLoop(trace, 'resolver', 'crm')),
    'retry loop in one of two suppliers': (trace) => labelFault(trace, addFanIn(trace)),
    'persistent regression across redeploys': (trace) => {
      const hasRegressed = trace.progress > 0.6;
      const cause = addChain(trace, 'billing', trace.sample(2500) * (hasRegressed ? trace.faultFactor : 1));
      return hasRegressed ? ['fault', cause] : ['healthy'];
    },
    "emitter's own tool": (trace) => labelFault(trace, addLoop(trace, 'notes', undefined)),
    "emitter's own release": (trace) => {
      const isReleased = trace.progress > 0.6;
      trace.release = isReleased ? '-next' : '';
      addChain(trace, 'marketing', trace.sample(2500) * (isReleased ? trace.faultFactor : 1));
      return [isReleased ? 'fault' : 'healthy'];
    },
    'long chat': createChatScenario(),
    'heavy-tailed documents': (trace) => {
      addChain(trace, 'legal', 600 + Math.min(120_000, Math.round(3000 * Math.exp(1.1 * trace.random.normal()))));
      return ['healthy'];
    },
  }) satisfies Record<string, Scenario>;

export type ScenarioName = keyof ReturnType<typeof createScenarios>;
export const SCENARIO_NAMES = Object.keys(createScenarios()) as ScenarioName[];

/** Yields the traces in time order. The first day has no sporadic fault. */
export function* generateSiteTraffic(options: SiteTrafficOptions): Generator<SiteTrace> {
  const { seed, fromDay, dayCount, tracesPerDay, faultRate, faultFactor, scenarios: names = SCENARIO_NAMES } = options;
  const random = new Random(seed);
  const scenarios: Record<ScenarioName, Scenario> = createScenarios();
  const slotCount = dayCount * tracesPerDay;
  for (let slot = 0; slot < slotCount; slot++) {
    for (const name of names) {
      const startMs = Date.parse(fromDay) + Math.floor(((slot + random.next() / 2) * DAY_MS) / tracesPerDay);
      const factor = slot >= tracesPerDay && random.chance(faultRate) ? faultFactor : 1;
      const trace = new TraceBuilder(random, startMs, slot / slotCount, factor, faultFactor);
      const [variant, span] = scenarios[name](trace);
      const cause = span && { principal: String(span.resource.get('service.namespace')), spanId: span.spanId };
      yield { label: `${name}: ${variant}`, traceId: trace.traceId, spans: trace.spans, cause };
    }
  }
}
