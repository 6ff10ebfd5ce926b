import { z } from 'zod';
import type { BaselineReset } from '../../baselines/sites/learning.js';
import { getSampleValues, listLatestSamples } from '../../baselines/sites/site-days.js';
import {
  findLatestSiteDays,
  findSeries,
  listBaselineVersions,
  listFinestSeries,
  type StoredSeries,
} from '../../baselines/sites/site-query-repository.js';
import { UserError } from '../../common/errors.js';
import { toUsd } from '../../common/money.js';
import { type Day, toDay } from '../../common/time.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import { resetBaselines, sumReleasableHolds } from '../../reconciliation/baseline-reset-service.js';
import { type Caller, defineOperation, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import {
  daySchema,
  labelSchema,
  principalFilterSchema,
  ruleChangeSchema,
  timestampSchema,
  usdSchema,
} from '../schemas.js';
import {
  baselineSchema,
  baselineVersionSchema,
  daySummarySchema,
  loadBaselineSerializer,
  serializeBaselineVersion,
  serializeDaySummary,
} from '../views/baseline.js';

const MAX_DAYS = 60;
const MAX_VERSIONS = 30;
const MAX_RESETS = 100;

/** A baseline belongs to the principal that makes its calls. Any other principal's is reported as not found. */
async function getVisibleSeries(db: Db, caller: Caller, id: string): Promise<StoredSeries> {
  const principal = resolvePrincipalScope(caller);
  const series = await findSeries(db, id);
  if (series && (principal === undefined || principal === series.labels.principal)) return series;
  throw new UserError('not_found', `There is no baseline ${id}${principal ? ` of ${principal}` : ''}.`);
}

/** If the series' last calls all exceed its limit, their size stays normal even when most of that day is smaller. */
async function createReset(db: Db, series: StoredSeries, fromDay: Day | undefined): Promise<BaselineReset> {
  const days = (await findLatestSiteDays(db, [series.id], 1)).get(series.id) ?? [];
  const limit = (await loadBaselineSerializer(db, [series], undefined))(series).current?.limit ?? Infinity;
  const latestValues = getSampleValues(listLatestSamples(days.flatMap(({ versions }) => versions)));
  const isShifted = latestValues.length > 0 && latestValues.every((value) => value > limit);
  return {
    fromDay: fromDay ?? days[0]?.day ?? toDay(Date.now() * 1000),
    minExpected: isShifted ? Math.min(...latestValues) : undefined,
  };
}

export const listBaselines = defineOperation({
  method: 'GET',
  path: '/baselines',
  summary: 'What each call site normally takes, by principal and service',
  access: 'principal',
  input: z.strictObject({ principal: principalFilterSchema, ...paginationFields }),
  output: createPageSchema(baselineSchema),
  run: ({ db: pool, caller }, { principal, ...page }) =>
    withSnapshot(pool, async (db) => {
      const rows = await listFinestSeries(
        db,
        resolvePrincipalScope(caller, principal),
        toKeysetRange(page, labelSchema),
      );
      return toPage(
        rows,
        page.limit,
        (row) => row.id,
        await loadBaselineSerializer(db, rows, resolvePrincipalScope(caller)),
      );
    }),
});

export const getBaseline = defineOperation({
  method: 'GET',
  path: '/baselines/{baselineId}',
  summary: 'A baseline with its distribution, its latest days, the versions that verdicts used, and its resets',
  access: 'principal',
  input: z.strictObject({ baselineId: labelSchema }),
  output: baselineSchema.extend({
    days: z
      .array(daySummarySchema)
      .describe(`All observations, anomalous or not, of the latest ${MAX_DAYS} days that have any`),
    versions: z.array(baselineVersionSchema).describe(`The latest ${MAX_VERSIONS}, newest first`),
    resets: z.array(
      z.object({ fromDay: z.string(), minExpected: z.int().optional(), actor: z.string(), at: timestampSchema }),
    ),
  }),
  run: ({ db: pool, caller }, { baselineId }) =>
    withSnapshot(pool, async (db) => {
      const series = await getVisibleSeries(db, caller, baselineId);
      const serialize = await loadBaselineSerializer(db, [series], resolvePrincipalScope(caller));
      return {
        ...serialize(series),
        days: (await findLatestSiteDays(db, [baselineId], MAX_DAYS)).get(baselineId)?.map(serializeDaySummary) ?? [],
        versions: (await listBaselineVersions(db, baselineId, MAX_VERSIONS)).map(serializeBaselineVersion),
        resets: series.resets,
      };
    }),
});

export const resetBaseline = defineOperation({
  method: 'POST',
  path: '/baselines/{baselineId}/reset',
  summary:
    'Accept what a call site now takes as normal, and learn again. Undecided holds that it explains are released',
  access: 'principal',
  input: z.strictObject({
    baselineId: labelSchema,
    fromDay: daySchema.optional().describe('The first day to learn from. By default, the latest day that has a call'),
    dryRun: z.boolean().default(false).describe('Only report what would be released'),
  }),
  output: ruleChangeSchema.extend({
    principal: z.string().describe('Who is billed for the released calls'),
    fromDay: z.string(),
    heldCalls: z.int(),
    heldUsd: usdSchema.describe('The most that is released: the undecided holds on this baseline from `fromDay`'),
  }),
  async run({ db, caller }, { baselineId, fromDay, dryRun }) {
    const series = await getVisibleSeries(db, caller, baselineId);
    if (series.resets.length >= MAX_RESETS) {
      throw new UserError('too_large', `A baseline may be reset at most ${MAX_RESETS} times.`);
    }
    const reset = await createReset(db, series, fromDay);
    const { calls, held } = await sumReleasableHolds(db, series, reset);
    return {
      principal: series.labels.principal,
      fromDay: reset.fromDay,
      heldCalls: calls,
      heldUsd: toUsd(held),
      tracesToRework: dryRun ? 0 : await resetBaselines(db, new Map([[baselineId, reset]]), caller.actor),
    };
  },
});
