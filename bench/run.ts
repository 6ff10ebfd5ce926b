import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { Argument, program } from 'commander';
import { runBackfillSuite } from './speed/backfill.js';
import { runBaselinesSuite } from './speed/baselines.js';
import { runCommandsSuite } from './speed/commands.js';
import { runDecisionsSuite } from './speed/decisions.js';
import { formatMarkdownTable, type ResultRow } from './speed/measure.js';
import { runScaleSuite } from './speed/scale.js';
import { runShapesSuite } from './speed/shapes.js';
import { runDimensionsSuite, runForecastSuite, runSpendSuite } from './speed/spend.js';
import { type BenchmarkConfig, runThroughputSuite } from './speed/throughput.js';
import { prepareTraffic } from './speed/traffic.js';
import { runWorkersSuite } from './speed/workers.js';
import { runWorstCaseSuite } from './speed/worst-case.js';

const SUITES = {
  throughput: runThroughputSuite,
  commands: runCommandsSuite,
  decisions: runDecisionsSuite,
  baselines: runBaselinesSuite,
  shapes: runShapesSuite,
  worst: runWorstCaseSuite,
  workers: runWorkersSuite,
  scale: runScaleSuite,
  backfill: runBackfillSuite,
  spend: runSpendSuite,
  dimensions: runDimensionsSuite,
  forecast: runForecastSuite,
};
type Suite = keyof typeof SUITES;

program
  .name('npm run bench --')
  .description(
    'Times Spanledger through its own interfaces, beside MLflow if that is installed, and checks every total.',
  )
  .addArgument(new Argument('[suites...]', 'what to measure; by default everything').choices(Object.keys(SUITES)))
  .option('--seed <n>', 'seed of the traffic; by default a new one', Number)
  .option('--spans <n>', 'size of the main input', Number, 500_000)
  .option('--large-spans <n>', 'size of the input for `scale` and `backfill` and `spend`', Number, 5_000_000)
  .option('--traffic <directory>', 'cache the generated traffic in this directory')
  .parse();

const options = program.opts<{ seed?: number; spans: number; largeSpans: number; traffic?: string }>();
const { seed = Math.floor(Math.random() * 1e6), spans, largeSpans } = options;
const trafficDirectory = options.traffic ?? mkdtempSync(join(tmpdir(), 'spanledger-traffic-'));
mkdirSync(trafficDirectory, { recursive: true });
const config: BenchmarkConfig = {
  seed,
  spans,
  largeSpans,
  prepareTraffic: (spanCount, overrides) =>
    prepareTraffic(trafficDirectory, {
      kind: 'fleet',
      spans: spanCount,
      spansPerRequest: 500,
      encoding: 'protobuf',
      seed,
      ...overrides,
    }),
};

console.log(
  `Seed ${seed}. ${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}.`,
);
const rows: ResultRow[] = [];
try {
  for (const suite of (program.args.length > 0 ? program.args : Object.keys(SUITES)) as Suite[]) {
    console.error(`Measuring ${suite}...`);
    rows.push(...(await SUITES[suite](config)));
  }
} finally {
  console.log(`\n${formatMarkdownTable(rows)}`);
  if (!options.traffic) rmSync(trafficDirectory, { recursive: true, force: true });
}
