import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrently } from '../../src/common/map-concurrently.js';
import { addDays, toDay } from '../../src/common/time.js';
import { decodeDocument } from '../../src/formats/document.js';
import { splitDocuments } from '../../src/formats/framing.js';
import type { Span } from '../../src/formats/span.js';
import type { SourceConfig } from '../../src/sources/source-config.js';
import { startClickHouse } from '../stores/clickhouse.js';
import { hasEngine } from '../stores/engines.js';
import { createExporterKey, startMinio } from '../stores/minio.js';
import { formatInteger, measureSeconds, type ResultRow } from './measure.js';
import { assertReportTotals, withServe } from './target.js';
import {
  type BenchmarkConfig,
  CONNECTIONS,
  createComparisonRow,
  measurePeakMemory,
  measureThroughput,
} from './throughput.js';
import type { Traffic } from './traffic.js';

const ROWS_PER_INSERT = 50_000;
const POLL_INTERVAL_MS = 250;

/** Passes each export request of `traffic` to `store`. Returns the range of days that the spans start in. */
async function loadStore({ file }: Traffic, store: (spans: Span[], body: Buffer) => Promise<unknown>, concurrency = 1) {
  const days = new Set<string>();
  const stored = mapConcurrently(
    splitDocuments(createReadStream(file)),
    async (document) => {
      const { spans } = decodeDocument(document);
      for (const { startUs } of spans) days.add(toDay(startUs));
      await store(spans, document.bytes);
    },
    concurrency,
  );
  await Array.fromAsync(stored);
  const sortedDays = [...days].sort();
  return { from: sortedDays[0] as string, to: addDays(sortedDays.at(-1) as string, 1) };
}

/** Times a sync until every span is posted. The store runs on the same cores. */
function measureSync(traffic: Traffic, config: SourceConfig, range: { from: string; to: string }, otlpRate: number) {
  return withServe(async (target): Promise<ResultRow[]> => {
    await target.callApi('addSource', { name: 'store', ...config, tailSeconds: 0 });
    const elapsedSeconds = await measureSeconds(async () => {
      // Polled, because `fetch` would time out after five minutes.
      await target.callApi('syncSource', { name: 'store', ...range, wait: false });
      for (;;) {
        await sleep(POLL_INTERVAL_MS);
        const [source] = (await target.callApi('listSources', {})).items;
        if (source?.lastError) throw new Error(source.lastError.message);
        if (source?.lagSeconds !== undefined) break;
      }
      await target.callApi('reconcile', {});
    });
    assertReportTotals(await target.callApi('getReport', {}), traffic);
    const workload = `Backfill of ${formatInteger(traffic.spans)} spans from ${config.type}`;
    return [
      createComparisonRow(workload, traffic.spans / elapsedSeconds, otlpRate, 'OTLP', 0.5),
      { ...measurePeakMemory(target, traffic.spans), workload: `Peak memory of \`serve\` in that backfill` },
    ];
  });
}

async function measureClickHouse(traffic: Traffic, otlpRate: number): Promise<ResultRow[]> {
  await using clickHouse = await startClickHouse();
  const insertSpans = await clickHouse.createTable('otel_traces', 'map');
  const buffered: Span[] = [];
  const range = await loadStore(traffic, async (spans) => {
    if (buffered.push(...spans) >= ROWS_PER_INSERT) await insertSpans(buffered.splice(0));
  });
  if (buffered.length > 0) await insertSpans(buffered);
  await clickHouse.runQuery('OPTIMIZE TABLE otel_traces FINAL');
  return await measureSync(traffic, { type: 'clickhouse', url: clickHouse.url }, range, otlpRate);
}

async function measureS3(traffic: Traffic, otlpRate: number): Promise<ResultRow[]> {
  await using minio = await startMinio();
  Object.assign(process.env, minio.env);
  const putRequest = ([first]: Span[], body: Buffer) =>
    minio.putObject(createExporterKey('traces', (first as Span).endUs / 1000, 'binpb'), body);
  const range = await loadStore(traffic, putRequest, CONNECTIONS);
  const config = { type: 's3' as const, url: `${minio.bucketUrl}/traces`, endpoint: minio.endpoint };
  return await measureSync(traffic, config, range, otlpRate);
}

export async function runBackfillSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const traffic = await config.prepareTraffic(config.largeSpans);
  const otlpRate = await withServe((target) => measureThroughput(target, traffic, 'protobuf', CONNECTIONS));
  return [
    { workload: `${formatInteger(traffic.spans)} spans by OTLP`, measured: `${formatInteger(otlpRate)} spans/s` },
    ...(hasEngine('chdb') ? await measureClickHouse(traffic, otlpRate) : []),
    ...(hasEngine('minio') ? await measureS3(traffic, otlpRate) : []),
  ];
}
