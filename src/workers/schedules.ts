import { ScheduleAlreadyRunning, ScheduleNotFoundError, type ScheduleOptions } from '@temporalio/client';
import { getPeriodEnd, type Period } from '../common/time.js';
import { requirePeriodEnded } from '../ledger/period-service.js';
import { markSchedulesInstalled } from '../ledger/schedule-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import type { Settings } from '../settings/settings-schema.js';
import { getWorkflowId, KIND_ATTRIBUTE } from '../workflows/names.js';
import type { TemporalContext } from './connection.js';

function buildSchedules({ taskQueue }: TemporalContext, settings: Settings): ScheduleOptions[] {
  const buildStartAction = (kind: string, staticSummary: string, args: unknown[]) => ({
    scheduleId: getWorkflowId(taskQueue, kind),
    action: {
      type: 'startWorkflow' as const,
      workflowType: `${kind}Workflow`,
      workflowId: getWorkflowId(taskQueue, kind),
      taskQueue,
      args,
      staticSummary,
      typedSearchAttributes: [{ key: KIND_ATTRIBUTE, value: kind }],
    },
  });
  const everyMs = settings.reconcile.everySeconds * 1000;
  const priceSchedule: ScheduleOptions = {
    ...buildStartAction('prices', 'Download the price catalogue, and adopt it if it changed', []),
    spec: { intervals: [{ every: settings.prices.updateHours * 3_600_000 }] },
    policies: { overlap: 'SKIP', catchupWindow: '1 day' },
  };
  return [
    ...(settings.prices.updateHours > 0 ? [priceSchedule] : []),
    {
      ...buildStartAction('reconcile', 'Post the traces that are idle', [{ everything: false }]),
      spec: { intervals: [{ every: everyMs }] },
      // One run covers the work of all missed runs.
      policies: { overlap: 'SKIP', catchupWindow: Math.max(everyMs, 10_000) },
    },
    {
      ...buildStartAction('period', 'Close the billing period that has just ended', [{}]),
      spec: { calendars: [{ dayOfMonth: 1 }], timezone: 'UTC' },
      // Each firing closes a different period, so none may be skipped.
      policies: { overlap: 'ALLOW_ALL', catchupWindow: '366 days' },
    },
    {
      ...buildStartAction('audit', 'Prune span detail, and verify the ledger', []),
      spec: { calendars: [{ hour: 3 }], timezone: 'UTC' },
      policies: { overlap: 'SKIP', catchupWindow: '1 day' },
    },
  ];
}

/** Changes whenever a setting that the Schedules depend on does. */
export const getScheduleVersion = ({ reconcile, prices }: Settings): string =>
  `${reconcile.everySeconds} ${prices.updateHours}`;

export async function upsertSchedule({ client }: TemporalContext, schedule: ScheduleOptions): Promise<void> {
  try {
    await client.schedule.create(schedule);
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    await client.schedule.getHandle(schedule.scheduleId).update(({ state }) => ({ ...schedule, state }));
  }
}

export async function deleteSchedule({ client }: TemporalContext, scheduleId: string): Promise<void> {
  try {
    await client.schedule.getHandle(scheduleId).delete();
  } catch (error) {
    if (!(error instanceof ScheduleNotFoundError)) throw error;
  }
}

/** Creates the Schedules, or updates them to match the settings. A paused Schedule stays paused. */
export async function installSchedules(temporalContext: TemporalContext): Promise<void> {
  const { db, taskQueue } = temporalContext;
  const { settings } = await findSettings(db);
  if (settings.prices.updateHours === 0) await deleteSchedule(temporalContext, getWorkflowId(taskQueue, 'prices'));
  for (const schedule of buildSchedules(temporalContext, settings)) await upsertSchedule(temporalContext, schedule);
  await markSchedulesInstalled(db);
}

/** Backfills the period Schedule for the periods from `first` to `last`, inclusive. */
export async function backfillPeriods(
  { client, taskQueue }: TemporalContext,
  first: Period,
  last: Period,
): Promise<void> {
  requirePeriodEnded(last, new Date());
  const start = new Date(getPeriodEnd(first).getTime() - 1000);
  const end = new Date(getPeriodEnd(last).getTime() + 1000);
  await client.schedule.getHandle(getWorkflowId(taskQueue, 'period')).backfill({ start, end, overlap: 'ALLOW_ALL' });
}
