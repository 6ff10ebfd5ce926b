import { compareText } from '../common/compare.js';
import { addDays, toDay } from '../common/time.js';
import type { GateSettings } from '../settings/settings-schema.js';
import { type DayCounts, type Excursion, incrementDayCount } from './cusum.js';
import { createFindingId, sortDistinct } from './finding.js';
import type { CallRef, DriftObservation } from './observations.js';
import { type ScoreMonitor, updateScoreMonitor } from './score-drift.js';
import { type CallerMonitor, MISSING_SHAPE_TEXT, resetShapeMonitor, updateShapeMonitors } from './shape-drift.js';
import type { Finding } from './types.js';

/** The stored drift state of one tool: plain JSON of bounded size. */
export interface DriftState {
  /** The traces that called the tool. */
  days: DayCounts;
  callers: CallerMonitor[];
  scorers: ScoreMonitor[];
  /** The tool's one finding, until it is accepted or dismissed. */
  finding?: Finding;
}

const MAX_CALLERS = 100;
const MAX_SCORERS = 32;
const MAX_LABELS = 3;

/** Applies observations in time order. Returns the states and findings that changed, without mutating the arguments. */
export function advanceDrift(
  states: ReadonlyMap<string, DriftState>,
  observations: readonly DriftObservation[],
  settings: GateSettings,
): { states: Map<string, DriftState>; findings: Finding[] } {
  const ordered = observations.toSorted(
    (a, b) => a.timeUs - b.timeUs || compareText(a.traceId, b.traceId) || compareText(a.tool, b.tool),
  );
  const changed = new Map<string, DriftState>();
  const findings: Finding[] = [];
  for (const [tool, toolObservations] of Map.groupBy(ordered, (observation) => observation.tool)) {
    const state: DriftState = structuredClone(states.get(tool)) ?? { days: [], callers: [], scorers: [] };
    const previousFinding = state.finding;
    for (const observation of toolObservations) applyObservation(state, observation, settings);
    changed.set(tool, state);
    if (state.finding && state.finding !== previousFinding) findings.push(state.finding);
  }
  return { states: changed, findings };
}

function applyObservation(state: DriftState, observation: DriftObservation, settings: GateSettings): void {
  incrementDayCount(state.days, toDay(observation.timeUs));
  const sums: (Excursion | undefined)[] = [];
  for (const [principal, calls] of Map.groupBy(observation.calls, (call) => call.principal)) {
    const caller =
      state.callers.find((candidate) => candidate.principal === principal) ??
      addMonitor(state.callers, { principal, traces: 0, shapes: [] }, MAX_CALLERS);
    updateShapeMonitors(caller, calls, observation, settings);
    for (const { sum } of caller.shapes) sums.push(sum);
  }
  for (const sequence of observation.scores) {
    const { scorer } = sequence;
    const monitor =
      state.scorers.find((candidate) => candidate.scorer === scorer) ??
      addMonitor(state.scorers, { scorer, traces: 0, held: { total: 0, traces: 0 } }, MAX_SCORERS);
    updateScoreMonitor(monitor, sequence, observation, settings);
    sums.push(monitor.sum);
  }
  const reported = sums.filter((sum): sum is Excursion => sum?.reported === true);
  if (reported.length > 0) state.finding = buildDriftFinding(observation.tool, state, reported);
}

/** Appends `monitor`. If the list has `limit` entries, first evicts the one with the fewest traces. */
function addMonitor<T extends { traces: number }>(monitors: T[], monitor: T, limit: number): T {
  if (monitors.length >= limit) monitors.sort((a, b) => b.traces - a.traces).pop();
  monitors.push(monitor);
  return monitor;
}

/** A finding includes this many days before its onset, for comparison. */
const DAYS_BEFORE_ONSET = 14;

/** All alarms of a tool form one event. The onset is fixed at the first report; the daily counts keep updating. */
function buildDriftFinding(tool: string, state: DriftState, reported: Excursion[]): Finding {
  const { onset } = reported.reduce((first, sum) => (sum.onset.timeUs < first.onset.timeUs ? sum : first));
  const finding = state.finding ?? createDriftFinding(tool, onset);
  const days = new Map(finding.drift?.days.map(({ day, drifted }) => [day, drifted]));
  for (const sum of reported)
    for (const [day, traces] of sum.drifted) days.set(day, Math.max(days.get(day) ?? 0, traces));
  const previousLabels = finding.events.flatMap(({ label }) => (label ? label.split('; ') : []));
  // List the labels of new shapes before those of missing shapes, which are less informative.
  const label = [...new Set(previousLabels.concat(reported.map((sum) => sum.label)))]
    .sort((a, b) => Number(a.includes(MISSING_SHAPE_TEXT)) - Number(b.includes(MISSING_SHAPE_TEXT)))
    .slice(0, MAX_LABELS)
    .join('; ');
  return {
    ...finding,
    events: finding.events.map((event) => ({ ...event, label })),
    principals: sortDistinct(
      finding.principals.concat(reported.flatMap((sum) => sum.onset.calls.map((call) => call.principal))),
    ),
    drift: {
      onsetUs: finding.startUs,
      days: state.days
        .filter(([day]) => day >= addDays(finding.day, -DAYS_BEFORE_ONSET))
        .map(([day, traces]) => ({ day, traces, drifted: days.get(day) ?? 0 })),
    },
  };
}

function createDriftFinding(tool: string, { traceId, timeUs, calls }: Excursion['onset']): Finding {
  const { spanId, principal } = calls[0] as CallRef;
  const spanIds = [...new Set(calls.map((call) => call.spanId))];
  const echoes = calls
    .filter((call) => call.spanId !== spanId)
    .map((call) => ({ ...call, link: 'witnessed' as const }));
  return {
    id: createFindingId('tool_drift', `${traceId} ${tool}`),
    kind: 'tool_drift',
    traceId,
    day: toDay(timeUs),
    startUs: timeUs,
    tool,
    attribution: 'shared_ancestor',
    severity: 1,
    events: [{ causalSpanId: spanId, principal, spanIds, echoes, label: '' }],
    principals: [],
  };
}

/** Adopts the tool's current behaviour as its baseline. A later drift is a new finding. */
export const acceptDrift = (state: DriftState): DriftState => closeDrift(state, 'adopt');

/** Keeps the previous baseline, so a drift that continues or recurs is a new finding. */
export const dismissDrift = (state: DriftState): DriftState => closeDrift(state, 'forget');

function closeDrift(state: DriftState, pendingAction: 'adopt' | 'forget'): DriftState {
  const { days, callers, scorers } = structuredClone(state);
  for (const { shapes } of callers) {
    // Also reset this caller's unreported sums: shapes introduced by the same drift may not have crossed the threshold
    // yet.
    if (!shapes.some(({ reported }) => reported)) continue;
    for (const monitor of shapes) if (monitor.sum || monitor.reported) resetShapeMonitor(monitor, pendingAction);
  }
  for (const monitor of scorers) {
    if (!monitor.sum?.reported) continue;
    if (pendingAction === 'adopt') monitor.accepted = monitor.held.total / monitor.held.traces;
    monitor.sum = undefined;
  }
  return { days, callers, scorers };
}
