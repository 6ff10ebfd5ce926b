// Injects faults into generated conversations and scores the findings against the ground truth. Prints Markdown tables.
import { parseArgs } from 'node:util';
import { DEFAULT_SETTINGS } from '../src/settings/settings-schema.js';
import { checkSpans, scoreSiteClaims } from './evaluation/call-sites.js';
import { createClaimDetector } from './evaluation/claims.js';
import {
  calculateProportion,
  createGateDetector,
  detectEarliestFlagged,
  detectHighestScore,
  type Proportion,
  scoreDetector,
} from './evaluation/metrics.js';
import { generateLabelledTraces, type LabelledTrace, runGate } from './evaluation/pipeline.js';
import { generateSiteTraffic } from './traffic/call-sites.js';
import type { TrafficOptions } from './traffic/conversations.js';
import { DRIFTS, type Drift, type EchoForm } from './traffic/faults.js';

type Scenario = Omit<TrafficOptions, 'seed'>;
/** For each row, its proportions by column. */
type TableRows = Map<string, Record<string, Proportion>>;

const { values } = parseArgs({
  options: { seeds: { type: 'string', default: '201,202,203' }, 'counts-only': { type: 'boolean' } },
});
const seeds = values.seeds.split(',').map(Number);
if (!seeds.every(Number.isInteger)) throw new Error(`--seeds must be comma-separated integers, got ${values.seeds}`);

const echoForms: EchoForm[] = ['verbatim', 'base64', 'partial', 'spaced'];
const LIVE_WINDOW_TRACES = 5;
const getTraces = (labelledTraces: LabelledTrace[]) => labelledTraces.map(({ trace }) => trace);

/** Aggregates one table over all seeds and prints it. */
async function printTable(
  title: string,
  scenarios: Record<string, Scenario>,
  measure: (labelledTraces: LabelledTrace[], scenario: string) => Record<string, Record<string, Proportion>>,
): Promise<void> {
  const rows: TableRows = new Map();
  for (const [name, scenario] of Object.entries(scenarios)) {
    for (const seed of seeds) {
      for (const [method, proportions] of Object.entries(
        measure(await generateLabelledTraces({ ...scenario, seed }), name),
      )) {
        const key = method ? `${name} | ${method}` : name;
        rows.set(key, mergeProportions(rows.get(key), proportions));
      }
    }
  }
  printRows(title, rows);
}

function printRows(title: string, rows: TableRows): void {
  const [firstKey = '', firstRow = {}] = [...rows][0] ?? [];
  const headers = [title, ...(firstKey.includes('|') ? ['Method'] : []), ...Object.keys(firstRow)];
  console.log(`| ${headers.join(' | ')} |\n|${'---|'.repeat(headers.length)}`);
  for (const [key, proportions] of rows)
    console.log(`| ${key} | ${Object.values(proportions).map(formatProportion).join(' | ')} |`);
  console.log();
}

function mergeProportions(
  previous: Record<string, Proportion> | undefined,
  proportions: Record<string, Proportion>,
): Record<string, Proportion> {
  const add = ({ hits, total }: Proportion, other: Proportion = { hits: 0, total: 0 }) => ({
    hits: hits + other.hits,
    total: total + other.total,
  });
  return Object.fromEntries(
    Object.entries(proportions).map(([column, proportion]) => [column, add(proportion, previous?.[column])]),
  );
}

function formatProportion({ hits, total }: Proportion): string {
  if (total === 0) return '';
  return total < 50 ? `${hits} of ${total}` : `${(hits / total).toFixed(3)} (${total})`;
}

/** Prints the claims found from token counts alone, and the share of spend quarantined with and without baselines. */
async function printCountsTable(faultFactor: number): Promise<void> {
  const rows: TableRows = new Map();
  const quarantinedShares = { learned: [] as string[], strict: [] as string[] };
  const strictSettings = {
    ...DEFAULT_SETTINGS,
    attribution: { ...DEFAULT_SETTINGS.attribution, learnBaselines: false },
  };
  for (const seed of seeds) {
    const options = { seed, fromDay: '2026-11-01', dayCount: 30, tracesPerDay: 25, faultRate: 0.03, faultFactor };
    const traces = [...generateSiteTraffic(options)];
    const spans = traces.flatMap((trace) => trace.spans);
    const reports = { learned: await checkSpans(spans), strict: await checkSpans(spans, strictSettings) };
    for (const [label, row] of scoreSiteClaims(traces, reports.learned))
      rows.set(label, mergeProportions(rows.get(label), row));
    for (const rule of ['learned', 'strict'] as const) {
      const { quarantined, total } = reports[rule].usd;
      quarantinedShares[rule].push((Number(quarantined) / Number(total)).toFixed(3));
    }
  }
  printRows(`Token counts only, faults of ${faultFactor} times`, rows);
  const { learned, strict } = quarantinedShares;
  console.log(`Share of spend quarantined, by seed: ${learned.join(', ')}. Without baselines: ${strict.join(', ')}.\n`);
}

for (const faultFactor of [10, 4]) await printCountsTable(faultFactor);
if (values['counts-only']) process.exit(0);

const scoredScenario = { traces: 1000, scores: true, faults: { echo: 0.08 }, echoForms };
await printTable(
  'Supplied scores',
  {
    'One leak': scoredScenario,
    'Rewritten history': { ...scoredScenario, rewriteHistory: true },
    'Echoes share no text': { ...scoredScenario, echoForms: ['described'] },
    'Two leaks': { ...scoredScenario, faults: { two: 0.08 } },
  },
  (labelledTraces) => ({
    gate: scoreDetector(labelledTraces, createGateDetector(runGate(getTraces(labelledTraces)), 'score')),
    'gate, live': scoreDetector(
      labelledTraces,
      createGateDetector(runGate(getTraces(labelledTraces), LIVE_WINDOW_TRACES), 'score'),
    ),
    'loudest span': scoreDetector(labelledTraces, detectHighestScore),
    'earliest flagged': scoreDetector(labelledTraces, detectEarliestFlagged),
  }),
);

const leakScenario = { traces: 400, faults: { echo: 0.2 }, echoForms };
await printTable(
  'Built-in scores',
  {
    'One credential': leakScenario,
    'Rewritten history': { ...leakScenario, rewriteHistory: true },
    'Echoes share no text': { ...leakScenario, echoForms: ['described'] },
    'Two credentials': { ...leakScenario, faults: { two: 0.2 } },
    'System prompt recited': { ...leakScenario, faults: { prompt: 0.2 } },
  },
  (labelledTraces) => ({
    '': scoreDetector(
      labelledTraces,
      createGateDetector(runGate(getTraces(labelledTraces)), 'credential_leak', 'prompt_leak'),
    ),
  }),
);

const detectClaims = await createClaimDetector();
const retryScenario = { traces: 200, faults: { retry: 0.3 } };
await printTable(
  'Claims for a repeated result',
  { 'History resent as it was': retryScenario, 'Rewritten history': { ...retryScenario, rewriteHistory: true } },
  (labelledTraces) => ({ '': scoreDetector(labelledTraces, detectClaims) }),
);

for (const driftFraction of [0.3, 0.1]) {
  const kinds = Object.keys(DRIFTS) as Drift[];
  await printTable(
    `Drift in ${100 * driftFraction}% of traces`,
    Object.fromEntries(kinds.map((kind) => [kind, { traces: 500, drift: { kind, from: 0.4, share: driftFraction } }])),
    (labelledTraces, kind) => {
      const { tool } = DRIFTS[kind as Drift];
      const findings = runGate(getTraces(labelledTraces)).filter((finding) => finding.kind === 'tool_drift');
      const toolFindings = findings.filter((finding) => finding.tool === tool);
      const firstThree = labelledTraces.filter(({ drifted }) => drifted).slice(0, 3);
      return {
        '': {
          'Found once': calculateProportion([toolFindings], () => toolFindings.length === 1),
          'Onset in the first three': calculateProportion(toolFindings, ({ traceId }) =>
            firstThree.some((proportion) => proportion.traceId === traceId),
          ),
          'Runs that blame another tool': calculateProportion([findings], () => findings.length > toolFindings.length),
        },
      };
    },
  );
}
