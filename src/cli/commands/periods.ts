import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { OperationOutput } from '../../api/operations/index.js';
import { UserError } from '../../common/errors.js';
import { getPeriodEnd, HOUR_MS, addPeriods as offsetPeriod, type Period } from '../../common/time.js';
import { defineCommand, parsePeriodArgument } from '../command.js';
import { renderTable } from '../layout.js';
import { type Lines, printResult } from '../output.js';
import { type LedgerSession, openSession, runOperation } from '../session.js';
import { formatCommand, formatIdentifier, formatTimestamp } from '../text.js';

type PeriodState = OperationOutput<'closePeriod'>;

const CLOSE_TIMEOUT_MS = 30 * 60_000;
const POLL_INTERVAL_MS = 300;

const describeStatus = ({
  period,
  status,
  endsAt,
  graceEndsAt,
  closedAt = '',
  closedBy,
  approvedBy,
}: PeriodState): string =>
  ({
    open: () => `ends ${formatTimestamp(endsAt)}`,
    grace: () =>
      `accepts late spans until ${formatTimestamp(graceEndsAt)}${approvedBy ? `; approved by ${approvedBy}` : ''}`,
    'awaiting-approval': () => `run: periods approve ${period}`,
    ended: () => (approvedBy ? `approved by ${approvedBy}, and closing` : `run: periods close ${period}`),
    closed: () => `${formatTimestamp(closedAt)}${closedBy ? `, by ${closedBy}` : ''}`,
  })[status]();

const renderPeriods = (periods: PeriodState[]): Lines =>
  renderTable(periods, [
    { title: 'Period', cell: ({ period }) => period },
    { title: 'Status', cell: ({ status }) => formatIdentifier(status) },
    { title: '', cell: describeStatus },
  ]);

const renderClosedPeriod = (period: Period): Lines => [
  `${period} is closed, and its statements are issued.`,
  `  ${formatCommand(`statement PRINCIPAL --period ${period}`)}`,
];

/**
 * Waits until the Schedule has closed every period from `first` to `last` whose grace time is over. The command must
 * stay alive for that, because its worker may be the only one.
 */
async function waitUntilClosed(
  { call }: LedgerSession,
  first: Period,
  last: Period,
  timeoutMs = CLOSE_TIMEOUT_MS,
): Promise<PeriodState[]> {
  const { graceHours } = (await call('getSettings', {})).settings.periods;
  const duePeriods: Period[] = [];
  for (let period = first; period <= last; period = offsetPeriod(period, 1)) {
    if (getPeriodEnd(period).getTime() + graceHours * HOUR_MS <= Date.now()) duePeriods.push(period);
  }
  for (const deadline = Date.now() + timeoutMs; ; await sleep(POLL_INTERVAL_MS)) {
    const states = (await call('listPeriods', {})).items.filter(({ period }) => period >= first && period <= last);
    const closedPeriods = new Set(states.filter(({ status }) => status === 'closed').map(({ period }) => period));
    const openPeriod = duePeriods.find((period) => !closedPeriods.has(period));
    if (openPeriod === undefined || timeoutMs === 0) return states;
    if (Date.now() > deadline)
      throw new UserError('unavailable', `${openPeriod} is still closing. The close continues on any running worker.`);
  }
}

export function addPeriodsCommand(program: Command): void {
  const periods = defineCommand(program, 'periods', 'List and close billing periods', [
    'periods list',
    'periods close 2026-11',
  ]);

  defineCommand(
    periods,
    'list',
    'List the current period, and every period that is closed, backfilled or has bookings',
    ['periods list'],
  ).action(async () => {
    await printResult((await runOperation('listPeriods', {})).items, renderPeriods);
  });

  defineCommand(
    periods,
    'close',
    'Close a period that has ended. Pending traces are posted first. Its statements never change afterwards, and open cases carry forward.',
    ['periods close 2026-11'],
  )
    .argument('<month>', 'the period, such as 2026-11', parsePeriodArgument)
    .action(async (period: string) => {
      const { call } = await openSession({ temporal: true });
      await printResult(await call('closePeriod', { period }), () => renderClosedPeriod(period));
    });

  defineCommand(periods, 'approve', "Approve a period's close, if periods.requireApproval is set", [
    'periods approve 2026-11',
  ])
    .argument('<month>', 'the period, such as 2026-11', parsePeriodArgument)
    .action(async (period: string) => {
      const session = await openSession({ temporal: true });
      let state = await session.call('approvePeriod', { period });
      if (state.status !== 'grace') state = (await waitUntilClosed(session, period, period))[0] ?? state;
      await printResult(state, ({ status }) =>
        status === 'closed'
          ? renderClosedPeriod(period)
          : `${period} is approved, and closes once its grace time is over.`,
      );
    });

  defineCommand(periods, 'backfill', 'Close periods that ended before the Schedule was created', [
    'periods backfill 2026-11',
    'periods backfill 2026-08 2026-11',
  ])
    .argument('<first>', 'the first period, such as 2026-08', parsePeriodArgument)
    .argument('[last]', 'the last period (default: the first)', parsePeriodArgument)
    .action(async (first: string, last: string = first) => {
      const session = await openSession({ temporal: true });
      await session.call('backfillPeriods', { first, last });
      const { requireApproval } = (await session.call('getSettings', {})).settings.periods;
      const states = await waitUntilClosed(session, first, last, requireApproval ? 0 : CLOSE_TIMEOUT_MS);
      await printResult({ first, last, periods: states }, (result) =>
        requireApproval
          ? 'Backfill started. Each period closes after `spanledger periods approve MONTH`.'
          : renderPeriods(result.periods),
      );
    });
}
