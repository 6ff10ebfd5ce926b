import { z } from 'zod';
import { UserError } from '../../common/errors.js';
import { addPeriods, getPeriodAt, getPeriodEnd, HOUR_MS, type Period } from '../../common/time.js';
import {
  insertBackfills,
  insertPeriodApproval,
  listBookedPeriods,
  loadPeriodCalendar,
} from '../../ledger/period-calendar-repository.js';
import { findPeriodClose } from '../../ledger/period-repository.js';
import { requirePeriodEnded } from '../../ledger/period-service.js';
import { findSettings } from '../../settings/settings-repository.js';
import { requireCompleteSources } from '../../sources/period-service.js';
import { requireTemporal } from '../availability.js';
import { defineOperation, type OperationContext, resolvePrincipalScope } from '../operation.js';
import { emptyInputSchema, periodSchema, timestampSchema } from '../schemas.js';

const MAX_BACKFILL_PERIODS = 120;

const periodStatusSchema = z.object({
  period: z.string(),
  status: z
    .enum(['open', 'grace', 'awaiting-approval', 'ended', 'closed'])
    .describe(
      '`ended` is past its grace time and not closed: close it or backfill it, unless the Schedule is doing so now',
    ),
  endsAt: timestampSchema,
  graceEndsAt: timestampSchema,
  approvedAt: timestampSchema.optional(),
  approvedBy: z.string().optional().describe('For the operator'),
  closedAt: timestampSchema.optional(),
  closedBy: z.string().optional().describe('For the operator'),
});

/** Returns the closed or backfilled periods, and a function that gives the current status of any period. */
async function loadPeriodStatuses({ db, caller }: OperationContext) {
  const { approvals, closes, backfilledPeriods, scheduledSince } = await loadPeriodCalendar(db);
  const { graceHours, requireApproval } = (await findSettings(db)).settings.periods;
  const now = new Date();

  function getStatus(period: Period): z.output<typeof periodStatusSchema> {
    const end = getPeriodEnd(period);
    const graceEnd = new Date(end.getTime() + graceHours * HOUR_MS);
    const approval = approvals.get(period);
    const dates = {
      period,
      endsAt: end.toISOString(),
      graceEndsAt: graceEnd.toISOString(),
      approvedAt: approval?.at.toISOString(),
      approvedBy: caller.role === 'operator' ? approval?.actor : undefined,
    };
    const close = closes.get(period);
    if (close) {
      const closedBy = caller.role === 'operator' ? close.closedBy : undefined;
      return { ...dates, status: 'closed', closedAt: close.closedAt.toISOString(), closedBy };
    }
    if (now < graceEnd) return { ...dates, status: now < end ? 'open' : 'grace' };
    const isScheduled = (scheduledSince !== null && scheduledSince < end) || backfilledPeriods.includes(period);
    return { ...dates, status: isScheduled && requireApproval && !approval ? 'awaiting-approval' : 'ended' };
  }
  return { closedOrBackfilled: [...closes.keys(), ...backfilledPeriods, ...approvals.keys()], getStatus };
}

export const listPeriods = defineOperation({
  method: 'GET',
  path: '/periods',
  summary: 'The current period and those that are closed, backfilled or have anything booked, newest first',
  access: 'principal',
  input: emptyInputSchema,
  output: z.object({
    items: z.array(periodStatusSchema.extend({ hasCalls: z.boolean().describe('For a principal, its own') })),
  }),
  async run(context) {
    const { closedOrBackfilled, getStatus } = await loadPeriodStatuses(context);
    const principal = resolvePrincipalScope(context.caller);
    const periodsWithCalls = await listBookedPeriods(context.db, 'usageTotals', principal);
    const periodsWithCharges = await listBookedPeriods(context.db, 'chargeTotals', principal);
    const periods = [
      ...new Set([getPeriodAt(new Date()), ...closedOrBackfilled, ...periodsWithCalls, ...periodsWithCharges]),
    ]
      .sort()
      .reverse();
    return { items: periods.map((period) => ({ ...getStatus(period), hasCalls: periodsWithCalls.includes(period) })) };
  },
});

export const closePeriod = defineOperation({
  method: 'POST',
  path: '/periods/{period}/close',
  summary: 'Reconcile and close a period that has ended, now, and wait until its statements are issued',
  access: 'operator',
  input: z.strictObject({ period: periodSchema }),
  output: periodStatusSchema,
  async run(context, { period }) {
    requirePeriodEnded(period, new Date());
    if (!(await findPeriodClose(context.db, period))) {
      await requireCompleteSources(context.db, period);
      const { closePeriodNow } = await import('../../workers/requests.js');
      await closePeriodNow(await requireTemporal(context), period, context.caller.actor);
    }
    return (await loadPeriodStatuses(context)).getStatus(period);
  },
});

export const approvePeriod = defineOperation({
  method: 'POST',
  path: '/periods/{period}/approve',
  summary: "Let the Schedule issue a period's statements once its grace time is over",
  access: 'operator',
  input: z.strictObject({ period: periodSchema }),
  output: periodStatusSchema,
  async run(context, { period }) {
    requirePeriodEnded(period, new Date());
    if (!(await findPeriodClose(context.db, period))) {
      if (!(await findSettings(context.db)).settings.periods.requireApproval) {
        const { signalPeriodApproval } = await import('../../activities/temporal-context.js');
        // A workflow may still be waiting from before the setting was turned off.
        if (!(await signalPeriodApproval(await requireTemporal(context), period))) {
          throw new UserError(
            'conflict',
            `Nothing is waiting for approval of ${period}: periods.requireApproval is not set. Close it instead.`,
          );
        }
      }
      await insertPeriodApproval(context.db, period, context.caller.actor);
      const { resumeApprovedPeriod } = await import('../../activities/temporal-context.js');
      await resumeApprovedPeriod(await requireTemporal(context), period);
    }
    return (await loadPeriodStatuses(context)).getStatus(period);
  },
});

export const backfillPeriods = defineOperation({
  method: 'POST',
  path: '/periods/backfill',
  summary: 'Have the Schedule close periods that ended before it was installed. It does not wait for them',
  access: 'operator',
  input: z.strictObject({ first: periodSchema, last: periodSchema.optional().describe('By default, the first') }),
  output: z.object({ first: z.string(), last: z.string() }),
  async run(context, { first, last = first }) {
    if (last < first) throw new UserError('invalid', `last (${last}) must not be before first (${first}).`);
    const periods: Period[] = [];
    for (let period = first; period <= last; period = addPeriods(period, 1)) periods.push(period);
    if (periods.length > MAX_BACKFILL_PERIODS) {
      throw new UserError(
        'too_large',
        `A backfill is limited to ${MAX_BACKFILL_PERIODS} periods, got ${periods.length}.`,
      );
    }
    const [schedules, { ScheduleNotFoundError }] = await Promise.all([
      import('../../workers/schedules.js'),
      import('@temporalio/client'),
    ]);
    try {
      await schedules.backfillPeriods(await requireTemporal(context), first, last);
    } catch (cause) {
      if (!(cause instanceof ScheduleNotFoundError)) throw cause;
      const message =
        'There is no Schedule yet: `spanledger serve` installs it. Until then, close each period manually.';
      throw new UserError('conflict', message, { cause });
    }
    await insertBackfills(context.db, periods, context.caller.actor);
    return { first, last };
  },
});
