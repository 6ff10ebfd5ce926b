import type { Day } from '../../common/time.js';
import type { AttributionSettings } from '../../settings/settings-schema.js';
import { type LearningResult, learnSeries, type SeriesHistory } from './learning.js';
import type { AppliedBaseline } from './observation.js';
import { listSeriesPath } from './series.js';
import { calculateLimit, type SiteBaseline, type Thresholds } from './site-baseline.js';
import { applySiteDayChanges, getSiteDayKey, type SiteDayChange } from './site-days.js';

export const createEmptyHistory = (seriesId: string): SeriesHistory => ({
  seriesId,
  checkpoint: undefined,
  days: [],
  resets: [],
});

/** Merges `changes` into `histories`. A change on or before a history's checkpoint is ignored. */
export function applyChangesToHistories(histories: Map<string, SeriesHistory>, changes: readonly SiteDayChange[]) {
  for (const [seriesId, seriesChanges] of Map.groupBy(changes, (change) => change.seriesId)) {
    const history = histories.get(seriesId) ?? createEmptyHistory(seriesId);
    const days = new Map(history.days.map((siteDay) => [getSiteDayKey(siteDay), siteDay]));
    applySiteDayChanges(
      days,
      seriesChanges.filter(({ day }) => day > (history.checkpoint?.day ?? '')),
    );
    histories.set(seriesId, { ...history, days: [...days.values()].sort((a, b) => (a.day < b.day ? -1 : 1)) });
  }
}

/** The baselines of a set of series. Each series is learned once, when it is first needed. */
export class SiteBaselines {
  readonly #results = new Map<string, LearningResult>();
  readonly #applied = new Map<Thresholds, Map<SiteBaseline, AppliedBaseline>>();

  constructor(
    readonly histories: ReadonlyMap<string, SeriesHistory>,
    private readonly settings: AttributionSettings,
  ) {}

  learn(seriesId: string): LearningResult {
    let result = this.#results.get(seriesId);
    if (!result) {
      result = learnSeries(this.histories.get(seriesId) ?? createEmptyHistory(seriesId), this.settings);
      this.#results.set(seriesId, result);
    }
    return result;
  }

  /** Returns the baseline of the series on `day`, or else that of its nearest ancestor that has one. */
  find(seriesId: string, day: Day, version: string): SiteBaseline | undefined {
    const { baseline, retired } = this.learn(seriesId).baselinesByDay.get(day) ?? {};
    if (retired?.versions.includes(version)) return retired.baseline;
    if (baseline) return baseline;
    const [, parentId] = listSeriesPath(seriesId);
    return parentId === undefined ? undefined : this.find(parentId, day, version);
  }

  /** Like `find`, with the limit that `thresholds` give. */
  apply(seriesId: string, day: Day, version: string, thresholds: Thresholds): AppliedBaseline | undefined {
    const baseline = this.find(seriesId, day, version);
    if (!baseline) return undefined;
    return this.#applied
      .getOrInsertComputed(thresholds, () => new Map())
      .getOrInsertComputed(baseline, ({ id, expected }: SiteBaseline) => {
        const limit = calculateLimit(baseline.seriesId, baseline, thresholds);
        return { id, seriesId: baseline.seriesId, expected, limit };
      });
  }

  /** Lists the versions that `apply` has returned. */
  listApplied(): SiteBaseline[] {
    return [...new Set([...this.#applied.values()].flatMap((applied) => [...applied.keys()]))];
  }
}
