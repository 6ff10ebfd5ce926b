import { createLatencyRow, measurePercentile, type ResultRow } from './measure.js';
import { assertReportTotals, runCli, withTemporaryHome } from './target.js';
import type { BenchmarkConfig } from './throughput.js';

const RUN_COUNT = 7;

/** Measures the wall-clock time of whole commands, as the median of `RUN_COUNT` runs. */
export async function runCommandsSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const smallTraffic = await config.prepareTraffic(100, { encoding: 'json' });
  const textTraffic = await config.prepareTraffic(30, { kind: 'text', encoding: 'json' });
  const perRunTraffic = await Promise.all(
    Array.from({ length: RUN_COUNT }, (_, run) =>
      config.prepareTraffic(100, { encoding: 'json', seed: config.seed + run + 1 }),
    ),
  );
  const measureCheck = (traffic: typeof smallTraffic) =>
    measurePercentile(0.5, RUN_COUNT, async () =>
      assertReportTotals(JSON.parse(await runCli('check', traffic.file, '--json')), traffic),
    );
  return withTemporaryHome(async () => {
    assertReportTotals(JSON.parse(await runCli('reconcile', smallTraffic.file, '--json')), smallTraffic);
    const reconcileSeconds = await measurePercentile(0.5, RUN_COUNT, (run) =>
      runCli('reconcile', perRunTraffic[run]?.file as string, '--json'),
    );
    return [
      createLatencyRow('`--help`', await measurePercentile(0.5, RUN_COUNT, () => runCli('--help')), 0.2),
      createLatencyRow('`check` on 100 spans', await measureCheck(smallTraffic), 0.5),
      createLatencyRow(
        `\`check\` on ${textTraffic.spans} spans with message text`,
        await measureCheck(textTraffic),
        0.5,
      ),
      createLatencyRow('Warm `reconcile` of 100 new spans, services started and stopped', reconcileSeconds, 4),
    ];
  });
}
