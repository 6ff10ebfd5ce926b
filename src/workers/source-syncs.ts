import { type ScheduleOptions, WorkflowFailedError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { UserError } from '../common/errors.js';
import { formatInstant, formatRange } from '../common/time-format.js';
import { DEFAULT_TAIL_SECONDS } from '../sources/completeness.js';
import type { Source } from '../sources/source-repository.js';
import type { SyncResult } from '../sources/sync-service.js';
import type { TimeRange } from '../sources/time-ranges.js';
import type { syncWorkflow } from '../workflows/index.js';
import { getWorkflowId, KIND_ATTRIBUTE } from '../workflows/names.js';
import type { TemporalContext } from './connection.js';
import { deleteSchedule, upsertSchedule } from './schedules.js';

const SEARCH_ATTRIBUTES = [{ key: KIND_ATTRIBUTE, value: 'sync' }];

/** Starts a sync of `range`, or joins the one that is running. */
export async function startSourceSync({ client, taskQueue }: TemporalContext, source: string, range: TimeRange) {
  const handle = await client.workflow.start<typeof syncWorkflow>('syncWorkflow', {
    workflowId: getWorkflowId(taskQueue, `sync-${source}-${formatInstant(range.fromMs)}-${formatInstant(range.toMs)}`),
    workflowIdConflictPolicy: 'USE_EXISTING',
    taskQueue,
    args: [{ source, range }],
    staticSummary: `Fetch ${formatRange(range)} from ${source}`,
    typedSearchAttributes: SEARCH_ATTRIBUTES,
  });
  const waitForResult = (): Promise<SyncResult> =>
    handle.result().catch((error) => {
      const failure = error instanceof WorkflowFailedError ? error.cause : undefined;
      const isSourceFailure = failure instanceof ApplicationFailure && failure.type?.startsWith('Source');
      throw isSourceFailure ? new UserError('conflict', failure.message) : error;
    });
  return { workflowId: handle.workflowId, waitForResult };
}

export function buildTailSchedules({ taskQueue }: TemporalContext, sources: readonly Source[]): ScheduleOptions[] {
  return sources.flatMap(({ name, config: { tailSeconds = DEFAULT_TAIL_SECONDS } }): ScheduleOptions[] => {
    if (tailSeconds === 0) return [];
    const id = getWorkflowId(taskQueue, `tail-${name}`);
    return [
      {
        scheduleId: id,
        action: {
          type: 'startWorkflow',
          workflowType: 'syncWorkflow',
          workflowId: id,
          taskQueue,
          args: [{ source: name }],
          staticSummary: `Fetch new and late spans from ${name}`,
          typedSearchAttributes: SEARCH_ATTRIBUTES,
        },
        spec: { intervals: [{ every: tailSeconds * 1000 }] },
        // One run covers the work of all missed runs.
        policies: { overlap: 'SKIP', catchupWindow: Math.max(tailSeconds * 1000, 10_000) },
      },
    ];
  });
}

/** Installs `schedules`, and deletes every other tail Schedule. The list of Schedules can omit recent `previous` ones. */
export async function installTailSchedules(
  temporalContext: TemporalContext,
  schedules: readonly ScheduleOptions[],
  previous: readonly ScheduleOptions[] = [],
): Promise<void> {
  const { client, taskQueue } = temporalContext;
  const obsoleteIds = new Set(previous.map(({ scheduleId }) => scheduleId));
  for await (const { scheduleId } of client.schedule.list()) {
    if (scheduleId.startsWith(getWorkflowId(taskQueue, 'tail-'))) obsoleteIds.add(scheduleId);
  }
  for (const schedule of schedules) {
    obsoleteIds.delete(schedule.scheduleId);
    await upsertSchedule(temporalContext, schedule);
  }
  for (const scheduleId of obsoleteIds) await deleteSchedule(temporalContext, scheduleId);
}
