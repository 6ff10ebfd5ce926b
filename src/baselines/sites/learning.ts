// Derives a series' baseline for each day from its stored observations and resets. It is a pure function of those, so
// the result does not depend on the order in which traces arrived.
import { compareText } from '../../common/compare.js';
import { addDays, type Day } from '../../common/time.js';
import type { AttributionSettings } from '../../settings/settings-schema.js';
import { addValues, countSamples, type Histogram, mergeHistograms } from './histogram.js';
import {
  calculateLimit,
  createSiteBaseline,
  estimateSeries,
  type SiteBaseline,
  type TrainingSet,
} from './site-baseline.js';
import {
  compareSamples,
  getSampleValues,
  LATEST_SAMPLES,
  listLatestSamples,
  type SiteDay,
  type VersionSummary,
  WARM_UP_SAMPLES,
} from './site-days.js';
import { selectNormalBins, selectWarmUpValues } from './warm-up.js';

/** Learning starts again on `fromDay`, and accepts what it then observes. */
export interface BaselineReset {
  fromDay: Day;
  /** A size that stays normal however rare it is. */
  minExpected?: number | undefined;
}

/** The service versions before the emitter's last release, which keep their baseline in a canary or a rollback. */
interface RetiredVersions {
  versions: string[];
  baseline: SiteBaseline;
}

/** What is carried from one day to the next. It is stored as JSON. */
export interface LearningState {
  /** The newest is last. When it is full the older one is dropped, so days without normal calls expire nothing. */
  generations: (TrainingSet & { dayCount: number })[];
  minExpected: number;
  knownVersions: string[];
  latestValues: number[];
  retired?: RetiredVersions | undefined;
}

/** The state after `day`. It is valid until an observation on or before `horizon` changes. */
export interface Checkpoint {
  day: Day;
  horizon: Day;
  state: LearningState;
}

export interface SeriesHistory {
  seriesId: string;
  checkpoint: Checkpoint | undefined;
  /** The days after the checkpoint, in order. */
  days: readonly SiteDay[];
  resets: readonly BaselineReset[];
}

export interface DayBaselines {
  baseline: SiteBaseline | undefined;
  retired: RetiredVersions | undefined;
}

export interface LearningResult {
  baselinesByDay: Map<Day, DayBaselines>;
  /** The baseline of the next day, unless a reset or a release starts a new one. */
  current?: SiteBaseline | undefined;
  checkpoints: Checkpoint[];
  /** Days whose sample lists were needed but are incomplete. The result is exact only if there are none. */
  incompleteDays: Set<Day>;
}

const GENERATION_DAYS = 14;
const MAX_KNOWN_VERSIONS = 64;
/** A release is recognised from this many observations of the new version, within this many days. */
const RELEASE_SAMPLES = 10;
const RELEASE_LOOKAHEAD_DAYS = 7;
const MIN_ELEVATED_SHARE = 0.7;
/** Each test reads all of a day's versions, so their number is limited. */
const MAX_RELEASE_TESTS_PER_DAY = 16;
/** The horizon of a warm-up that is still collecting observations. */
const OPEN_HORIZON = '9999-12-31';

type VersionFilter = (summary: VersionSummary) => boolean;

const mergeVersions = (versions: readonly VersionSummary[]): Histogram =>
  mergeHistograms(versions.map((summary) => summary.histogram));

const compareFirstSamples = (a: VersionSummary, b: VersionSummary): number =>
  (a.earliest[0]?.[0] ?? 0) - (b.earliest[0]?.[0] ?? 0) || compareText(a.version, b.version);

const listLatestValues = (previousValues: readonly number[], versions: readonly VersionSummary[]): number[] =>
  previousValues.concat(getSampleValues(listLatestSamples(versions))).slice(-LATEST_SAMPLES);

class SeriesLearner {
  readonly result: LearningResult = { baselinesByDay: new Map(), checkpoints: [], incompleteDays: new Set() };
  readonly #days: readonly SiteDay[];
  #state: LearningState;
  #horizon: Day;
  /** The baseline of the days up to `lastIndex`, which are already included in the state's generations. */
  #warmUp: { baseline: SiteBaseline | undefined; lastIndex: number } = { baseline: undefined, lastIndex: -1 };

  constructor(
    private readonly history: SeriesHistory,
    private readonly settings: AttributionSettings,
  ) {
    this.#days = history.days.filter(({ versions }) => versions.length > 0);
    this.#state = history.checkpoint?.state ?? { generations: [], minExpected: 0, knownVersions: [], latestValues: [] };
    this.#horizon = history.checkpoint?.horizon ?? '';
    for (const [index, siteDay] of this.#days.entries()) this.#processDay(index, siteDay);
    this.result.current = this.#getBaseline(this.#days.length);
  }

  #processDay(index: number, { day, versions }: SiteDay): void {
    const resets = this.#listResets(index);
    if (resets.length > 0) this.#restartAfterReset(index, resets);
    else if (this.#state.generations.length === 0) this.#startWarmUp(index, undefined);
    if (resets.length === 0) this.#detectReleases(index);

    const baseline = this.#getBaseline(index);
    const { retired, knownVersions, latestValues } = this.#state;
    this.result.baselinesByDay.set(day, { baseline, retired });
    if (index > this.#warmUp.lastIndex && baseline) {
      const active = mergeVersions(versions.filter(this.#isActive));
      this.#learn(day, selectNormalBins(active, this.#calculateLimit(baseline)));
    }
    const currentVersions = versions.toSorted(compareFirstSamples).map((summary) => summary.version);
    this.#state = {
      ...this.#state,
      knownVersions: [...new Set(knownVersions).difference(new Set(currentVersions)), ...currentVersions].slice(
        -MAX_KNOWN_VERSIONS,
      ),
      latestValues: listLatestValues(latestValues, versions),
    };
    this.#extendHorizon(day);
    if (index >= this.#warmUp.lastIndex && this.#horizon !== OPEN_HORIZON) {
      this.result.checkpoints.push({ day, horizon: this.#horizon, state: this.#state });
    }
  }

  readonly #isActive: VersionFilter = ({ version }) => !this.#state.retired?.versions.includes(version);

  #calculateLimit(estimate: Parameters<typeof calculateLimit>[1]): number {
    return calculateLimit(this.history.seriesId, estimate, this.settings);
  }

  #extendHorizon(day: Day): void {
    if (day > this.#horizon) this.#horizon = day;
  }

  /** Lists the resets that take effect on the day at `index`. */
  #listResets(index: number): BaselineReset[] {
    const previousDay = this.#days[index - 1]?.day ?? this.history.checkpoint?.day ?? '';
    const { day } = this.#days[index] as SiteDay;
    return this.history.resets.filter(({ fromDay }) => fromDay > previousDay && fromDay <= day);
  }

  #getBaseline(index: number): SiteBaseline | undefined {
    if (index <= this.#warmUp.lastIndex) return this.#warmUp.baseline;
    const { generations } = this.#state;
    const [oldest] = generations;
    if (!oldest) return undefined;
    const histogram = mergeHistograms(generations.map((generation) => generation.histogram));
    return this.#createBaseline({ histogram, fromDay: oldest.fromDay, lastDay: (generations[1] ?? oldest).lastDay });
  }

  /** A restart with too few observations to show a spread keeps the spread of `previous`. */
  #createBaseline(trainingSet: TrainingSet, previous?: SiteBaseline): SiteBaseline {
    const { seriesId } = this.history;
    const estimate = estimateSeries(seriesId, trainingSet.histogram, this.#state.minExpected);
    if (previous && countSamples(trainingSet.histogram) < this.settings.minBaselineCalls) {
      estimate.expected = Math.max(estimate.expected, previous.expected);
      estimate.tailLimit = Math.round((previous.tailLimit * estimate.expected) / previous.expected);
    }
    return createSiteBaseline(seriesId, trainingSet, estimate);
  }

  #learn(day: Day, normal: Histogram): void {
    const { generations } = this.#state;
    const newest = generations.at(-1);
    if (!newest || countSamples(normal) === 0) return;
    const isFull = newest.dayCount >= GENERATION_DAYS && countSamples(newest.histogram) >= WARM_UP_SAMPLES;
    const histogram = isFull ? normal : mergeHistograms([newest.histogram, normal]);
    const updated = isFull
      ? [newest, { histogram, fromDay: day, lastDay: day, dayCount: 1 }]
      : generations.with(-1, { ...newest, histogram, lastDay: day, dayCount: newest.dayCount + 1 });
    this.#state = { ...this.#state, generations: updated };
  }

  /** Returns the days from `index` that hold the next `WARM_UP_SAMPLES` observations, or that precede the next reset. */
  #selectWarmUpDays(index: number): SiteDay[] {
    let sampleCount = 0;
    let end = index;
    for (; sampleCount < WARM_UP_SAMPLES; end++) {
      const siteDay = this.#days[end];
      this.#extendHorizon(siteDay?.day ?? OPEN_HORIZON);
      if (!siteDay || (end > index && this.#listResets(end).length > 0)) break;
      sampleCount += countSamples(mergeVersions(siteDay.versions.filter(this.#isActive)));
    }
    return this.#days.slice(index, end);
  }

  /** Lists the first `count` values in time order. */
  #listEarliestValues(days: readonly SiteDay[], count: number, isIncluded: VersionFilter): number[] {
    const values: number[] = [];
    for (const { day, versions } of days) {
      if (values.length >= count) break;
      const included = versions.filter(isIncluded);
      if (included.some((summary) => summary.isIncomplete)) this.result.incompleteDays.add(day);
      const samples = included.flatMap((summary) => summary.earliest).sort(compareSamples);
      values.push(...getSampleValues(samples.slice(0, count - values.length)));
    }
    return values;
  }

  #setWarmUp(index: number, days: readonly SiteDay[], histogram: Histogram, previous: SiteBaseline | undefined): void {
    const trainingSet = { histogram, fromDay: (days[0] as SiteDay).day, lastDay: (days.at(-1) as SiteDay).day };
    this.#state = { ...this.#state, generations: [{ ...trainingSet, dayCount: days.length - 1 }] };
    this.#warmUp = { baseline: this.#createBaseline(trainingSet, previous), lastIndex: index + days.length - 1 };
  }

  /** `previous` is the baseline before a release. Without one, too few observations give no baseline. */
  #startWarmUp(index: number, previous: SiteBaseline | undefined): void {
    const { minBaselineCalls } = this.settings;
    const days = this.#selectWarmUpDays(index);
    const values = this.#listEarliestValues(days, WARM_UP_SAMPLES, this.#isActive);
    if (!previous && values.length < minBaselineCalls) return;
    const normal = selectWarmUpValues(values, minBaselineCalls, (histogram) =>
      this.#calculateLimit(estimateSeries(this.history.seriesId, histogram, this.#state.minExpected)),
    );
    this.#setWarmUp(index, days, normal, previous);
    const observed = mergeVersions(days.flatMap(({ versions }) => versions.filter(this.#isActive)));
    const limit = this.#calculateLimit(this.#warmUp.baseline as SiteBaseline);
    this.#learn((days.at(-1) as SiteDay).day, selectNormalBins(addValues(observed, values, -1), limit));
  }

  #restartAfterReset(index: number, resets: readonly BaselineReset[]): void {
    const previous = this.#getBaseline(index);
    const minExpected = Math.max(...resets.map((reset) => reset.minExpected ?? 0));
    this.#state = { ...this.#state, minExpected, retired: undefined };
    const days = this.#selectWarmUpDays(index);
    this.#setWarmUp(index, days, mergeVersions(days.flatMap(({ versions }) => versions)), previous);
  }

  /** Starts a new baseline where a shift begins exactly with a new version of the emitter. */
  #detectReleases(index: number): void {
    const { day, versions } = this.#days[index] as SiteDay;
    const known = new Set([...this.#state.knownVersions, ...(this.#state.retired?.versions ?? [])]);
    let testCount = 0;
    for (const candidate of versions.toSorted(compareFirstSamples)) {
      const baseline = known.size > 0 && !known.has(candidate.version) ? this.#getBaseline(index) : undefined;
      if (baseline) {
        const elevatedAbove = Math.sqrt(baseline.expected * this.#calculateLimit(baseline));
        if (candidate.isIncomplete) this.result.incompleteDays.add(day);
        const startsElevated = candidate.earliest.slice(0, 2).some(([, value]) => value > elevatedAbove);
        if (startsElevated && ++testCount > MAX_RELEASE_TESTS_PER_DAY) return;
        if (startsElevated && this.#isRelease(index, known, elevatedAbove)) {
          this.#state = { ...this.#state, retired: { versions: [...known].slice(-MAX_KNOWN_VERSIONS), baseline } };
          this.#startWarmUp(index, baseline);
        }
      }
      known.add(candidate.version);
    }
  }

  /** Whether the versions other than `oldVersions` are elevated from their start, while those were not at their end. */
  #isRelease(index: number, oldVersions: ReadonlySet<string>, elevatedAbove: number): boolean {
    const { day, versions } = this.#days[index] as SiteDay;
    const isOld: VersionFilter = ({ version }) => oldVersions.has(version);
    for (const siteDay of this.#days.slice(Math.max(0, index - 1), index + 1)) {
      if (siteDay.versions.some((summary) => summary.isIncomplete)) this.result.incompleteDays.add(siteDay.day);
    }
    const oldValues = listLatestValues(this.#state.latestValues, versions.filter(isOld));
    if (oldValues.every((value) => value > elevatedAbove)) return false;

    const lastDay = addDays(day, RELEASE_LOOKAHEAD_DAYS);
    const days = this.#days.slice(index, index + RELEASE_LOOKAHEAD_DAYS + 1).filter((later) => later.day <= lastDay);
    const newValues = this.#listEarliestValues(days, RELEASE_SAMPLES, (summary) => !isOld(summary));
    this.#extendHorizon(lastDay);
    return newValues.filter((value) => value > elevatedAbove).length >= MIN_ELEVATED_SHARE * newValues.length;
  }
}

export const learnSeries = (history: SeriesHistory, settings: AttributionSettings): LearningResult =>
  new SeriesLearner(history, settings).result;
