import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Trace } from '../../src/calls/types.js';
import { Random } from '../../src/demo/random.js';
import { evaluateGateWindow } from '../../src/gate/gate-window.js';
import { calculateSpread, createHistogram, mergeHistograms } from '../../src/gate/histogram.js';
import { type GateSummary, mergeGateSummaries } from '../../src/gate/summary.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { createScoredTrace, generateNormalTraces } from '../support/gate.js';

const buildSummary = (traces: Trace[]) =>
  [
    ...evaluateGateWindow({
      traces,
      learned: new Set(),
      summaries: new Map(),
      settings: DEFAULT_SETTINGS.gate,
    }).additions.values(),
  ][0] as GateSummary;

test('a histogram is the same however its numbers were split', async () => {
  const numbers = fc.array(fc.double({ noNaN: true, noDefaultInfinity: true }), { maxLength: 400, size: 'max' });
  const property = fc.property(numbers, numbers, numbers, (a, b, c) => {
    const merged = mergeHistograms([mergeHistograms([createHistogram(c), createHistogram(a)]), createHistogram(b)]);
    expect(merged).toEqual(createHistogram([...a, ...b, ...c]));
    expect(merged.bins.length).toBeLessThanOrEqual(256);
    const { median, deviation } = calculateSpread(merged);
    expect(Number.isFinite(median + deviation)).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});

test.each([
  [0.3, 0.08],
  [0, 1],
  [0.8, 0.002],
  [-5e6, 1e4],
])('estimates the spread of %d ± %d to 0.05 deviations despite extreme scores', (mean, deviation) => {
  const random = new Random(1);
  const spread = calculateSpread(
    createHistogram([1e300, -1e300, ...Array.from({ length: 20_000 }, () => mean + deviation * random.normal())]),
  );
  expect((spread.median - mean) / deviation).toBeCloseTo(0, 1);
  expect(spread.deviation / deviation).toBeCloseTo(1, 1);
});

test('summaries merge in either order to the levels of the whole', () => {
  const traces = generateNormalTraces(400, 0.5);
  const [a, b] = [buildSummary(traces.slice(0, 150)), buildSummary(traces.slice(150))];
  const merged = mergeGateSummaries(a, b);
  expect(mergeGateSummaries(b, a)).toEqual(merged);
  expect(merged.scorers).toMatchObject([
    { traces: 400, levels: buildSummary(traces).scorers[0]?.levels, text: { traces: 400 } },
  ]);
  expect(JSON.parse(JSON.stringify(merged))).toEqual(merged);
});

test('a summary stays bounded with many distinct tool and scorer names', () => {
  const steps = Array.from({ length: 500 }, (_, i) => ({
    tool: `tool ${i}`,
    score: i,
    attributes: { [`spanledger.score.${i}`]: 1 },
  }));
  const { scorers } = buildSummary([createScoredTrace(steps, 1), createScoredTrace([{ score: 1 }], 2)]);
  expect([scorers.length, scorers[0]?.scorer, scorers[0]?.levels.length]).toEqual([32, 'outside', 200]);
});
