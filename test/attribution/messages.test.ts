// The rules that apply to what recorded messages show. Each case states the provenance, so that its counts are exact.
import { describe, expect, test, vi } from 'vitest';
import type { Provenance, Verdict } from '../../src/attribution/types.js';
import type { Call } from '../../src/calls/types.js';
import type { ContentDigest } from '../../src/content/types.js';
import {
  createPlannerSpan,
  createRetrieverSpan,
  createSiblingSpan,
  createWriterCall,
  formatCharges,
  formatVerdict,
  runAttribution,
} from '../support/attribution.js';
import { assembleTestTrace, type ChatOptions, toSpanId } from '../support/spans.js';

const provenanceByContent = vi.hoisted(() => new WeakMap<object, Provenance>());
vi.mock('../../src/attribution/provenance/index.js', () => ({
  traceProvenance: (_: unknown, calls: Call[]) =>
    calls.map((call) => call.content && provenanceByContent.get(call.content)),
}));

type ProvenanceSpec = {
  own: number;
  ownRepeats?: number;
  unsourcedRepeats?: number;
  a?: number[];
  b?: number[];
  aCounts?: number;
};

/** The writer's call follows two tools: span 3 of principal `a` and span 4 of `b`. Each shows [tokens, repeats]. */
function getVerdictForProvenance(
  { own, ownRepeats = 0, unsourcedRepeats = 0, a, b, aCounts }: ProvenanceSpec,
  call: ChatOptions = {},
): Verdict {
  const tools = b
    ? [createSiblingSpan(3, 'a', aCounts), createSiblingSpan(4, 'b')]
    : [createSiblingSpan(3, 'a', aCounts)];
  const trace = assembleTestTrace([
    createPlannerSpan(),
    createRetrieverSpan(),
    ...tools,
    createWriterCall({ declared: undefined, ...call }),
  ]);
  const inherited = [a, b].flatMap((span, i) =>
    span ? [{ spanIndex: 2 + i, tokens: span[0], repeats: span[1] ?? 0 }] : [],
  );
  const shown = inherited.reduce((sum, span) => sum + span.tokens + span.repeats, own + ownRepeats);
  const content: ContentDigest = { input: [] };
  provenanceByContent.set(content, { shown, own, ownRepeats, unsourcedRepeats, inherited });
  trace.spans.at(-1).content = content;
  return runAttribution(trace)[0].verdict;
}

describe('with only messages', () => {
  test.each([
    ['a third shown', { own: 14_000 }, { input: 42_000 }, 'normal'],
    ['less shown', { own: 13_999 }, { input: 42_000 }, 'unattributable; no-expected-input'],
    ['a long result, once', { own: 2000, a: [39_000] }, {}, 'normal'],
    ['copies', { own: 2000, a: [3000, 36_000] }, {}, 'cross_principal_anomaly; a 36000 repeated-content at 3'],
    [
      'copies that are small beside the whole call',
      { own: 39_000, a: [500, 1500] },
      {},
      'cross_principal_anomaly; a 1500 repeated-content at 3',
    ],
    ['three of a result', { own: 38_000, a: [1000, 2000] }, {}, 'normal'],
    ['copies under the floor', { own: 40_000, a: [10, 499] }, {}, 'normal'],
    [
      'unsourced copies use inference, and text included once is not claimed',
      { own: 4000, ownRepeats: 36_000, unsourcedRepeats: 36_000, a: [1000] },
      {},
      'unattributable; several-suspects',
    ],
    ["the emitter's own copies", { own: 2000, ownRepeats: 36_000, a: [3000] }, {}, 'span_anomaly_local'],
    [
      'only a span that exceeds the ratio itself is a supplier',
      { own: 2000, a: [1000, 34_000], b: [2000, 2000] },
      {},
      'cross_principal_anomaly; a 34000 repeated-content at 3',
    ],
    [
      'a count makes no supplier',
      { own: 2000, ownRepeats: 36_000, a: [3000], aCounts: 39_000 },
      {},
      'span_anomaly_local',
    ],
    [
      'a count of 0 does not override matched content',
      { own: 2000, a: [3000, 36_000], aCounts: 0 },
      {},
      'cross_principal_anomaly; a 36000 repeated-content at 3',
    ],
  ])('%s', (_, shown, call, expected) => {
    expect(formatVerdict(getVerdictForProvenance(shown, call))).toBe(expected);
  });

  test('input missing from the messages is unexplained, not excess', () => {
    const verdict = getVerdictForProvenance({ own: 10_000, a: [4000], b: [2000] });
    expect(verdict.expected).toEqual({ tokens: 41_000, from: 'messages' });
    expect(verdict.split).toMatchObject({ own: 10_000, excess: 0, unexplained: 25_000 });
    expect(formatCharges(verdict)).toEqual([
      'writer own 0.0925',
      'writer inherited a 0.01',
      'writer inherited b 0.005',
    ]);
  });

  test("reports the upstream span's ratio when only that exceeds the threshold", () => {
    const verdict = getVerdictForProvenance({ own: 39_000, a: [500, 1500] });
    expect(verdict.ratio).toBe(4);
    expect(verdict.split?.inherited).toEqual([{ supplier: 'a', spanId: toSpanId(3), tokens: 500, excess: 1500 }]);
  });

  test.each([
    [28_000, undefined, undefined],
    [28_001, undefined, ['mostly-inherited']],
    [28_001, 42_000, undefined],
  ])('%i of 42,000 inherited, declaring %s, is reported as %s', (tokens, declared, notes) => {
    expect(getVerdictForProvenance({ own: 2000, a: [tokens] }, { input: 42_000, declared }).notes).toEqual(notes);
  });
});

describe('with a declaration too', () => {
  test.each([
    ["it is raised to the emitter's own parts", { own: 41_000 }, 1, 'normal'],
    ['matched text', { own: 2000, a: [39_000] }, 2000, 'cross_principal_anomaly; a 39000 matched-content at 3'],
    [
      'a low one claims no more than was supplied',
      { own: 2000, a: [1500] },
      1,
      'cross_principal_anomaly; a 1500 matched-content at 3',
    ],
    [
      'copies are claimed before text that came once',
      { own: 2000, a: [3000], b: [1000, 35_000] },
      6000,
      'cross_principal_anomaly; b 35000 repeated-content at 4',
    ],
    [
      "a generous one does not hide one span's copies",
      { own: 2000, a: [3000, 36_000] },
      41_000,
      'cross_principal_anomaly; a 36000 repeated-content at 3',
    ],
    [
      'whoever inserted the copies is the cause',
      { own: 2000, ownRepeats: 36_000, a: [3000] },
      2000,
      'span_anomaly_local',
    ],
    [
      'a supplier that reports more than the messages show',
      { own: 2000, a: [100], aCounts: 39_000 },
      2000,
      'cross_principal_anomaly; a 39000 forwarded-count at 3',
    ],
    [
      'unmatched text that a supplier reports does not raise the declaration',
      { own: 41_000, aCounts: 39_000 },
      2000,
      'cross_principal_anomaly; a 39000 forwarded-count at 3',
    ],
    [
      'copies of reported text are not attributed to the emitter',
      { own: 5000, ownRepeats: 36_000, aCounts: 39_000 },
      2000,
      'cross_principal_anomaly; a 39000 forwarded-count at 3',
    ],
    ['unless it forwarded only one', { own: 5000, ownRepeats: 36_000, aCounts: 3000 }, 2000, 'span_anomaly_local'],
    [
      'a small amount of matched text does not explain the excess',
      { own: 2000, a: [100] },
      2000,
      'unattributable; several-suspects',
    ],
  ])('%s', (_, shown, declared, expected) => {
    expect(formatVerdict(getVerdictForProvenance(shown, { declared }))).toBe(expected);
  });
});
