import { once } from 'node:events';
import { isDownload, type Operation } from '../../src/api/operation.js';
import { type OperationName, operations } from '../../src/api/operations/index.js';
import type { Span } from '../../src/formats/span.js';
import { generateFleet } from '../traffic/fleet.js';
import {
  createLatencyRow,
  formatInteger,
  formatSeconds,
  measurePercentile,
  measureSeconds,
  type ResultRow,
} from './measure.js';
import { type BenchmarkTarget, readPeakMemoryMb, runCli, spawnCli, withServe } from './target.js';
import {
  type BenchmarkConfig,
  CONNECTIONS,
  measurePeakMemory,
  measureStorage,
  measureThroughput,
} from './throughput.js';

const PERIOD = '2026-11';
const RUN_COUNT = 15;
const READ_COUNT = 20;

/** Median times to post a new window of 2,000 spans, and one late span, at the end of the month. */
async function measureSmallPostings({ sendAndReconcile }: BenchmarkTarget, seed: number) {
  const startUs = Date.parse(`${PERIOD}-30`) * 1000;
  const windows = Array.from({ length: 2 * RUN_COUNT }, (_, run) =>
    [...generateFleet({ traces: 200, seed: seed + 1 + run, startUs, spreadUs: 120e6, inflatedFraction: 0 })].flatMap(
      ({ spans }) => spans,
    ),
  );
  const lateSpans = windows.map((spans) => spans.pop() as Span);
  for (const spans of windows.splice(RUN_COUNT)) await sendAndReconcile(spans);
  return {
    window: await measurePercentile(0.5, RUN_COUNT, (run) => sendAndReconcile(windows[run] as Span[])),
    late: await measurePercentile(0.5, RUN_COUNT, (run) => sendAndReconcile([lateSpans[run] as Span])),
  };
}

/** Times every GET operation whose required inputs are available, as the operator and as a principal. */
async function measureReads({ callApi }: BenchmarkTarget): Promise<{ name: string; time: number }[]> {
  const { cases, findings } = await callApi('getReport', {});
  const [{ id: caseId, emitter: principal, causes }] = cases as [(typeof cases)[number]];
  const { token } = await callApi('createKey', { role: 'principal', principal });
  const values = { period: PERIOD, principal, caseId, traceId: causes?.[0]?.traceId, findingId: findings[0]?.id };
  const times: { name: string; time: number }[] = [];
  for (const [name, operation] of Object.entries(operations) as [OperationName, Operation][]) {
    if (operation.method !== 'GET' || isDownload(operation)) continue;
    const pickValues = (names: string[]) =>
      Object.fromEntries(
        Object.entries(values).filter(([field]) => names.includes(field) && field in operation.input.shape),
      );
    const fields = Object.keys(values);
    const requiredFields = fields.filter(
      (field) => field === 'period' || operation.input.shape[field]?.safeParse(undefined).error,
    );
    if (!operation.input.safeParse(pickValues(requiredFields)).success) continue;
    const callers =
      operation.access === 'operator' || requiredFields.includes('findingId') ? [undefined] : [undefined, token];
    for (const caller of callers) {
      const time = await measurePercentile(0.95, READ_COUNT, () =>
        callApi(name, pickValues(requiredFields) as never, caller),
      );
      times.push({ name: `${name}${caller ? ' as a principal' : ''}`, time });
    }
  }
  return times.sort((a, b) => b.time - a.time);
}

async function measureExport(...args: string[]): Promise<ResultRow> {
  const child = spawnCli('export', ...args, '--period', PERIOD);
  let bytes = 0;
  let peak = 0;
  const memoryTimer = setInterval(() => {
    peak = readPeakMemoryMb(child) || peak;
  }, 50);
  child.stdout.on('data', (chunk: Buffer) => {
    bytes += chunk.length;
  });
  const time = await measureSeconds(() => once(child, 'exit'));
  clearInterval(memoryTimer);
  if (child.exitCode !== 0) throw new Error(`export ${args[0]} exited with code ${child.exitCode}.`);
  const measured = `${formatInteger(bytes / 1e6)} MB in ${formatSeconds(time)}, with ${formatInteger(peak)} MB of memory`;
  return { workload: `\`export ${args[0]}\``, measured, target: 'bounded memory', met: peak < 1000 };
}

const createRatioRow = (workload: string, measured: string, ratio: number): ResultRow => ({
  workload,
  measured: `${measured}, ${ratio.toFixed(2)} times`,
  target: 'within 1.3 times',
  met: ratio <= 1.3,
});

export async function runScaleSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const [defaultTraffic, largeTraffic] = [
    await config.prepareTraffic(config.spans),
    await config.prepareTraffic(config.largeSpans),
  ];
  const defaultRate = await withServe((target) => measureThroughput(target, defaultTraffic, 'protobuf', CONNECTIONS));
  const emptyLedgerTimes = await withServe((target) => measureSmallPostings(target, config.seed));
  return withServe(async (target) => {
    const rate = await measureThroughput(target, largeTraffic, 'protobuf', CONNECTIONS);
    const size = formatInteger(largeTraffic.spans);
    const rows = [
      createRatioRow(
        `Time per span over ${size} spans, against ${formatInteger(defaultTraffic.spans)}`,
        `${formatInteger(rate)} spans/s`,
        defaultRate / rate,
      ),
      measurePeakMemory(target, largeTraffic.spans),
      await measureStorage(target, largeTraffic.spans),
    ];
    const fullLedgerTimes = await measureSmallPostings(target, config.seed);
    rows.push(
      createRatioRow(
        `With ${size} stored: a new window, against an empty ledger`,
        formatSeconds(fullLedgerTimes.window),
        fullLedgerTimes.window / emptyLedgerTimes.window,
      ),
      createRatioRow(
        'The same for one late span',
        formatSeconds(fullLedgerTimes.late),
        fullLedgerTimes.late / emptyLedgerTimes.late,
      ),
    );

    const times = await measureReads(target);
    console.error(times.map(({ name, time }) => `  ${name}: ${formatSeconds(time)}`).join('\n'));
    const [slowest] = times as [(typeof times)[number]];
    rows.push(
      createLatencyRow(`Slowest of ${times.length} API reads (p95): ${slowest.name}`, slowest.time, 0.2),
      createLatencyRow('`periods close`', await measureSeconds(() => runCli('periods', 'close', PERIOD)), 30),
      createLatencyRow('`verify`', await measureSeconds(() => runCli('verify')), 60),
      await measureExport('focus'),
      await measureExport('calls'),
    );
    return rows;
  });
}
