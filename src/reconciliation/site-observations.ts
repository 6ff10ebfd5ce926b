// The pipeline's call-site stage: measures a window's calls, and gives each observation its baseline.
import { TraceObservations } from '../attribution/call-sites/trace-observations.js';
import type { Observation } from '../baselines/sites/observation.js';
import { listSeriesPath, type Series, type SeriesRegistry } from '../baselines/sites/series.js';
import type { SiteBaselines } from '../baselines/sites/site-baselines.js';
import { SiteDayAccumulator, type SiteDayChange } from '../baselines/sites/site-days.js';
import { linkTurns, type Turn } from '../baselines/sites/turns.js';
import { getCallKey } from '../common/call-key.js';
import { type Day, toPeriod } from '../common/time.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import { listObservations, type TraceRecord } from '../traces/records.js';
import type { PricedTrace } from './evaluate.js';
import type { WindowTrace } from './types.js';

/** The stored inputs of the call-site stage. */
export interface SiteSource {
  findSeriesRegistry(principals: ReadonlySet<string>): Promise<SeriesRegistry>;
  /** Returns at least the stored predecessor of each of `turns`. */
  findPreviousTurns(turns: readonly Turn[]): Promise<Turn[]>;
  /** Returns the baselines that result once the window's observations are stored. */
  findSiteBaselines(window: WindowObservations, settings: AttributionSettings): Promise<SiteBaselines>;
}

export interface WindowObservations {
  byTrace: ReadonlyMap<PricedTrace, TraceObservations>;
  addedSeries: readonly Series[];
  turns: readonly Turn[];
  /** The changes to the stored observations, without their evaluations. */
  changes: readonly SiteDayChange[];
  /** For each series, the first day that needs a baseline. */
  firstDays: ReadonlyMap<string, Day>;
}

const needsBaseline = ({ calls }: TraceRecord): boolean =>
  calls.some((call) => call.observation ?? call.verdict?.holds.some((hold) => hold.reason === 'no-expected-input'));

/** A trace keeps its first setting, except that turning baselines on also reaches calls quarantined for want of one. */
function usesBaselines({ previous }: WindowTrace, settings: AttributionSettings): boolean {
  if (!previous) return settings.learnBaselines;
  if (previous.settings.learnBaselines || previous.record.calls.some((call) => call.observation)) return true;
  return settings.learnBaselines && needsBaseline(previous.record);
}

/** A call in a decided case or a closed period keeps the baseline that it was evaluated against. */
function keepFinalObservations({ input, calls }: PricedTrace, observations: TraceObservations): void {
  const { previous, hasNewSpans } = input;
  if (!previous) return;
  const { record, closedPeriods, decidedCallKeys } = previous;
  const keep = <T extends Observation>(current: T, stored: T | undefined): T => {
    if (stored && hasNewSpans && stored.seriesId !== current.seriesId) return current;
    return { ...(hasNewSpans ? current : (stored ?? current)), baseline: stored?.baseline, isFinal: true };
  };
  const finalCalls = new Map(
    record.calls
      .filter((call) => closedPeriods.has(toPeriod(call.day)) || decidedCallKeys.has(getCallKey(call)))
      .map((call) => [getCallKey(call), call]),
  );
  if (finalCalls.size === 0) return;
  for (const [index, { call }] of calls.entries()) {
    const current = observations.calls[index];
    const stored = finalCalls.get(getCallKey(call.span));
    if (current && stored) observations.calls[index] = keep(current, stored.observation);
  }
  const storedActivity = new Map(record.activity?.map((activity) => [activity.seriesId, activity]));
  observations.activity = observations.activity.map((current) => keep(current, storedActivity.get(current.seriesId)));
}

function summarizeObservations(byTrace: WindowObservations['byTrace']) {
  const accumulator = new SiteDayAccumulator();
  const ownFirstDays = new Map<string, Day>();
  const add = (day: Day, observation: Observation | undefined, sign: 1 | -1) => {
    if (!observation) return;
    accumulator.addSample(day, observation, sign);
    if (day < ownFirstDays.getOrInsert(observation.seriesId, day)) ownFirstDays.set(observation.seriesId, day);
  };
  for (const [{ input }, { calls, activity }] of byTrace) {
    for (const observation of calls) add(input.trace.day, observation, 1);
    for (const observation of activity) add(input.trace.day, observation, 1);
    const record = input.previous?.record;
    if (record) for (const observation of listObservations(record)) add(record.day, observation, -1);
  }
  const firstDays = new Map<string, Day>();
  for (const [seriesId, day] of ownFirstDays) {
    for (const id of listSeriesPath(seriesId)) if (day < firstDays.getOrInsert(id, day)) firstDays.set(id, day);
  }
  return { changes: accumulator.listChanges(), firstDays };
}

export async function observeTraces(
  traces: readonly PricedTrace[],
  source: SiteSource,
  settings: AttributionSettings,
): Promise<WindowObservations> {
  const byTrace = new Map<PricedTrace, TraceObservations>();
  const principals = new Set<string>();
  const turns: Turn[] = [];
  for (const priced of traces) {
    if (!usesBaselines(priced.input, settings)) continue;
    const { trace } = priced.input;
    const calls = priced.calls.map(({ call }) => call);
    const observations = new TraceObservations(trace, calls, priced.agent);
    byTrace.set(priced, observations);
    for (const span of trace.spans) principals.add(span.principal);
    for (const turn of observations.turns.values()) turns.push(turn);
  }
  if (turns.length > 0) linkTurns(turns, await source.findPreviousTurns(turns));
  const registry = await source.findSeriesRegistry(principals);
  for (const [priced, observations] of byTrace) {
    observations.measure(registry);
    keepFinalObservations(priced, observations);
  }
  return { byTrace, addedSeries: registry.added, turns, ...summarizeObservations(byTrace) };
}

/** Sets the baseline of each observation that is not final. */
export function assignBaselines(
  { calls, activity }: TraceObservations,
  day: Day,
  baselines: SiteBaselines,
  settings: AttributionSettings,
): void {
  const assign = (observation: Observation | undefined) => {
    if (!observation || observation.isFinal || observation.value === 0) return;
    observation.baseline = baselines.apply(observation.seriesId, day, observation.version, settings);
  };
  calls.forEach(assign);
  activity.forEach(assign);
}
