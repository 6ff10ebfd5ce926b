import type { OperationInput, OperationName } from '../../src/api/operations/index.js';
import { DEFAULT_DIMENSIONS } from '../../src/settings/dimension-settings.js';
import { evaluateForecasts } from '../evaluation/forecast.js';
import {
  createLatencyRow,
  formatInteger,
  formatSeconds,
  measurePercentile,
  measureSeconds,
  type ResultRow,
} from './measure.js';
import { type BenchmarkTarget, withServe } from './target.js';
import {
  type BenchmarkConfig,
  CONNECTIONS,
  measurePeakMemory,
  measureStorage,
  measureThroughput,
} from './throughput.js';

const PERIOD = '2026-11';
const READ_COUNT = 20;
const INGEST_ROUNDS = 3;
const FORECAST_MONTHS = 2000;
const DIMENSIONS = { feature: 'app.feature', customer: 'app.customer.id', plan: 'app.plan' };
const NO_DIMENSIONS = Object.fromEntries(Object.keys(DEFAULT_DIMENSIONS).map((name) => [name, null]));

/** The two settings alternate, so that a change in the machine's speed affects both. */
async function measureIngestOverhead(config: BenchmarkConfig): Promise<ResultRow> {
  const traffic = await config.prepareTraffic(config.spans, { kind: 'tagged' });
  const measureRate = (dimensions: Record<string, null>) =>
    withServe(async (target) => {
      await setDimensions(target, dimensions);
      return measureThroughput(target, traffic, 'protobuf', CONNECTIONS);
    });
  const [withDefaults, without]: [number[], number[]] = [[], []];
  for (let round = 0; round < INGEST_ROUNDS; round++) {
    withDefaults.push(await measureRate({}));
    without.push(await measureRate(NO_DIMENSIONS));
  }
  const getMedian = (rates: number[]) => rates.sort((a, b) => a - b)[rates.length >> 1] as number;
  const ratio = getMedian(without) / getMedian(withDefaults);
  return {
    workload: 'Time per span with the default dimensions, against none',
    measured: `${formatInteger(getMedian(withDefaults))} against ${formatInteger(getMedian(without))} spans/s, ${ratio.toFixed(2)} times`,
    target: 'within 1.1 times',
    met: ratio <= 1.1,
  };
}

/** A receiver reads the settings on its first request, so call this before any span is sent. */
const setDimensions = ({ callApi }: BenchmarkTarget, dimensions: Record<string, string | null>) =>
  callApi('changeSettings', { dimensions });

async function measureQueries({ callApi }: BenchmarkTarget, totalUsd: string): Promise<ResultRow[]> {
  const period = PERIOD;
  const principal = 'product-0';
  const { token } = await callApi('createKey', { role: 'principal', principal });
  const { lines } = await callApi('getStatement', { period, principal });
  const line = lines.find(({ item }) => item === 'own')?.id;
  const coldSeconds = await measureSeconds(async () => {
    const breakdown = await callApi('querySpend', { period, by: ['customer'] });
    if (breakdown.totalUsd !== totalUsd) throw new Error(`Expected $${totalUsd}, and got $${breakdown.totalUsd}.`);
  });
  const rows: ResultRow[] = [
    {
      workload: 'First `spend --by customer`, which reads the month into memory',
      measured: formatSeconds(coldSeconds),
    },
  ];
  async function measure<Name extends OperationName>(
    label: string,
    name: Name,
    input: OperationInput<Name>,
    key?: string,
  ) {
    const seconds = await measurePercentile(0.95, READ_COUNT, () => callApi(name, input, key));
    rows.push(createLatencyRow(`${label} (p95)`, seconds, 0.2));
  }

  for (const by of ['principal', 'model', 'feature', 'customer', 'day,feature', 'feature,plan,model'])
    await measure(`\`spend --by ${by}\``, 'querySpend', { period, by: by.split(',') });
  const where = ['feature=feature-3'];
  await measure('`spend --by customer` for one feature and 9 days', 'querySpend', {
    from: `${period}-04`,
    to: `${period}-13`,
    by: ['customer'],
    where,
  });
  await measure('`spend --by customer` as a principal', 'querySpend', { period, by: ['customer'] }, token);
  const halves = { from: `${period}-16`, to: '2026-12-01', againstFrom: `${period}-01`, againstTo: `${period}-16` };
  await measure('`spend compare` of two half months', 'compareSpend', halves);
  await measure('The same for one feature', 'compareSpend', { ...halves, where });
  await measure('`traces list`', 'listTraces', { period });
  await measure('`traces list` for one customer', 'listTraces', { period, where: ['customer=customer-7'] });
  await measure('`traces list --conversations`', 'listConversations', { period });
  await measure('`spend forecast`', 'forecastSpend', { asOf: `${period}-25` });
  await measure('`spend spikes`', 'listSpendSpikes', { period });
  await measure("A statement's calls", 'listStatementCalls', { period, principal });
  await measure("A statement line's calls, by cost", 'listStatementCalls', { period, principal, line, sort: 'cost' });
  return rows;
}

export async function runSpendSuite(config: BenchmarkConfig): Promise<ResultRow[]> {
  const traffic = await config.prepareTraffic(config.largeSpans, { kind: 'tagged' });
  return withServe(async (target) => {
    await setDimensions(target, DIMENSIONS);
    await measureThroughput(target, traffic, 'protobuf', CONNECTIONS);
    const rows = await measureQueries(target, traffic.totalUsd);
    return [...rows, measurePeakMemory(target, traffic.spans), await measureStorage(target, traffic.spans)];
  });
}

export const runDimensionsSuite = async (config: BenchmarkConfig): Promise<ResultRow[]> => [
  await measureIngestOverhead(config),
];

export async function runForecastSuite({ seed }: BenchmarkConfig): Promise<ResultRow[]> {
  const formatPercent = (fraction: number) => `${(100 * fraction).toFixed(1)}%`;
  return evaluateForecasts(seed, FORECAST_MONTHS).map(({ dayOfMonth, count, error, straightLineError, coverage }) => ({
    workload: `Forecast on day ${dayOfMonth}, ${formatInteger(count)} generated months`,
    measured: `mean error ${formatPercent(error)}, range covers ${formatPercent(coverage)}`,
    target: `under a straight line's ${formatPercent(straightLineError)}`,
    met: error < straightLineError,
  }));
}
