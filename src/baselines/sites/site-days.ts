// The stored observations: one summary per series and day. Every observation is counted, anomalous or not, so a summary
// depends only on the set of traces. What is learned from them is decided later, in `learning.ts`.
import type { Day } from '../../common/time.js';
import { addToBin, addValues, countSamples, type Histogram, mergeHistograms, toBin } from './histogram.js';
import type { AppliedBaseline, BaselineOutcome, Observation } from './observation.js';
import { listSeriesPath } from './series.js';

export type Sample = [offsetMs: number, value: number];

/** A new series learns from this many of its earliest observations. */
export const WARM_UP_SAMPLES = 100;
/** This many of a version's last observations show whether a shift began before the next version. */
export const LATEST_SAMPLES = 2;

/** One service version's observations on one day. */
export interface VersionSummary {
  version: string;
  histogram: Histogram;
  earliest: Sample[];
  latest: Sample[];
  /** A retraction removed an entry of `earliest` or `latest`, and the sample that should replace it is unknown. */
  isIncomplete?: true;
}

/** The observations that were evaluated against equal baselines. It shows which days a new baseline affects. */
export interface EvaluationGroup {
  version: string;
  baseline: BaselineOutcome;
  histogram: Histogram;
}

export interface SiteDay {
  seriesId: string;
  day: Day;
  versions: VersionSummary[];
  /** Only for the series' own observations, not those of its descendants. */
  evaluations: EvaluationGroup[];
}

/** A delta to merge into a `SiteDay`. Histogram counts may be negative. */
export interface SiteDayChange extends SiteDay {
  versions: (VersionSummary & { retracted: Sample[] })[];
}

/** Ties are ordered by a hash of the value, because ascending values would look like the onset of a shift. */
const scramble = (value: number): number => Math.imul(value, 0x9e3779b1);
export const compareSamples = (a: Sample, b: Sample): number => a[0] - b[0] || scramble(a[1]) - scramble(b[1]);

export const getSampleValues = (samples: readonly Sample[]): number[] => samples.map(([, value]) => value);

export const listLatestSamples = (versions: readonly VersionSummary[]): Sample[] =>
  versions
    .flatMap((summary) => summary.latest)
    .sort(compareSamples)
    .slice(-LATEST_SAMPLES);

/** Multiset difference. */
function subtractSamples(samples: Sample[], removed: readonly Sample[]): Sample[] {
  if (removed.length === 0 || samples.length === 0) return samples;
  const unmatched = Map.groupBy(removed, String);
  return samples.filter((sample) => !unmatched.get(String(sample))?.pop());
}

function mergeVersion(stored: VersionSummary | undefined, change: SiteDayChange['versions'][number]): VersionSummary {
  const histogram = mergeHistograms([stored?.histogram, change.histogram]);
  const storedCount = stored ? countSamples(stored.histogram) : 0;
  let isIncomplete = stored?.isIncomplete;
  const mergeSamples = (list: 'earliest' | 'latest') => {
    const before = stored?.[list] ?? [];
    const kept = subtractSamples(before, change.retracted);
    if (kept.length < before.length && before.length < storedCount) isIncomplete = true;
    return kept.concat(change[list]).sort(compareSamples);
  };
  const earliest = mergeSamples('earliest').slice(0, WARM_UP_SAMPLES);
  const latest = mergeSamples('latest').slice(-LATEST_SAMPLES);
  return { version: change.version, histogram, earliest, latest, ...(isIncomplete && { isIncomplete }) };
}

const hasSamples = ({ histogram }: { histogram: Histogram }): boolean => Object.keys(histogram).length > 0;

function mergeEvaluations(groups: readonly EvaluationGroup[]): EvaluationGroup[] {
  const getKey = ({ version, baseline }: EvaluationGroup) =>
    `${baseline?.seriesId} ${baseline?.expected} ${baseline?.limit} ${version}`;
  return [...Map.groupBy(groups, getKey).values()]
    .map((equal) => ({ ...equal[0], histogram: mergeHistograms(equal.map((group) => group.histogram)) }))
    .filter(hasSamples);
}

export function mergeSiteDay(stored: SiteDay | undefined, change: SiteDayChange): SiteDay {
  const versions = new Map(stored?.versions.map((summary) => [summary.version, summary]));
  for (const delta of change.versions) versions.set(delta.version, mergeVersion(versions.get(delta.version), delta));
  return {
    seriesId: change.seriesId,
    day: change.day,
    versions: [...versions.values()].filter(hasSamples),
    evaluations: mergeEvaluations([...(stored?.evaluations ?? []), ...change.evaluations]),
  };
}

export const getSiteDayKey = ({ seriesId, day }: Pick<SiteDay, 'seriesId' | 'day'>): string => day + seriesId;

/** Applies `changes` to `days`, which is keyed by `getSiteDayKey`. */
export function applySiteDayChanges(days: Map<string, SiteDay>, changes: readonly SiteDayChange[]): void {
  for (const change of changes) days.set(getSiteDayKey(change), mergeSiteDay(days.get(getSiteDayKey(change)), change));
}

interface SampleDelta {
  added: Sample[];
  retracted: Sample[];
}

interface VersionDelta extends SampleDelta {
  evaluations: Map<AppliedBaseline | undefined, Histogram>;
}

function summarizeDelta(version: string, deltas: readonly SampleDelta[]): SiteDayChange['versions'] {
  const allAdded = deltas.flatMap((delta) => delta.added);
  const allRetracted = deltas.flatMap((delta) => delta.retracted);
  const added = subtractSamples(allAdded, allRetracted).sort(compareSamples);
  const retracted = subtractSamples(allRetracted, allAdded);
  if (added.length + retracted.length === 0) return [];
  const histogram = addValues(addValues({}, getSampleValues(added)), getSampleValues(retracted), -1);
  return [
    { version, histogram, earliest: added.slice(0, WARM_UP_SAMPLES), latest: added.slice(-LATEST_SAMPLES), retracted },
  ];
}

const createMap = <K, V>() => new Map<K, V>();
const createVersionDelta = (): VersionDelta => ({ added: [], retracted: [], evaluations: new Map() });
const createHistogram = (): Histogram => ({});

/** Accumulates observations into deltas. One that is retracted and added again cancels out. */
export class SiteDayAccumulator {
  /** By day, series id and version. */
  readonly #deltas = new Map<Day, Map<string, Map<string, VersionDelta>>>();

  /** Adds an observation, and its evaluation unless that is final. */
  add(day: Day, observation: Observation, sign: 1 | -1): void {
    const { value, baseline, isFinal } = observation;
    const evaluations = this.addSample(day, observation, sign)?.evaluations;
    if (evaluations && !isFinal)
      addToBin(evaluations.getOrInsertComputed(baseline, createHistogram), toBin(value), sign);
  }

  /** Adds an observation that has not been evaluated yet. */
  addSample(day: Day, { seriesId, value, offsetMs, version }: Observation, sign: 1 | -1): VersionDelta | undefined {
    if (value === 0) return undefined;
    const delta = this.#deltas
      .getOrInsertComputed(day, createMap<string, Map<string, VersionDelta>>)
      .getOrInsertComputed(seriesId, createMap<string, VersionDelta>)
      .getOrInsertComputed(version, createVersionDelta);
    (sign > 0 ? delta.added : delta.retracted).push([offsetMs, value]);
    return delta;
  }

  listChanges(): SiteDayChange[] {
    const changes: SiteDayChange[] = [];
    for (const [day, deltasBySeries] of this.#deltas) {
      const rolledUp = new Map<string, [version: string, delta: VersionDelta][]>();
      for (const [seriesId, deltas] of deltasBySeries) {
        for (const id of listSeriesPath(seriesId)) for (const entry of deltas) rolledUp.getOrInsert(id, []).push(entry);
      }
      for (const [seriesId, entries] of rolledUp) {
        const versions = [...Map.groupBy(entries, ([version]) => version)].flatMap(([version, group]) =>
          summarizeDelta(
            version,
            group.map(([, delta]) => delta),
          ),
        );
        const evaluations = listEvaluations(deltasBySeries.get(seriesId));
        if (versions.length + evaluations.length > 0) changes.push({ seriesId, day, versions, evaluations });
      }
    }
    return changes;
  }
}

function listEvaluations(deltas: ReadonlyMap<string, VersionDelta> | undefined): EvaluationGroup[] {
  const groups = [...(deltas ?? [])].flatMap(([version, { evaluations }]) =>
    Array.from(evaluations, ([applied, histogram]) => {
      const baseline = applied && { seriesId: applied.seriesId, expected: applied.expected, limit: applied.limit };
      return { version, baseline, histogram };
    }),
  );
  return mergeEvaluations(groups);
}
