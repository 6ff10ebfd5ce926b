import { toUsd } from '../../src/common/money.js';
import { connectDatabase } from '../../src/database/connection.js';
import { generateSiteTraffic } from '../traffic/call-sites.js';
import { encodeOtlpSpans } from '../traffic/otlp-encoder.js';
import { sendAll } from './exporters.js';
import { formatInteger, measureSeconds, type ResultRow } from './measure.js';
import { assertReportTotals, type BenchmarkTarget, runCli, withServe } from './target.js';
import { type BenchmarkConfig, CONNECTIONS, measureStorage } from './throughput.js';
import { calculateConversationCost } from './traffic.js';

const DAY_COUNT = 30;
/** On average, in one trace of every scenario. */
const SPANS_PER_ROUND = 54;
const TRACES_PER_REQUEST = 80;

function prepareRequests({ seed, spans: requestedSpans }: BenchmarkConfig) {
  const tracesPerDay = Math.ceil(requestedSpans / SPANS_PER_ROUND / DAY_COUNT);
  const options = { seed, fromDay: '2026-11-01', dayCount: DAY_COUNT, tracesPerDay, faultRate: 0.03, faultFactor: 10 };
  const traces = generateSiteTraffic(options);
  const bodies: Buffer[] = [];
  let [spanCount, cost] = [0, 0n];
  for (;;) {
    const spans = Array.from({ length: TRACES_PER_REQUEST }).flatMap(() => traces.next().value?.spans ?? []);
    if (spans.length === 0) return { bodies, spans: spanCount, totalUsd: toUsd(cost) };
    bodies.push(encodeOtlpSpans(spans, 'protobuf'));
    spanCount += spans.length;
    cost += calculateConversationCost(spans);
  }
}

async function formatReprocessedShare({ services }: BenchmarkTarget): Promise<string> {
  const db = connectDatabase(services.databaseUrl, 1);
  const { reprocessed, total } = await db
    .selectFrom('traces')
    .select(({ fn }) => [
      fn.countAll<number>().filterWhere('revision', '>', 1).as('reprocessed'),
      fn.countAll<number>().as('total'),
    ])
    .executeTakeFirstOrThrow();
  await db.destroy();
  return `${formatInteger(reprocessed)} of ${formatInteger(total)}`;
}

/** Measures traffic in which every call needs a baseline, beside the same traffic under the strict rule. */
export async function runBaselinesSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const traffic = prepareRequests(config);
  const rows: ResultRow[] = [];
  for (const learnBaselines of [true, false]) {
    const addRow = (workload: string, measured: string) =>
      rows.push({ workload: `Token counts only, learnBaselines=${learnBaselines}: ${workload}`, measured });
    await withServe(async (target) => {
      await runCli('settings', 'set', `attribution.learnBaselines=${learnBaselines}`);
      const elapsedSeconds = await measureSeconds(async () => {
        await sendAll(target.createExporter('protobuf'), traffic.bodies, CONNECTIONS);
        await target.callApi('reconcile', {});
      });
      assertReportTotals(await target.callApi('getReport', {}), traffic);
      addRow(`${formatInteger(traffic.spans)} spans`, `${formatInteger(traffic.spans / elapsedSeconds)} spans/s`);
      addRow('traces reprocessed', await formatReprocessedShare(target));
      addRow('storage', (await measureStorage(target, traffic.spans)).measured);
    });
  }
  return rows;
}
