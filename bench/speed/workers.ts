import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import type { Report } from '../../src/reporting/types.js';
import type { TemporalService } from '../../src/workers/temporal-service.js';
import { formatInteger, type ResultRow } from './measure.js';
import { spawnCli, stopChild, withServe } from './target.js';
import { type BenchmarkConfig, CONNECTIONS, measureThroughput } from './throughput.js';

/** Excludes outlier labels, which depend on the baseline at evaluation time and so may differ between runs. */
const pickAmounts = ({ spans, calls, tokens, usd, principals }: Report) => ({ spans, calls, tokens, usd, principals });

/**
 * Reads from Temporal's histories the number of windows, the number of workers that ran them, and their peak
 * concurrency.
 */
async function readWindowStats({ connectionOptions, namespace }: TemporalService) {
  const client = new Client({ connection: await Connection.connect(connectionOptions), namespace });
  const identities = new Set<string>();
  const runs: { from: number; to: number }[] = [];
  for await (const run of client.workflow.list({ query: "WorkflowType = 'windowWorkflow'" })) {
    runs.push({ from: run.startTime.getTime(), to: run.closeTime?.getTime() ?? Date.now() });
    for (const event of (await client.workflow.getHandle(run.workflowId).fetchHistory()).events ?? []) {
      const identity = event.activityTaskCompletedEventAttributes?.identity;
      if (identity) identities.add(identity);
    }
  }
  await client.connection.close();
  const maxConcurrency = Math.max(
    ...runs.map(({ from }) => runs.filter((other) => other.from <= from && from < other.to).length),
  );
  return { windows: runs.length, workers: identities.size, maxConcurrency };
}

const WORKER_START_MS = 3000;

export async function runWorkersSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const traffic = await config.prepareTraffic(config.spans);
  const run = (extraWorkerCount: number) =>
    withServe(async (target) => {
      const children = Array.from({ length: extraWorkerCount }, () => spawnCli('worker'));
      try {
        await sleep(WORKER_START_MS);
        const rate = await measureThroughput(target, traffic, 'protobuf', CONNECTIONS);
        const report = await target.callApi('getReport', {});
        return {
          rate,
          amounts: pickAmounts(report),
          ...(await readWindowStats(target.services.temporal as TemporalService)),
        };
      } finally {
        await Promise.all(children.map(stopChild));
      }
    });
  const [oneWorker, threeWorkers] = [await run(0), await run(2)];
  const hasSameAmounts = isDeepStrictEqual(oneWorker.amounts, threeWorkers.amounts);
  return [
    {
      workload: `Three workers on ${formatInteger(traffic.spans)} spans`,
      measured: `${formatInteger(threeWorkers.rate)} spans/s; ${threeWorkers.windows} windows on ${threeWorkers.workers} workers, ${threeWorkers.maxConcurrency} at once`,
      target: 'the same amounts as one',
      met: hasSameAmounts && threeWorkers.maxConcurrency > 1,
    },
  ];
}
