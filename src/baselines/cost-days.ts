import type { Money } from '../common/money.js';
import { addDays, type Day } from '../common/time.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import { BASELINE_DAYS } from './baseline-range.js';
import {
  type CostBaseline,
  type CostSummary,
  calculateCostBaseline,
  mergeCosts,
  negateCosts,
  summarizeCosts,
} from './cost-baseline.js';

/** One day's trace costs, for one root agent (`key`) or for the whole fleet. */
export interface CostDay {
  kind: 'agent' | 'fleet';
  key: string;
  day: Day;
  summary: CostSummary;
}

export interface TraceCost {
  day: Day;
  agent: string;
  cost: Money;
}

export function mergeCostDays(days: readonly CostDay[]): CostDay[] {
  return [...Map.groupBy(days, ({ kind, day, key }) => kind + day + key).values()].map((group) =>
    group.length === 1 ? group[0] : { ...group[0], summary: mergeCosts(group.map((day) => day.summary)) },
  );
}

function summarizeByDay(costs: readonly TraceCost[]): CostDay[] {
  return [...Map.groupBy(costs, ({ day, agent }) => day + agent).values()].flatMap((group): CostDay[] => {
    const { day, agent } = group[0];
    const summary = summarizeCosts(group.map((trace) => trace.cost));
    return [
      { kind: 'agent', key: agent, day, summary },
      { kind: 'fleet', key: '', day, summary },
    ];
  });
}

/**
 * Returns the deltas to merge into the stored days. `retracted` holds the previous costs of reprocessed traces, so that
 * each counts once.
 */
export function calculateCostChanges(added: readonly TraceCost[], retracted: readonly TraceCost[]): CostDay[] {
  const negated = summarizeByDay(retracted).map((day) => ({ ...day, summary: negateCosts(day.summary) }));
  return mergeCostDays([...summarizeByDay(added), ...negated]);
}

export type BaselineLookup = (day: Day, agent: string) => CostBaseline | undefined;

export function createBaselineLookup(days: readonly CostDay[], settings: AttributionSettings): BaselineLookup {
  const series = Map.groupBy(days, ({ kind, key }) => kind + key);
  const fleetByDay = new Map<Day, CostSummary>();
  const baselines = new Map<string, ReturnType<BaselineLookup>>();

  const mergeRecentDays = (lastDay: Day, seriesKey: string): CostSummary => {
    const firstDay = addDays(lastDay, 1 - BASELINE_DAYS);
    const recent = (series.get(seriesKey) ?? []).filter(({ day }) => day >= firstDay && day <= lastDay);
    return mergeCosts(recent.map(({ summary }) => summary));
  };

  return (day, agent) => {
    const key = day + agent;
    if (!baselines.has(key)) {
      const fleet = fleetByDay.getOrInsertComputed(day, () => mergeRecentDays(day, 'fleet'));
      baselines.set(key, calculateCostBaseline(mergeRecentDays(day, `agent${agent}`), fleet, settings));
    }
    return baselines.get(key);
  };
}
