import { sql } from 'kysely';
import { connectDatabase } from '../../src/database/connection.js';
import type { Encoding } from '../../src/formats/batch.js';
import { sendAll } from './exporters.js';
import { formatInteger, measureSeconds, type ResultRow } from './measure.js';
import { findMlflow, withMlflow } from './mlflow.js';
import {
  assertReportTotals,
  type BenchmarkTarget,
  readPeakMemoryMb,
  runCli,
  withServe,
  withTemporaryHome,
} from './target.js';
import { loadRequests, type Traffic, type TrafficSpec } from './traffic.js';

export interface BenchmarkConfig {
  spans: number;
  largeSpans: number;
  seed: number;
  /** Fleet traffic as protobuf in requests of 500 spans, unless `overrides` says otherwise. */
  prepareTraffic(spans: number, overrides?: Partial<TrafficSpec>): Promise<Traffic>;
}

export const CONNECTIONS = 4;

const WORKLOADS = {
  plain: { overrides: {}, connections: CONNECTIONS, spanFraction: 1 },
  text: { overrides: { kind: 'text' }, connections: CONNECTIONS, spanFraction: 1 / 5 },
  small: { overrides: { spansPerRequest: 10 }, connections: 50, spanFraction: 2 / 5 },
} as const;
type Workload = keyof typeof WORKLOADS;

/** MLflow's rate does not increase with larger inputs, and the full input would take it about 15 minutes. */
const PEER_SPAN_COUNT = 6000;

/** Spans per second, from the first request until every span is posted. */
export async function measureThroughput(
  target: BenchmarkTarget,
  traffic: Traffic,
  protocol: Encoding | 'grpc',
  connections: number,
) {
  const bodies = await loadRequests(traffic);
  const elapsedSeconds = await measureSeconds(async () => {
    await sendAll(target.createExporter(protocol), bodies, connections);
    await target.callApi('reconcile', {});
  });
  assertReportTotals(await target.callApi('getReport', {}), traffic);
  return traffic.spans / elapsedSeconds;
}

export async function measureStorage({ services }: BenchmarkTarget, spans: number): Promise<ResultRow> {
  const db = connectDatabase(services.databaseUrl, 1);
  const { rows } = await sql<{ bytes: number }>`select pg_database_size(current_database()) as bytes`.execute(db);
  await db.destroy();
  const bytes = (rows[0]?.bytes ?? Number.NaN) / spans;
  const workload = `Whole database after ${formatInteger(spans)} spans without text`;
  return { workload, measured: `${formatInteger(bytes)} bytes per span`, target: 'under 400', met: bytes < 400 };
}

export function measurePeakMemory({ server }: BenchmarkTarget, spans: number): ResultRow {
  const peak = readPeakMemoryMb(server);
  const workload = `Peak memory of \`serve\` over ${formatInteger(spans)} spans`;
  return {
    workload,
    measured: `${formatInteger(peak)} MB`,
    target: 'under 1 GB',
    met: Number.isNaN(peak) ? undefined : peak < 1000,
  };
}

async function measurePeerRates(
  config: BenchmarkConfig,
  rows: ResultRow[],
): Promise<Partial<Record<Workload, number>>> {
  const binDirectory = findMlflow();
  if (!binDirectory) {
    console.error('MLflow is not installed, so there is nothing to compare with. See docs/performance.md.');
    return {};
  }
  let runCount = 0;
  return withMlflow(binDirectory, async (peer) => {
    const run = async (name: Workload, connections: number, spans = PEER_SPAN_COUNT) =>
      peer.measureRate(
        await config.prepareTraffic(spans, { ...WORKLOADS[name].overrides, seed: config.seed + ++runCount }),
        connections,
      );
    await run('small', 8, 1000);
    // MLflow's rate depends on how connections are distributed over its two workers, so take the best of several runs.
    const rates = {
      plain: Math.max(await run('plain', 2), await run('plain', 12)),
      text: Math.max(await run('text', 2), await run('text', 12)),
      small: await run('small', WORKLOADS.small.connections),
    };
    const labels = { plain: 'without text', text: 'with text', small: 'small batches' };
    for (const name of ['plain', 'text', 'small'] as const) {
      rows.push({
        workload: `MLflow ${peer.version}, ${labels[name]}`,
        measured: `${formatInteger(rates[name])} spans/s`,
      });
    }
    return rates;
  });
}

export function createComparisonRow(
  workload: string,
  rate: number,
  referenceRate: number | undefined,
  referenceName: string,
  minRatio: number,
): ResultRow {
  const ratio = referenceRate && rate / referenceRate;
  const measured = `${formatInteger(rate)} spans/s${ratio ? `, ${ratio.toFixed(ratio < 5 ? 2 : 0)} times ${referenceName}` : ''}`;
  return {
    workload,
    measured,
    target: `${minRatio} times ${referenceName}`,
    met: ratio ? ratio >= minRatio : undefined,
  };
}

export async function runThroughputSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const rows: ResultRow[] = [];
  const peer = await measurePeerRates(config, rows);
  const plain = await config.prepareTraffic(config.spans);
  const protobufRate = await withServe(async (target) => {
    const rate = await measureThroughput(target, plain, 'protobuf', CONNECTIONS);
    rows.push(
      createComparisonRow(
        `${formatInteger(plain.spans)} spans without text, OTLP/protobuf`,
        rate,
        peer.plain,
        'MLflow',
        40,
      ),
    );
    rows.push(measurePeakMemory(target, plain.spans), await measureStorage(target, plain.spans));
    return rate;
  });

  for (const [name, label] of [
    ['text', 'with message text'],
    ['small', 'in requests of 10, over 50 connections'],
  ] as const) {
    const { overrides, spanFraction, connections } = WORKLOADS[name];
    const traffic = await config.prepareTraffic(config.spans * spanFraction, overrides);
    await withServe(async (target) => {
      const rate = await measureThroughput(target, traffic, 'protobuf', connections);
      rows.push(createComparisonRow(`${formatInteger(traffic.spans)} spans ${label}`, rate, peer[name], 'MLflow', 10));
      if (name === 'text')
        rows.push({
          ...measurePeakMemory(target, traffic.spans),
          workload: 'Peak memory of `serve` with message text',
        });
    });
  }

  const json = await config.prepareTraffic(config.spans, { encoding: 'json' });
  const ratesByProtocol = {
    'OTLP/JSON': await withServe((target) => measureThroughput(target, json, 'json', CONNECTIONS)),
    'OTLP/gRPC': await withServe((target) => measureThroughput(target, plain, 'grpc', CONNECTIONS)),
    '`reconcile FILE`, services started and stopped': await withTemporaryHome(async () => {
      const elapsedSeconds = await measureSeconds(async () =>
        assertReportTotals(JSON.parse(await runCli('reconcile', plain.file, '--json')), plain),
      );
      return plain.spans / elapsedSeconds;
    }),
  };
  for (const [workload, rate] of Object.entries(ratesByProtocol))
    rows.push(createComparisonRow(workload, rate, protobufRate, 'protobuf', 0.5));
  return rows;
}
