// A window is evaluated against the baselines known when it runs. Once no window is left, this review derives the
// baselines from all stored observations and queues only the traces whose verdicts they can change.
import { getBinMax, listBins, toBin } from '../baselines/sites/histogram.js';
import type { SeriesHistory } from '../baselines/sites/learning.js';
import { type BaselineOutcome, canChangeVerdict } from '../baselines/sites/observation.js';
import { listSeriesPath } from '../baselines/sites/series.js';
import { SiteBaselines } from '../baselines/sites/site-baselines.js';
import { mergeSiteDay, SiteDayAccumulator } from '../baselines/sites/site-days.js';
import {
  findSeriesHistories,
  listRootsToReview,
  saveCheckpoints,
  takeSeriesToReview,
  upsertSiteDays,
} from '../baselines/sites/site-repository.js';
import { addDays, type Day, toPeriod } from '../common/time.js';
import { isTraceIn } from '../database/bulk.js';
import type { Db, Trx } from '../database/connection.js';
import { type LockedLedger, withLedgerLock } from '../ledger/ledger-service.js';
import { findSettings } from '../settings/settings-repository.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import { queueFollowUps } from '../traces/follow-up-repository.js';
import { decodeRecord } from '../traces/record-codec.js';
import { listObservations, type TraceRecord } from '../traces/records.js';
import { scanRecords } from '../traces/trace-repository.js';

const ROOTS_PER_TRANSACTION = 200;

/** Yields the records of the traces that started on `day` and contain one of the series' ids. */
async function* scanDay(db: Db, day: Day, seriesIds: readonly string[]): AsyncGenerator<TraceRecord[]> {
  for await (const page of scanRecords(db, { from: day, until: addDays(day, 1), containsAny: seriesIds })) {
    yield page.filter((row) => row.day === day).map((row) => decodeRecord(row.traceId, row.record));
  }
}

/** Recomputes these series' summaries of `day` from the traces' records. */
async function rebuildSiteDays(trx: Trx, day: Day, seriesIds: readonly string[]): Promise<void> {
  const accumulator = new SiteDayAccumulator();
  for await (const records of scanDay(trx, day, seriesIds)) {
    for (const observation of records.flatMap(listObservations)) accumulator.add(day, observation, 1);
  }
  const changes = new Map(accumulator.listChanges().map((change) => [change.seriesId, change]));
  const rebuild = (seriesId: string) =>
    mergeSiteDay(undefined, changes.get(seriesId) ?? { seriesId, day, versions: [], evaluations: [] });
  await upsertSiteDays(trx, seriesIds.map(rebuild));
}

async function loadExactBaselines(trx: Trx, firstDays: ReadonlyMap<string, Day>, settings: AttributionSettings) {
  for (;;) {
    const baselines = new SiteBaselines(await findSeriesHistories(trx, firstDays), settings);
    const incomplete = [...firstDays.keys()].flatMap((seriesId) =>
      Array.from(baselines.learn(seriesId).incompleteDays, (day) => ({ seriesId, day })),
    );
    if (incomplete.length === 0) return baselines;
    for (const [day, entries] of Map.groupBy(incomplete, (entry) => entry.day)) {
      const seriesIds = entries.map((entry) => entry.seriesId);
      await rebuildSiteDays(trx, day, seriesIds);
    }
  }
}

interface EvaluationKey {
  seriesId: string;
  version: string;
  baseline: BaselineOutcome;
}

/** Creates a test of whether a value, evaluated on `day` against `baseline`, needs a new verdict. */
function createStalenessTest(baselines: SiteBaselines, settings: AttributionSettings) {
  const isBeforeCheckpoint = (id: string, day: Day) => day <= (baselines.histories.get(id)?.checkpoint?.day ?? '');
  return ({ seriesId, version, baseline }: EvaluationKey, day: Day, value: number): boolean => {
    const current = baselines.apply(seriesId, day, version, settings);
    // A baseline that is borrowed from before its lender's checkpoint was not loaded, and has not changed.
    const lenderId = listSeriesPath(seriesId).find((id) => id === current?.seriesId || isBeforeCheckpoint(id, day));
    if (lenderId !== undefined && lenderId !== current?.seriesId) return baseline?.seriesId !== lenderId;
    return canChangeVerdict(value, baseline, current);
  };
}

type StalenessTest = ReturnType<typeof createStalenessTest>;

/** Lists the days whose summaries show a stale verdict, so that no other day's traces are read. */
function listStaleDays(histories: Iterable<SeriesHistory>, isStale: StalenessTest, { closed }: LockedLedger) {
  const stale = [...histories]
    .flatMap((history) => history.days)
    .filter(({ day }) => !closed.has(toPeriod(day)))
    .filter(({ seriesId, day, evaluations }) =>
      evaluations.some((group) => isStale({ seriesId, ...group }, day, listBins(group.histogram).at(-1)?.[0] ?? 0)),
    );
  return Map.groupBy(stale, ({ day }) => day);
}

/** Reviews these root series now, if they are queued. Returns the number of traces queued. */
export async function reviewRoots(ledger: LockedLedger, rootIds: readonly string[]): Promise<number> {
  const { trx } = ledger;
  const settings = (await findSettings(trx)).settings.attribution;
  const baselines = await loadExactBaselines(trx, await takeSeriesToReview(trx, rootIds), settings);
  const checkpoints = [...baselines.histories.keys()].flatMap((seriesId) =>
    baselines.learn(seriesId).checkpoints.map((checkpoint) => ({ seriesId, ...checkpoint })),
  );
  await saveCheckpoints(trx, checkpoints);

  const isStale = createStalenessTest(baselines, settings);
  let markedCount = 0;
  for (const [day, siteDays] of listStaleDays(baselines.histories.values(), isStale, ledger)) {
    const seriesIds = new Set(siteDays.map((siteDay) => siteDay.seriesId));
    // Values are rounded up as in the summaries, so that reprocessing leaves no stale bin.
    const hasStaleVerdict = (record: TraceRecord) =>
      listObservations(record).some(
        (observation) =>
          seriesIds.has(observation.seriesId) &&
          !observation.isFinal &&
          observation.value > 0 &&
          isStale(observation, day, getBinMax(toBin(observation.value))),
      );
    for await (const records of scanDay(trx, day, [...seriesIds])) {
      const traceIds = records.filter(hasStaleVerdict).map((record) => record.traceId);
      if (traceIds.length > 0) markedCount += await queueFollowUps(trx, isTraceIn('traceId', traceIds));
    }
  }
  return markedCount;
}

/** Reviews the series whose observations or resets have changed. Returns the number of traces queued. */
export async function reviewBaselines(db: Db): Promise<number> {
  const rootIds = await listRootsToReview(db);
  let markedCount = 0;
  while (rootIds.length > 0) {
    const batch = rootIds.splice(0, ROOTS_PER_TRANSACTION);
    markedCount += await withLedgerLock(db, (ledger) => reviewRoots(ledger, batch));
  }
  return markedCount;
}
