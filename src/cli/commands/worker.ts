import type { Command } from 'commander';
import type { TemporalService } from '../../workers/temporal-service.js';
import { defineCommand } from '../command.js';
import { acquireResourceWithTimeout, waitForStopSignal } from '../lifecycle.js';
import { printResult } from '../output.js';
import { openLocalLedger } from '../session.js';

export function addWorkerCommand(program: Command): void {
  defineCommand(
    program,
    'worker',
    'Run an additional worker. Once started, it reconnects after any outage of Postgres or Temporal.',
    ['worker', 'DATABASE_URL=postgresql://… TEMPORAL_ADDRESS=temporal:7233 spanledger worker'],
  ).action(async () => {
    const logger = (await import('../../common/logger.js')).createLogger();
    const ledger = await openLocalLedger('worker', { temporal: true, log: (line) => logger.warn(line) });
    const [temporalContext, { superviseWorker }] = await Promise.all([
      ledger.connectTemporal(),
      import('../../workers/supervisor.js'),
    ]);
    const temporal = ledger.services.temporal as TemporalService;
    const { firstAttempt } = await acquireResourceWithTimeout(
      async () => superviseWorker({ temporalContext, temporal, logger, schedules: false }),
      (supervisor) => supervisor.stop(),
    );
    await firstAttempt;
    const stopped = waitForStopSignal();
    await printResult(
      { taskQueue: temporalContext.taskQueue },
      ({ taskQueue }) => `Working on ${taskQueue}. Ctrl-C stops it.`,
    );
    await stopped;
  });
}
