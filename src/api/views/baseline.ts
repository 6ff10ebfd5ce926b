import { z } from 'zod';
import {
  calculateQuantile,
  countSamples,
  type Histogram,
  listBins,
  mergeHistograms,
} from '../../baselines/sites/histogram.js';
import { getMeasure, listSeriesPath, MEASURES } from '../../baselines/sites/series.js';
import { calculateLimit, type SiteBaseline } from '../../baselines/sites/site-baseline.js';
import { SiteBaselines } from '../../baselines/sites/site-baselines.js';
import type { SiteDay } from '../../baselines/sites/site-days.js';
import {
  findBaselineVersions,
  findLatestSiteDays,
  type StoredSeries,
} from '../../baselines/sites/site-query-repository.js';
import { findSeriesHistories } from '../../baselines/sites/site-repository.js';
import type { Db } from '../../database/connection.js';
import { findSettings } from '../../settings/settings-repository.js';
import { type CallRecord, getDecidingCall } from '../../traces/records.js';

const BUCKET_COUNT = 10;
/** After every observation, so that only the days since the last checkpoint are loaded. */
const END_OF_TIME = '9999-12-30';

export const baselineVersionSchema = z.object({
  versionId: z.string(),
  median: z.int(),
  expected: z.int().describe('The 90th percentile, or a larger size that was accepted as normal'),
  sampleCount: z.int().describe('The number of observations that it was learned from'),
  fromDay: z.string(),
  lastDay: z.string(),
});

export const distributionSchema = baselineVersionSchema.extend({
  limit: z.int().describe('A value above this is anomalous'),
  buckets: z
    .array(z.object({ from: z.int(), to: z.int(), count: z.int() }))
    .describe('In ascending order, on a log scale'),
});

export const callBaselineSchema = distributionSchema.extend({
  id: z.string().describe('For `GET /baselines/{baselineId}`'),
  measure: z.enum(MEASURES),
  value: z.int().describe('The input tokens of a first call, or the tokens added since the previous call'),
  originSpanId: z
    .string()
    .optional()
    .describe('The earlier call that `value` belongs to, whose excess this one carries'),
});

export const daySummarySchema = z.object({ day: z.string(), count: z.int(), median: z.int(), max: z.int() });

export const baselineSchema = z.object({
  id: z.string(),
  measure: z.enum(MEASURES),
  principal: z.string(),
  service: z.string(),
  name: z.string().optional().describe('The enclosing agent and parent span'),
  caller: z.string().optional(),
  model: z.string().optional(),
  template: z.string().optional(),
  after: z.string().optional().describe('For `growth`: what ran between the two calls'),
  state: z
    .enum(['learning', 'borrowed', 'ready', 'shifted'])
    .describe("`borrowed` uses a coarser site's baseline. `shifted` had a median above the limit on its latest day"),
  current: distributionSchema.optional().describe('What the next day is tested against'),
  latest: daySummarySchema.optional(),
});

/** Merges bins into buckets of equal width on a log scale. The first also takes the smallest 1%, to keep the scale. */
function toBuckets(histogram: Histogram): z.output<typeof distributionSchema>['buckets'] {
  const bins = listBins(histogram);
  const min = calculateQuantile(histogram, 0.01);
  const max = bins.at(-1)?.[0] ?? 1;
  const bucketCount = Math.min(BUCKET_COUNT, bins.length);
  const upperBounds = Array.from({ length: bucketCount }, (_, index) =>
    Math.round(min * (max / min) ** ((index + 1) / bucketCount)),
  );
  let from = bins[0]?.[0] ?? min;
  return [...new Set(upperBounds)].map((to) => {
    const count = bins.reduce((sum, [value, binCount]) => (value >= from && value <= to ? sum + binCount : sum), 0);
    const bucket = { from, to, count };
    from = to + 1;
    return bucket;
  });
}

export function serializeBaselineVersion({ id, median, expected, histogram, fromDay, lastDay }: SiteBaseline) {
  return { versionId: id, median, expected, sampleCount: countSamples(histogram), fromDay, lastDay };
}

const serializeDistribution = (baseline: SiteBaseline) => ({
  ...serializeBaselineVersion(baseline),
  buckets: toBuckets(baseline.histogram),
});

export function serializeDaySummary({ day, versions }: SiteDay): z.output<typeof daySummarySchema> {
  const histogram = mergeHistograms(versions.map((summary) => summary.histogram));
  const [median, max] = [calculateQuantile(histogram, 0.5), calculateQuantile(histogram, 1)];
  return { day, count: countSamples(histogram), median, max };
}

/** Returns the baseline that each of `calls` was tested against. `findCall` finds a call of the same trace by its key. */
export async function loadCallBaselines(
  db: Db,
  calls: readonly CallRecord[],
  findCall: (callKey: string, sibling: CallRecord) => CallRecord | undefined,
): Promise<Map<CallRecord, z.output<typeof callBaselineSchema>>> {
  const tested = calls.flatMap((call) => {
    const origin = getDecidingCall(call, (key) => findCall(key, call));
    const { value = 0, baseline } = origin?.observation ?? {};
    const isUsed = call.verdict?.expected?.from === 'baseline';
    return baseline && isUsed
      ? { call, value, baseline, originSpanId: origin === call ? undefined : origin?.spanId }
      : [];
  });
  const versions = await findBaselineVersions(
    db,
    tested.map(({ baseline }) => baseline.id),
  );
  const distributions = new Map(Array.from(versions, ([id, version]) => [id, serializeDistribution(version)]));
  return new Map(
    tested.flatMap(({ call, baseline: { id, seriesId, limit }, ...measured }) => {
      const distribution = distributions.get(id);
      return distribution
        ? [[call, { id: seriesId, measure: getMeasure(seriesId), ...measured, limit, ...distribution }]]
        : [];
    }),
  );
}

/** A principal does not see the names of other principals' spans. */
function serializeLabels({ labels }: StoredSeries, viewer: string | undefined) {
  const { measure, principal, service, name, caller, model, template, steps } = labels;
  const stepNames = steps?.map((step) => {
    if (step.principal === '' || step.principal === principal) return step.name;
    return viewer === undefined ? `${step.principal}: ${step.name}` : step.principal;
  });
  const isNameVisible = viewer === undefined || measure === 'input' || measure === 'growth';
  return {
    measure,
    principal,
    service,
    name: (isNameVisible && name) || undefined,
    caller: caller || undefined,
    model: model || undefined,
    template: template || undefined,
    after: stepNames && ([...new Set(stepNames)].join(', ') || 'no step'),
  };
}

/** Loads the current state of each of `series`, and returns their serializer. */
export async function loadBaselineSerializer(db: Db, series: readonly StoredSeries[], viewer: string | undefined) {
  const settings = (await findSettings(db)).settings.attribution;
  const ids = series.map(({ id }) => id);
  const firstDays = new Map(ids.flatMap(listSeriesPath).map((id) => [id, END_OF_TIME]));
  const baselines = new SiteBaselines(await findSeriesHistories(db, firstDays), settings);
  const latestDays = await findLatestSiteDays(db, ids, 1);
  return (stored: StoredSeries): z.output<typeof baselineSchema> => {
    const { id } = stored;
    const baseline = listSeriesPath(id)
      .values()
      .map((pathId) => baselines.learn(pathId).current)
      .find(Boolean);
    const current = baseline && { ...serializeDistribution(baseline), limit: calculateLimit(id, baseline, settings) };
    const latest = latestDays.get(id)?.map(serializeDaySummary)[0];
    let state: z.output<typeof baselineSchema>['state'] = 'learning';
    if (current && baseline.seriesId !== id) state = 'borrowed';
    else if (current) state = latest && latest.median > current.limit ? 'shifted' : 'ready';
    return { id, ...serializeLabels(stored, viewer), state, current, latest };
  };
}
