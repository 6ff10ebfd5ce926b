import type { Observation } from '../../baselines/sites/observation.js';
import {
  getSeries,
  KEY_SEPARATOR,
  maskIdentifiers,
  type Series,
  type SeriesRegistry,
  STEP_NAME_SEPARATOR,
} from '../../baselines/sites/series.js';
import type { Turn } from '../../baselines/sites/turns.js';
import type { Call, NormalizedSpan, Trace } from '../../calls/types.js';
import { getObservedInput, type Usage } from '../../calls/usage.js';
import { getStartOfDayUs } from '../../common/time.js';
import { canExpose } from '../exposure.js';
import { type CallPosition, CallStructure, type Step } from './call-structure.js';

/** A measure of one principal's work in a trace, which singles it out among several suspects. */
export interface Activity extends Observation {
  principal: string;
}

/** The emitter and two suspects. */
const MIN_PRINCIPALS_FOR_ACTIVITY = 3;
const PREVIOUS_TURN_STEP = `${KEY_SEPARATOR}${STEP_NAME_SEPARATOR}the previous turn`;

export const getInputTokens = ({ call }: CallPosition): number => getObservedInput(call.usage as Usage);

/** The tokens that a call which continues this one is expected to send again. */
function getContextTokens(position: CallPosition): number {
  const { output, audioOutput, imageOutput } = position.call.usage as Usage;
  return getInputTokens(position) + output + audioOutput + imageOutput;
}

/** Returns the part of a series key that lists the distinct steps. */
function createStepsKey(steps: readonly Step[]): string {
  const keys = steps.map(
    ({ span, outerSpan }) =>
      KEY_SEPARATOR + span.principal + STEP_NAME_SEPARATOR + maskIdentifiers(outerSpan.entityName ?? outerSpan.name),
  );
  return keys.length === 1 ? (keys[0] as string) : [...new Set(keys)].sort().join('');
}

const isDeclared = ({ context }: Call): boolean => context?.declaredTokens !== undefined;

/** What a trace adds to the call-site baselines. Link its `turns` to their predecessors, and then call `measure`. */
export class TraceObservations {
  readonly structure: CallStructure;
  /** By call index. A call that declares its input is not observed. */
  readonly calls: (Observation | undefined)[];
  activity: Activity[] = [];
  readonly turns = new Map<string, Turn>();

  constructor(
    private readonly trace: Trace,
    calls: readonly Call[],
    private readonly rootAgent: string,
  ) {
    this.structure = new CallStructure(trace, calls);
    this.calls = calls.map(() => undefined);
    for (const position of this.structure.positions) {
      const { turnKey: key, call } = position;
      if (key === undefined || isDeclared(call)) continue;
      const turn = { key, traceId: trace.traceId, startUs: call.span.startUs, contextTokens: 0, previousTokens: null };
      this.turns.getOrInsert(key, turn).contextTokens = getContextTokens(position);
    }
  }

  measure(registry: SeriesRegistry): void {
    const dayStartUs = getStartOfDayUs(this.trace.day);
    const observe = (series: Series, value: number, span: NormalizedSpan, version = ''): Observation | undefined => {
      const seriesId = registry.admit(series)?.id;
      const offsetMs = Math.floor((span.startUs - dayStartUs) / 1000);
      return seriesId ? { seriesId, value, offsetMs, version, baseline: undefined, isFinal: false } : undefined;
    };
    for (const position of this.structure.positions) {
      const { index, call } = position;
      if (!isDeclared(call))
        this.calls[index] = observe(...this.#measureCall(position), call.span, call.span.serviceVersion);
    }
    for (const { span, ...measures } of this.#sumActivity()) {
      for (const [measure, value] of Object.entries(measures)) {
        const key = [measure, span.principal, '', maskIdentifiers(this.rootAgent)].join(KEY_SEPARATOR);
        const observation = value > 0 ? observe(getSeries(key), value, span) : undefined;
        if (observation) this.activity.push({ ...observation, principal: span.principal });
      }
    }
  }

  #measureCall(position: CallPosition): [Series, value: number] {
    const { siteKey, turnKey, previous } = position;
    const previousTokens = previous ? getContextTokens(previous) : turnKey && this.turns.get(turnKey)?.previousTokens;
    if (typeof previousTokens !== 'number') return [getSeries(`input${siteKey}`), getInputTokens(position)];
    const stepsKey = (previous ? '' : PREVIOUS_TURN_STEP) + createStepsKey(this.structure.listSteps(position));
    const growth = Math.max(0, getInputTokens(position) - previousTokens);
    return [getSeries(`growth${siteKey}${stepsKey}`), growth];
  }

  /** Returns each principal's first span, span count and output tokens, if a call may have several suspects. */
  #sumActivity(): Iterable<{ span: NormalizedSpan; spans: number; output: number }> {
    const { spans } = this.trace;
    if (spans.length < MIN_PRINCIPALS_FOR_ACTIVITY) return [];
    const totals = new Map<string, { span: NormalizedSpan; spans: number; output: number }>();
    for (const span of spans) {
      if (canExpose(span)) totals.getOrInsertComputed(span.principal, () => ({ span, spans: 0, output: 0 })).spans += 1;
    }
    if (totals.size < MIN_PRINCIPALS_FOR_ACTIVITY || !this.structure.hasBranches()) return [];
    for (const { call } of this.structure.positions) {
      const total = totals.get(call.span.principal);
      if (total) total.output += call.usage?.output ?? 0;
    }
    return totals.values();
  }
}
