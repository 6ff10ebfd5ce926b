import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { runGate } from '../../bench/evaluation/pipeline.js';
import type { Trace } from '../../src/calls/types.js';
import { Random } from '../../src/demo/random.js';
import { acceptDrift, advanceDrift, type DriftState, dismissDrift } from '../../src/gate/drift.js';
import { evaluateGateWindow } from '../../src/gate/gate-window.js';
import type { DriftObservation } from '../../src/gate/observations.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { createScoredTrace, createTextTrace, generateNormalTraces, MINUTE_US, type SpanSpec } from '../support/gate.js';
import { START_US, toSpanId, toTraceId } from '../support/spans.js';

const normalArguments = { amount: 5, currency: 'USD', date: '2026-11-03' };
const createRange = (from: number, count: number) => Array.from({ length: count }, (_, i) => from + i);
const createToolTraces = (from: number, count: number, args: unknown, overrides: SpanSpec = {}) =>
  Promise.all(createRange(from, count).map((trace) => createTextTrace([{ tool: 'pay', args, ...overrides }], trace)));

const getObservations = (traces: Trace[]) =>
  evaluateGateWindow({ traces, learned: new Set(), summaries: new Map(), settings: DEFAULT_SETTINGS.gate })
    .observations;

function advanceToolState(state: DriftState | undefined, observations: DriftObservation[]) {
  const { states, findings } = advanceDrift(new Map(state && [['pay', state]]), observations, DEFAULT_SETTINGS.gate);
  return { state: states.get('pay') as DriftState, findings };
}

describe('argument shapes', async () => {
  const baseline = await createToolTraces(1, 60, normalArguments);

  test.each([
    [{ ...normalArguments, currency: 'usd' }, '$.currency is lower case'],
    [{ ...normalArguments, amount: '5' }, '$.amount is a numeric string'],
    [{ ...normalArguments, date: '11/03/2026' }, '$.date is a slash date'],
    [{ total: 5, currency: 'usd' }, '$.total is a number'],
    [{ amount: 5, currency: 'USD' }, '$.date is no longer an ISO date'],
  ])('%j is one finding, dated from its first trace', async (args, label) => {
    const traces = [...baseline, ...(await createToolTraces(61, 8, args))];
    const findings = runGate(traces);
    expect(findings).toMatchObject([{ kind: 'tool_drift', tool: 'pay', severity: 1, traceId: toTraceId(61) }]);
    expect(findings[0]?.events[0]?.label).toContain(label);
    expect(findings[0]?.drift).toEqual({
      onsetUs: traces[60]?.spans[0]?.startUs,
      days: [{ day: '2026-11-03', traces: 68, drifted: 8 }],
    });
    expect(runGate(traces, 2)).toEqual(findings);
  });

  test('one anomalous trace is not a drift, regardless of its call count', async () => {
    const anomalousTrace = await createTextTrace(
      Array(50).fill({ tool: 'pay', args: { ...normalArguments, currency: 'usd' } }),
      61,
    );
    expect(runGate([...baseline, anomalousTrace, ...(await createToolTraces(62, 30, normalArguments))])).toEqual([]);
  });

  test('a new tool has no verdict', async () => {
    expect(runGate([...baseline.slice(0, 5), ...(await createToolTraces(61, 20, { other: 1 }))])).toEqual([]);
  });

  test('another team’s tool of the same name is no drift', async () => {
    expect(runGate([...baseline, ...(await createToolTraces(61, 20, { other: 1 }, { principal: 'beta' }))])).toEqual(
      [],
    );
  });

  test('a tool with no spans of its own is monitored through the model calls that request it', async () => {
    const createToolRequestTrace = (trace: number) => {
      const parts = [{ type: 'tool_call', id: 'a', name: 'pay', arguments: { currency: trace > 40 ? 'usd' : 'USD' } }];
      return createTextTrace(
        [{ attributes: { 'gen_ai.output.messages': JSON.stringify([{ role: 'assistant', parts }]) } }],
        trace,
      );
    };
    expect(runGate(await Promise.all(createRange(1, 46).map(createToolRequestTrace)))).toMatchObject([
      { tool: 'pay', traceId: toTraceId(41) },
    ]);
  });

  test('once accepted it is normal, and once dismissed it can be found again', async () => {
    const createLowerCaseTraces = (from: number) => createToolTraces(from, 30, { ...normalArguments, currency: 'usd' });
    const { state } = advanceToolState(undefined, getObservations([...baseline, ...(await createLowerCaseTraces(61))]));
    const laterObservations = getObservations(await createLowerCaseTraces(100));
    expect(advanceToolState(state, laterObservations).findings).toMatchObject([{ id: state.finding?.id }]);
    expect(advanceToolState(dismissDrift(state), laterObservations).findings).toMatchObject([
      { traceId: toTraceId(100) },
    ]);

    const accepted = advanceToolState(acceptDrift(state), laterObservations);
    expect(accepted.findings).toEqual([]);
    const next = getObservations(await createToolTraces(200, 5, { ...normalArguments, currency: 840 }));
    expect(advanceToolState(accepted.state, next).findings).toMatchObject([{ traceId: toTraceId(200) }]);
  });
});

describe('supplied scores', () => {
  const baseline = generateNormalTraces(300, 0.1, { tool: 'pay' });
  const createRaisedTrace = (trace: number, calls: number) =>
    createScoredTrace(Array(calls).fill({ tool: 'pay', score: 0.55 }), trace);

  test('five calls at 0.55 in one trace are a drift, and no score finding', () => {
    expect(runGate([...baseline, createRaisedTrace(301, 5)])).toMatchObject([
      { kind: 'tool_drift', traceId: toTraceId(301), severity: 1 },
    ]);
  });

  test('five moderately anomalous calls are a drift even when scores are correlated', () => {
    const moderateTrace = createScoredTrace(Array(5).fill({ tool: 'pay', score: 0.7 }), 301);
    expect(runGate([...generateNormalTraces(300, 0.7, { tool: 'pay' }), moderateTrace])).toMatchObject([
      { kind: 'tool_drift', traceId: toTraceId(301) },
    ]);
  });

  test('one call at 0.55 is not reported, but one in each of six traces is a drift', () => {
    expect(runGate([...baseline, createRaisedTrace(301, 1)])).toEqual([]);
    expect(runGate([...baseline, ...createRange(301, 6).map((trace) => createRaisedTrace(trace, 1))])).toMatchObject([
      { traceId: toTraceId(301) },
    ]);
  });

  test('five calls at 0.95 are a score finding', () => {
    const extremeTrace = createScoredTrace(Array(5).fill({ tool: 'pay', score: 0.95 }), 301);
    expect(runGate([...baseline, extremeTrace])).toMatchObject([{ kind: 'score' }]);
  });

  test('an accepted level is normal', () => {
    const observations = getObservations([
      ...baseline,
      ...createRange(301, 20).map((trace) => createRaisedTrace(trace, 5)),
    ]);
    const { state } = advanceToolState(undefined, observations.slice(0, -10));
    expect(state.finding).toBeDefined();
    expect(advanceToolState(acceptDrift(state), observations.slice(-10)).findings).toEqual([]);
  });
});

describe('CUSUM state', () => {
  const createObservation = (trace: number, shapes: string[]): DriftObservation => ({
    tool: 'pay',
    traceId: toTraceId(trace),
    timeUs: START_US + trace * MINUTE_US,
    calls: [{ spanId: toSpanId(1), principal: 'acme', shapes }],
    scores: [],
  });

  test('does not depend on window boundaries or on the order within a window', async () => {
    const shapes = fc.array(fc.subarray(['a is null', 'b is null', 'c is null']), { maxLength: 40 });
    const property = fc.property(shapes, fc.nat(70), (later, splitIndex) => {
      const all = [...Array(30).fill(['a is null']), ...later].map((observedShapes, i) =>
        createObservation(i, observedShapes),
      );
      const first = advanceToolState(undefined, all.slice(0, splitIndex).reverse()).state;
      const stored = first && JSON.parse(JSON.stringify(first));
      expect(advanceToolState(stored, all.slice(splitIndex).reverse()).state ?? stored).toEqual(
        advanceToolState(undefined, all).state,
      );
    });
    await fc.assert(property, { seed: 1 });
  });

  test('a busy tool with optional arguments raises no false alarm', () => {
    const random = new Random(1);
    const rates = [1, 0.99, 0.5, 0.15, 0.05, 0.01, 0.001];
    const sampleShapes = () => rates.filter((rate) => random.chance(rate)).map((rate) => `${rate} is null`);
    expect(
      advanceToolState(
        undefined,
        createRange(1, 50_000).map((trace) => createObservation(trace, sampleShapes())),
      ).findings,
    ).toEqual([]);
  });

  test('the state stays small when every call brings new paths', () => {
    const { state } = advanceToolState(
      undefined,
      createRange(1, 1000).map((trace) => createObservation(trace, [`${trace} is null`])),
    );
    expect(JSON.stringify(state).length).toBeLessThan(40_000);
  });
});
