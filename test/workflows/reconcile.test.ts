import { expect } from 'vitest';
import { startReconcile } from '../../src/workers/requests.js';
import { startWorker } from '../../src/workers/worker.js';
import { createInflatedTrace } from '../support/ledger.js';
import { getCaseWorkflow, ledgerTest as test } from '../support/ledger-test.js';

test('a run with a long history continues as new, and still counts and follows up all its windows', async ({
  ledger,
}) => {
  await ledger.configure('reconcile', { windowSpans: 4 });
  await ledger.send([1, 2, 3].flatMap((trace) => createInflatedTrace({ trace })));
  await ledger.worker.stop();
  const run = await startReconcile(ledger.temporalContext);
  // Temporal suggests continue-as-new at 4 MiB of history.
  for (let count = 0; count < 10; count++) await run.signal('padding', 'x'.repeat(450_000));

  const worker = await startWorker(ledger.temporalContext, ledger.temporal);
  expect(await run.result().finally(() => worker.stop())).toEqual({ windows: 3, spans: 12 });
  expect((await run.describe()).runId).not.toBe(run.firstExecutionRunId);
  expect((await getCaseWorkflow(ledger, 'C1').describe()).status.name).toBe('RUNNING');
});
