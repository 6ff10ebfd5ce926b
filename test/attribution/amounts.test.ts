import { describe, expect, test } from 'vitest';
import type { StandingShare } from '../../src/attribution/rules.js';
import type { Verdict } from '../../src/attribution/types.js';
import { toUsd } from '../../src/common/money.js';
import {
  createPlannerSpan,
  createRetrieverSpan,
  createSiblingSpan,
  createWriterCall,
  formatCharges,
  getLastVerdict,
  runAttribution,
} from '../support/attribution.js';
import { assembleTestTrace, toSpanId } from '../support/spans.js';

const formatHolds = (verdict: Verdict) =>
  verdict.holds.map((hold) => `${hold.respondent} ${toUsd(hold.claim)} of ${toUsd(hold.held)}`);

describe('the claim', () => {
  test.each([
    ['plain input', {}, '0.0975 of 0.1075'],
    ['half cached', { input: 20_000, cacheRead: 10_000 }, '0.03375 of 0.0425'],
    ['a division that rounds down', { input: 21_000, cacheRead: 1000 }, '0.046369047619 of 0.05625'],
    [
      'a long-context surcharge, on the output too',
      { provider: 'anthropic', model: 'claude-sonnet-4-5-20250929', input: 250_000 },
      '1.49775 of 1.51125',
    ],
    [
      'a surcharge that the emitter would have paid anyway',
      { provider: 'anthropic', model: 'claude-sonnet-4-5-20250929', input: 900_000, declared: 250_000 },
      '3.9 of 5.41125',
    ],
  ])('%s', (_, call, expected) => {
    const verdict = getLastVerdict([createPlannerSpan(), createRetrieverSpan(), createWriterCall(call)]);
    expect(formatHolds(verdict)).toEqual([`retriever ${expected}`]);
    expect(verdict.charges).toEqual([]);
  });

  test("is divided among suppliers, and the holds sum exactly to the call's cost", () => {
    const suppliers = [
      createSiblingSpan(2, 'a', 13_000),
      createSiblingSpan(3, 'b', 13_000),
      createSiblingSpan(4, 'c', 13_000),
    ];
    expect(formatHolds(getLastVerdict([createPlannerSpan(), ...suppliers, createWriterCall({ parent: 1 })]))).toEqual([
      'a 0.0325 of 0.035833333333',
      'b 0.0325 of 0.035833333333',
      'c 0.0325 of 0.035833333334',
    ]);
  });

  test('leaves the unclaimed excess with the emitter', () => {
    expect(
      getLastVerdict([createPlannerSpan(), createRetrieverSpan({ forwarded: 1500 }), createWriterCall()]).split,
    ).toEqual({
      own: 2000,
      inherited: [{ supplier: 'retriever', spanId: toSpanId(2), tokens: 0, excess: 1500 }],
      excess: 37_500,
      shared: 0,
      unexplained: 0,
    });
  });
});

describe('inherited context', () => {
  const createHealthySpans = (forwarded?: number) => [
    createPlannerSpan(),
    createRetrieverSpan({ forwarded }),
    createWriterCall({ input: 4000, declared: 4000 }),
  ];
  const UNSHARED = ['writer own 0.0075', 'writer inherited retriever 0.0075'];
  const QUARTER = ['writer own 0.0075', 'writer inherited retriever 0.005625', 'retriever share writer 0.001875'];
  const createShare = (overrides: Partial<StandingShare> = {}): StandingShare => ({
    supplier: 'retriever',
    emitter: undefined,
    basisPoints: 2500,
    fromDay: '2026-11-03',
    untilDay: undefined,
    ...overrides,
  });

  test.each([[undefined], [4001]])('is not split from own payload when the forwarded count is %s', (forwarded) => {
    const verdict = getLastVerdict(createHealthySpans(forwarded), { shares: [createShare()] });
    expect([verdict.split, formatCharges(verdict)]).toEqual([undefined, ['writer own 0.015']]);
  });

  test.each([
    ['no share', [], UNSHARED],
    ['a share from that day', [createShare()], QUARTER],
    ['one from the next day', [createShare({ fromDay: '2026-11-04' })], UNSHARED],
    ['one that ended that day', [createShare({ fromDay: '2026-11-01', untilDay: '2026-11-03' })], UNSHARED],
    ['one for another emitter', [createShare({ emitter: 'planner' })], UNSHARED],
    ["another supplier's", [createShare({ supplier: 'planner' })], UNSHARED],
    ['the later of two', [createShare({ fromDay: '2026-10-01', basisPoints: 9000 }), createShare()], QUARTER],
    ['an exception for this emitter', [createShare(), createShare({ emitter: 'writer', basisPoints: 0 })], UNSHARED],
    ['all of it', [createShare({ basisPoints: 10_000 })], ['writer own 0.0075', 'retriever share writer 0.0075']],
  ])('%s', (_, shares, expected) => {
    expect(formatCharges(getLastVerdict(createHealthySpans(3000), { shares }))).toEqual(expected);
  });

  test("a third party's count does not displace a standing share", () => {
    const call = createWriterCall({ parent: 1, input: 4000, declared: 4000 });
    const spans = [
      createPlannerSpan(),
      createSiblingSpan(2, 'stranger', 3500),
      createSiblingSpan(3, 'retriever', 3000),
      call,
    ];
    expect(formatCharges(getLastVerdict(spans, { shares: [createShare()] }))).toEqual(QUARTER);
  });

  test('many spans of one supplier give one charge and a truncated span list', () => {
    const supplierSpans = Array.from({ length: 30 }, (_, i) => createSiblingSpan(2 + i, 'retriever', 100));
    const verdict = getLastVerdict([
      createPlannerSpan(),
      ...supplierSpans,
      createWriterCall({ id: 40, parent: 1, input: 4000, declared: 4000 }),
    ]);
    expect(formatCharges(verdict)).toEqual(UNSHARED);
    expect(verdict.split?.inherited.map((entry) => entry.tokens)).toEqual([100, 100, 100, 100, 2600]);
  });
});

describe('gateway excess amounts', () => {
  const createGatewaySpans = (declared?: number) => [
    createPlannerSpan(),
    createRetrieverSpan(),
    createWriterCall({ declared, responseId: 'r1' }),
    createWriterCall({
      id: 11,
      parent: 10,
      from: 10_100,
      to: 10_400,
      principal: 'gateway',
      input: 45_000,
      responseId: 'r1',
    }),
  ];

  test.each([
    ['a billed call', 41_000, ['writer own 0.1075'], ['writer 0.01 of 0.01']],
    ['a claimed call', 2000, [], ['retriever 0.0975 of 0.1075', 'writer 0.01 of 0.01']],
  ])('are quarantined separately from %s', (_, declared, charges, holds) => {
    const verdict = getLastVerdict(createGatewaySpans(declared));
    expect([formatCharges(verdict), formatHolds(verdict)]).toEqual([charges, holds]);
  });

  test("are measured at the gateway's model when the client names an alias with no rate", () => {
    const verdict = getLastVerdict([createWriterCall({ model: 'smart', responseId: 'r1' }), createGatewaySpans()[3]]);
    expect([formatCharges(verdict), formatHolds(verdict)]).toEqual([['writer own 0.1075'], ['writer 0.01 of 0.01']]);
  });

  test('are all quarantined when the client has no usage', () => {
    const client = createWriterCall({ input: null, output: null, responseId: 'r1' });
    const verdict = getLastVerdict([client, createGatewaySpans()[3]]);
    expect([formatCharges(verdict), formatHolds(verdict)]).toEqual([[], ['writer 0.1175 of 0.1175']]);
    expect(verdict).toMatchObject({ class: 'unattributable', holds: [{ reason: 'gateway-only' }] });
  });

  test("are added to the call's own quarantine", () => {
    expect(formatHolds(getLastVerdict(createGatewaySpans()))).toEqual(['writer 0.1175 of 0.1175']);
  });
});

test('an unpriced call has no verdict', () => {
  const calls = runAttribution(
    assembleTestTrace([createPlannerSpan(), createRetrieverSpan(), createWriterCall({ model: 'no-such-model' })]),
  );
  expect(calls.map((call) => call.verdict)).toEqual([undefined]);
});
