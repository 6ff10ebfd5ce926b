// The stages that turn a window's spans into findings and verdicts: assemble, gate, price, observe, evaluate. The
// activities run them on Postgres and `check` runs them in memory. A new stage goes in this file. A new stored input
// goes in `BaselineSource`, and a new learned output in `WindowEvaluation`.
import { verifyManifests } from '../attribution/manifest.js';
import type { EvaluationRules } from '../attribution/rules.js';
import { type CostDay, createBaselineLookup } from '../baselines/cost-days.js';
import type { SiteBaselines } from '../baselines/sites/site-baselines.js';
import type { Day } from '../common/time.js';
import { evaluateGateWindow, type GateResult } from '../gate/gate-window.js';
import type { GateSummary } from '../gate/summary.js';
import type { PriceBook, PricedCall, Rate } from '../pricing/types.js';
import type { GateSettings } from '../settings/settings-schema.js';
import type { DeadLetterEntry } from '../traces/dead-letters.js';
import { assembleWindowTrace } from './assemble.js';
import { isolateTrace, toWindowError } from './errors.js';
import { collectCostChanges, type EvaluationContext, evaluateTrace, type PricedTrace, priceTrace } from './evaluate.js';
import { observeTraces, type SiteSource, type WindowObservations } from './site-observations.js';
import type { EvaluatedTrace, TraceSource, WindowTrace } from './types.js';

/** What the previous windows have learned. An implementation may return more than was requested. */
export interface BaselineSource {
  sites: SiteSource;
  findGateDays(days: ReadonlySet<Day>): Promise<ReadonlyMap<Day, GateSummary>>;
  findCostDays(days: ReadonlySet<Day>, agents: ReadonlySet<string>): Promise<readonly CostDay[]>;
}

export interface GateEvaluation {
  result: GateResult;
  /** Traces that the gate saw in a previous window. Their findings are replaced. */
  reevaluatedTraceIds: string[];
}

export type TraceOutcome = EvaluatedTrace | { deadLetters: readonly DeadLetterEntry[] };

export interface WindowEvaluation {
  /** Evaluates each trace on demand, so that a consumer can encode and release its verdicts. Iterate it once. */
  outcomes: Iterable<TraceOutcome>;
  costChanges: CostDay[];
  observations: WindowObservations;
  /** Knows the versions that the verdicts used, once `outcomes` has been iterated. */
  siteBaselines: SiteBaselines;
  rates: Rate[];
}

interface Pricing {
  book: PriceBook;
  traces: PricedTrace[];
  deadLetters: DeadLetterEntry[];
  costChanges: CostDay[];
}

/** One window's traces. Bad data dead-letters its trace; any other error throws a `WindowError`. */
export class WindowPipeline {
  readonly traces: WindowTrace[] = [];
  readonly #deadLetters: DeadLetterEntry[] = [];
  #pricing: Pricing | undefined;
  #observed: { rules: EvaluationRules; observations: WindowObservations } | undefined;

  constructor(sources: Iterable<TraceSource>) {
    for (const source of sources) {
      try {
        const { input, deadLetters } = assembleWindowTrace(source);
        this.traces.push(input);
        for (const entry of deadLetters) this.#deadLetters.push(entry);
      } catch (error) {
        for (const entry of isolateTrace(source.pending, error)) this.#deadLetters.push(entry);
      }
    }
  }

  async runGate(baselines: BaselineSource, settings: GateSettings): Promise<GateEvaluation> {
    const changed = this.traces.filter(({ hasNewSpans, previous }) => hasNewSpans && !previous?.isPruned);
    const traces = changed.map(({ trace }) => trace).filter((trace) => trace.spans.length > 0);
    const reevaluatedTraceIds = changed.filter(({ previous }) => previous?.spanCount).map(({ trace }) => trace.traceId);
    const summaries = await baselines.findGateDays(new Set(traces.map((trace) => trace.day)));
    try {
      const result = evaluateGateWindow({ traces, learned: new Set(reevaluatedTraceIds), summaries, settings });
      return { result, reevaluatedTraceIds };
    } catch (error) {
      throw toWindowError(error);
    }
  }

  /** Memoized for the last `book`. */
  price(book: PriceBook): Pricing {
    if (this.#pricing?.book === book) return this.#pricing;
    const traces: PricedTrace[] = [];
    const deadLetters: DeadLetterEntry[] = [];
    for (const input of this.traces) {
      try {
        traces.push(priceTrace(input, book));
      } catch (error) {
        for (const entry of isolateTrace(input.pending, error)) deadLetters.push(entry);
      }
    }
    this.#pricing = { book, traces, deadLetters, costChanges: collectCostChanges(traces) };
    return this.#pricing;
  }

  /** Measures the calls for their call-site baselines. Memoized for the last `rules`. */
  async observe(source: SiteSource, rules: EvaluationRules): Promise<WindowObservations> {
    if (this.#observed?.rules !== rules) {
      this.#observed = {
        rules,
        observations: await observeTraces(this.price(rules.book).traces, source, rules.settings),
      };
    }
    return this.#observed.observations;
  }

  /** Evaluates the traces against the previous windows' baselines plus their own costs and observations. */
  async evaluate(baselines: BaselineSource, rules: EvaluationRules): Promise<WindowEvaluation> {
    const { traces, deadLetters, costChanges } = this.price(rules.book);
    const days = new Set<Day>();
    const agents = new Set<string>();
    const rates = new Set<Rate>();
    const callsWithManifests: PricedCall['call'][] = [];
    for (const { input, agent, calls } of traces) {
      days.add(input.trace.day);
      agents.add(agent);
      for (const { call, price } of calls) {
        if (price.rate) rates.add(price.rate);
        if (call.context?.manifest) callsWithManifests.push(call);
      }
    }
    const costDays = await baselines.findCostDays(days, agents);
    const observations = await this.observe(baselines.sites, rules);
    const siteBaselines = await baselines.sites.findSiteBaselines(observations, rules.settings);
    const context: EvaluationContext = {
      rules: { ...rules, verified: await verifyManifests(callsWithManifests, rules.signingKeys) },
      findCostBaseline: createBaselineLookup([...costDays, ...costChanges], rules.settings),
      observations,
      siteBaselines,
    };
    const outcomes = iterateOutcomes(traces, context, [...this.#deadLetters, ...deadLetters]);
    return { outcomes, costChanges, observations, siteBaselines, rates: [...rates] };
  }
}

function* iterateOutcomes(
  traces: readonly PricedTrace[],
  context: EvaluationContext,
  deadLetters: readonly DeadLetterEntry[],
): Iterable<TraceOutcome> {
  yield { deadLetters };
  for (const priced of traces) yield tryEvaluateTrace(priced, context);
}

function tryEvaluateTrace(priced: PricedTrace, context: EvaluationContext): TraceOutcome {
  try {
    return { input: priced.input, record: evaluateTrace(priced, context) };
  } catch (error) {
    return { deadLetters: isolateTrace(priced.input.pending, error) };
  }
}
