import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  calculateCostBaseline,
  getRootAgent,
  mergeCosts,
  negateCosts,
  scoreTrace,
  summarizeCosts,
} from '../../src/baselines/cost-baseline.js';
import { CENT } from '../../src/common/money.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { assembleTestTrace, buildAgentSpan, buildChatSpan, buildSpan } from '../support/spans.js';

const settings = DEFAULT_SETTINGS.attribution;
const summarizeEqualCosts = (count: number, cost = CENT) => summarizeCosts(Array(count).fill(cost));
const createCostsArbitrary = (minLength = 0) => fc.array(fc.bigInt(1n, 10n ** 16n), { minLength, maxLength: 80 });

test.each([
  [30, 100, 'agent'],
  [29, 30, 'fleet'],
  [29, 29, undefined],
])(
  'with %i agent traces and %i fleet traces, the baseline scope is %s',
  (agentTraceCount, fleetTraceCount, expectedScope) => {
    expect(
      calculateCostBaseline(summarizeEqualCosts(agentTraceCount), summarizeEqualCosts(fleetTraceCount), settings)?.of,
    ).toBe(expectedScope);
  },
);

test.each([
  [130n, false],
  [140n, true],
  [1n, false],
  [0n, false],
])('among equal traces, %s%% of their cost is an outlier: %s', (percent, outlier) => {
  const score = scoreTrace(
    (CENT * percent) / 100n,
    calculateCostBaseline(summarizeEqualCosts(50), {}, settings),
    settings,
  );
  expect(score).toMatchObject({ outlier, baseline: { spread: 0.1, traces: 50 } });
  expect(Number.isFinite(score.z)).toBe(true);
});

test('zero-cost traces and one extreme trace do not move the baseline', () => {
  const summary = mergeCosts([
    summarizeEqualCosts(40),
    summarizeEqualCosts(500, 0n),
    summarizeEqualCosts(1, CENT * 10n ** 6n),
  ]);
  const baseline = calculateCostBaseline(summary, summary, settings);
  expect(baseline).toMatchObject({ traces: 41, spread: 0.1 });
  expect(Math.exp(baseline.median) / Number(CENT)).toBeCloseTo(1, 2);
});

test('summaries merge and retract exactly, through JSON and in any order', async () => {
  const property = fc.property(createCostsArbitrary(), createCostsArbitrary(), (a, b) => {
    const [first, second] = JSON.parse(JSON.stringify([summarizeCosts(a), summarizeCosts(b)]));
    expect(mergeCosts([second, first])).toEqual(summarizeCosts([...a, ...b]));
    expect(mergeCosts([negateCosts(second), first, second])).toEqual(first);
  });
  await fc.assert(property, { seed: 1 });
});

test('median and spread are within a bin of the exact ones', async () => {
  const calculateMedian = (values: number[]) => {
    const sorted = values.toSorted((a, b) => a - b);
    return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
  };
  const property = fc.property(createCostsArbitrary(30), (amounts) => {
    const logs = amounts.map((cost) => Math.log(Number(cost)));
    const spread = Math.max(0.1, 1.4826 * calculateMedian(logs.map((log) => Math.abs(log - calculateMedian(logs)))));
    const baseline = calculateCostBaseline(summarizeCosts(amounts), {}, settings);
    expect(Math.abs(baseline.median - calculateMedian(logs))).toBeLessThan(0.0051);
    expect(Math.abs(baseline.spread - spread)).toBeLessThan(0.015);
  });
  await fc.assert(property, { seed: 2 });
});

test.each([
  [
    'the outermost agent',
    [buildAgentSpan({ id: 1, agent: 'boss', from: 9000 }), buildAgentSpan({ id: 2, parent: 1 })],
    'acme/boss',
  ],
  [
    'the agent under a gateway',
    [buildSpan({ id: 1, principal: 'edge' }), buildAgentSpan({ id: 2, parent: 1 })],
    'acme/acme',
  ],
  [
    'the service that called',
    [buildSpan({ id: 1, principal: 'edge' }), buildChatSpan({ id: 2, parent: 1 })],
    'acme/acme-agent',
  ],
])('the root agent is %s', (_, spans, expected) => {
  expect(getRootAgent(assembleTestTrace(spans))).toBe(expected);
});
