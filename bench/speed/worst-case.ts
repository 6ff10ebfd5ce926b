import { formatInteger, formatSeconds, measurePercentile, measureSeconds, type ResultRow } from './measure.js';
import { assertReportTotals, runCli, withServe } from './target.js';
import {
  type BenchmarkConfig,
  CONNECTIONS,
  measurePeakMemory,
  measureStorage,
  measureThroughput,
} from './throughput.js';

const READ_COUNT = 20;

/** Measures traffic in which a normally rare condition occurs in every trace. */
export async function runWorstCaseSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const rows: ResultRow[] = [];
  for (const [kind, label] of [
    ['single-call', 'Every call in a trace of its own'],
    ['relayed', 'Every call also in a trace of a gateway'],
    ['inflated', 'Every trace in one claim'],
  ] as const) {
    const traffic = await config.prepareTraffic(config.spans, { kind });
    const addRow = (workload: string, measured: string) => rows.push({ workload: `${label}: ${workload}`, measured });
    await withServe(async (target) => {
      const rate = await measureThroughput(target, traffic, 'protobuf', CONNECTIONS);
      addRow(`${formatInteger(traffic.spans)} spans`, `${formatInteger(rate)} spans/s`);
      addRow('peak memory', measurePeakMemory(target, traffic.spans).measured);
      addRow('storage', (await measureStorage(target, traffic.spans)).measured);
      addRow(
        'the report (p95)',
        formatSeconds(await measurePercentile(0.95, READ_COUNT, () => target.callApi('getReport', {}))),
      );
    });
    const elapsedSeconds = await measureSeconds(async () =>
      assertReportTotals(JSON.parse(await runCli('check', traffic.file, '--json')), traffic),
    );
    addRow('`check`', `${formatInteger(traffic.spans / elapsedSeconds)} spans/s`);
  }
  return rows;
}
