import { getSeries, KEY_SEPARATOR, maskIdentifiers } from '../../baselines/sites/series.js';
import { isPricedFromGateway } from '../../calls/gateway-pricing.js';
import type { Call, NormalizedSpan, Trace } from '../../calls/types.js';
import { findFirstIndex } from '../../common/binary-search.js';
import { findNearestAncestors, listParentsFirst } from '../../common/span-tree.js';
import { canExpose, getPrimarySpanIndex } from '../exposure.js';

/** A tool, a retrieval or another principal's work, whose result may enter a later call. */
export interface Step {
  /** For the emitter's tool that only wraps another principal's span, that span. */
  span: NormalizedSpan;
  /** The span whose name and clock are used: the wrapping tool, if there is one. */
  outerSpan: NormalizedSpan;
}

/** Where a call with usage is in its trace. */
export interface CallPosition {
  /** The call's index in the trace's calls. */
  index: number;
  call: Call;
  /** The call site, as the part of a series key that follows the measure. */
  siteKey: string;
  /** The call site and the conversation, if the call has a conversation id. */
  turnKey: string | undefined;
  /** The outermost span of the invocation that made the call, or -1. */
  scope: number;
  /** The last call of the same site and invocation (or conversation) that ended before this one started. */
  previous: CallPosition | undefined;
}

/** These keep the work per call constant in a trace with thousands of concurrent calls or steps. */
const MAX_CONCURRENT_CALLS = 64;
const MAX_STEPS_PER_CALL = 32;
const MAX_STEP_SKEW_US = 1_000_000;

/** Midpoints order spans correctly under a clock skew of up to half their durations. */
const getMidpointUs = ({ startUs, endUs }: NormalizedSpan): number => startUs + (endUs - startUs) / 2;

const isToolSpan = ({ role }: NormalizedSpan): boolean => role === 'tool' || role === 'retrieval';

const encloses = (outer: NormalizedSpan, inner: NormalizedSpan): boolean =>
  outer.startUs <= inner.startUs && outer.endUs >= inner.endUs;

/** Returns the number of `steps`, which are in time order, at or before `timeUs`. */
const countStepsUntil = (steps: readonly Step[], timeUs: number): number =>
  findFirstIndex(steps, (step) => getMidpointUs(step.outerSpan) > timeUs);

/**
 * The call sites of a trace, and what ran between their calls. An invocation is a connected set of one principal's
 * spans. Infrastructure spans, which expose nothing, are skipped.
 */
export class CallStructure {
  /** In order of start. */
  readonly positions: CallPosition[] = [];
  readonly #spans: readonly NormalizedSpan[];
  readonly #emitters: ReadonlySet<string>;
  readonly #parents: number[];
  /** For each span, the outermost span of its invocation. */
  readonly #entries: number[];
  #stepsByScope: Map<number, Step[]> | undefined;

  constructor(trace: Trace, calls: readonly Call[]) {
    const { spans } = trace;
    this.#spans = spans;
    this.#emitters = new Set(calls.map((call) => call.span.principal));
    this.#parents = findNearestAncestors(trace.parents, (parent) => this.#isRelevant(parent));
    this.#entries = spans.map((_, index) => index);
    const agents = spans.map(() => -1);
    const conversations = spans.map((span) => span.conversation);
    for (const index of listParentsFirst(this.#parents)) {
      const parent = this.#getOwnParent(index);
      if (parent < 0) continue;
      this.#entries[index] = this.#entries[parent] as number;
      agents[index] = spans[parent]?.role === 'agent' ? parent : (agents[parent] as number);
      conversations[index] ??= conversations[parent];
    }

    for (const [index, call] of calls.entries()) {
      if (!call.usage || isPricedFromGateway(call)) continue;
      const spanIndex = getPrimarySpanIndex(call);
      const siteKey = this.#createSiteKey(call, spans[agents[spanIndex] ?? -1]);
      const conversation = conversations[spanIndex];
      const turnKey = conversation && getSeries(`input${siteKey}`).id + conversation;
      this.positions.push({ index, call, siteKey, turnKey, scope: this.#getScope(spanIndex), previous: undefined });
    }
    if (this.positions.length > 1) this.#linkCalls();
  }

  /** Lists the steps of the call's invocation since the previous call, or since its start for a first call. */
  listSteps({ call, scope, previous }: CallPosition): Step[] {
    const steps = this.#getStepsByScope().get(scope);
    if (!steps) return [];
    const end = countStepsUntil(steps, getMidpointUs(call.span));
    const start = previous ? countStepsUntil(steps, getMidpointUs(previous.call.span)) : 0;
    return steps.slice(Math.max(start, end - MAX_STEPS_PER_CALL), end).filter(({ span, outerSpan }) => {
      if (span.principal !== call.span.principal) return true;
      return (
        isToolSpan(span) && !encloses(outerSpan, call.span) && !(previous && encloses(outerSpan, previous.call.span))
      );
    });
  }

  /** Lists other principals' steps that are between the call and the previous one if their clock is skewed. */
  listSkewedSteps({ call, scope, previous }: CallPosition): Step[] {
    const steps = this.#getStepsByScope().get(scope);
    if (!steps || !previous) return [];
    const start = countStepsUntil(steps, previous.call.span.endUs - MAX_STEP_SKEW_US);
    const end = countStepsUntil(steps, call.span.startUs + MAX_STEP_SKEW_US);
    return steps
      .slice(start, Math.min(end, start + MAX_STEPS_PER_CALL))
      .filter(({ outerSpan }) => outerSpan.principal !== call.span.principal);
  }

  /** Whether some call may have several suspects, which the calls of a plain chain of principals cannot. */
  hasBranches(): boolean {
    for (const [scope, steps] of this.#getStepsByScope()) {
      const principals = new Set(steps.map(({ span }) => span.principal));
      if (scope >= 0) principals.delete((this.#spans[scope] as NormalizedSpan).principal);
      if (principals.size > 1) return true;
    }
    return this.positions.some(
      (position) =>
        !position.previous &&
        this.listSteps(position).some(({ span }) => span.principal !== position.call.span.principal),
    );
  }

  #isRelevant(index: number): boolean {
    const span = this.#spans[index] as NormalizedSpan;
    return canExpose(span) || this.#emitters.has(span.principal);
  }

  /** Returns the parent if it has the same principal, and otherwise -1. */
  #getOwnParent(index: number): number {
    const parent = this.#parents[index] as number;
    return parent >= 0 && this.#spans[parent]?.principal === this.#spans[index]?.principal ? parent : -1;
  }

  #getScope(index: number): number {
    const parent = this.#parents[index] as number;
    return parent < 0 ? -1 : (this.#entries[parent] as number);
  }

  #createSiteKey(call: Call, agent: NormalizedSpan | undefined): string {
    const spanIndex = getPrimarySpanIndex(call);
    let parentIndex = this.#getOwnParent(spanIndex);
    while (parentIndex >= 0 && this.#spans[parentIndex]?.role === 'model')
      parentIndex = this.#getOwnParent(parentIndex);
    const parent = this.#spans[parentIndex];
    const agentName = agent ? maskIdentifiers(agent.entityName ?? agent.name) : '';
    const parentName = parent && parent !== agent ? maskIdentifiers(parent.name) : '';
    const name = agentName && parentName ? `${agentName} > ${parentName}` : agentName || parentName;
    const caller = this.#spans[this.#parents[this.#entries[spanIndex] as number] as number]?.principal ?? '';
    const model = call.requestModel ?? call.responseModel ?? '';
    const { principal, service } = call.span;
    return ['', principal, maskIdentifiers(service), name, caller, model, call.context?.template ?? ''].join(
      KEY_SEPARATOR,
    );
  }

  #linkCalls(): void {
    this.positions.sort((a, b) => getPrimarySpanIndex(a.call) - getPrimarySpanIndex(b.call));
    const sequences = new Map<string, CallPosition[]>();
    for (const position of this.positions) {
      const sequence = sequences.getOrInsert(position.turnKey ?? position.scope + position.siteKey, []);
      const { startUs } = position.call.span;
      for (let back = 1; back <= Math.min(sequence.length, MAX_CONCURRENT_CALLS) && !position.previous; back++) {
        const candidate = sequence.at(-back) as CallPosition;
        if (candidate.call.span.endUs <= startUs) position.previous = candidate;
      }
      sequence.push(position);
    }
  }

  #getStepsByScope(): Map<number, Step[]> {
    if (this.#stepsByScope) return this.#stepsByScope;
    const spans = this.#spans;
    const outermostTools = spans.map(() => -1);
    const wrappers = new Set<NormalizedSpan>();
    const candidates: [scope: number, step: Step][] = [];
    for (const index of listParentsFirst(this.#parents)) {
      const span = spans[index] as NormalizedSpan;
      const parent = this.#parents[index] as number;
      const isEntry = this.#entries[index] === index;
      const enclosingTool = spans[outermostTools[parent] ?? -1];
      // An entry span is a step of its caller, so the tools inside it are steps of its own invocation.
      if (!isEntry)
        outermostTools[index] = enclosingTool ? (outermostTools[parent] as number) : isToolSpan(span) ? index : -1;
      // A foreign span below a model span is a gateway that relays the call.
      const isStep = isEntry
        ? this.#isRelevant(index) && spans[parent]?.role !== 'model'
        : outermostTools[index] === index;
      if (!isStep) continue;
      if (isEntry && enclosingTool) wrappers.add(enclosingTool);
      candidates.push([this.#getScope(index), { span, outerSpan: (isEntry && enclosingTool) || span }]);
    }
    candidates.sort(([, a], [, b]) => getMidpointUs(a.outerSpan) - getMidpointUs(b.outerSpan));
    this.#stepsByScope = new Map();
    for (const [scope, step] of candidates)
      if (!wrappers.has(step.span)) this.#stepsByScope.getOrInsert(scope, []).push(step);
    return this.#stepsByScope;
  }
}
