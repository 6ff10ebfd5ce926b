import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { traceProvenance } from '../../src/attribution/provenance/index.js';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { createDigester } from '../../src/calls/content-digester.js';
import { findCalls } from '../../src/calls/find-calls.js';
import {
  buildInputAttributes,
  buildOutputAttributes,
  buildRetrievalAttributes,
  buildTextMessage,
  buildToolResultAttributes,
  buildToolResultMessage,
} from '../support/content.js';
import { buildAgentSpan, buildChatSpan, buildSpan, buildToolSpan, normalizeTestSpan } from '../support/spans.js';
import {
  generateArray,
  generateProse,
  generateTrainLeg,
  getFuzzOptions,
  NON_RETRIED_RESULTS,
} from '../support/texts.js';
import {
  createCallSpan,
  createRootSpan,
  createSearchSpan,
  getLastProvenance,
  getProvenances,
  QUESTION,
  RESULT,
  RESULT_TOKENS,
  repeatText,
} from './provenance-traces.js';

describe('text without copies has no repeats', () => {
  const countRepeats = (provenance: Awaited<ReturnType<typeof getLastProvenance>>) =>
    provenance.inherited.reduce((sum, { repeats }) => sum + repeats, provenance.ownRepeats);

  test.each(Object.entries(NON_RETRIED_RESULTS))(
    '%s, fetched twice with overlap, wrapped and truncated',
    async (_, generateText) => {
      const [first, second] = [generateText(1), generateText(2)];
      const messages = [
        buildTextMessage('user', `Context: ${JSON.stringify(first)}`),
        buildToolResultMessage('call3', second.slice(0, second.length * 0.8)),
      ];
      const provenance = await getLastProvenance([
        createRootSpan(),
        createSearchSpan(2, first),
        createSearchSpan(3, second),
        createCallSpan(4, messages),
      ]);
      expect(provenance.inherited.map(({ repeats }) => repeats).filter(Boolean)).toEqual([]);
      expect(provenance.ownRepeats).toBeLessThan(provenance.shown / 20);
    },
  );

  test('journeys that an agent builds from the legs that its tools gave', async () => {
    const legs = generateArray(12, (n) => JSON.stringify(generateTrainLeg(n < 6 ? n : 94 + n)));
    const journeys = NON_RETRIED_RESULTS['journeys with common legs']?.(0) as string;
    const planner = buildAgentSpan({
      id: 2,
      parent: 1,
      principal: 'planner',
      to: 19_000,
      attributes: buildOutputAttributes(journeys),
    });
    const tools = legs.map((text, n) =>
      buildToolSpan({
        id: 3 + n,
        parent: 2,
        principal: 'search',
        attributes: buildToolResultAttributes(`c${n}`, text),
      }),
    );
    expect(
      countRepeats(
        await getLastProvenance([
          createRootSpan(),
          planner,
          ...tools,
          createCallSpan(20, [buildTextMessage('user', journeys)]),
        ]),
      ),
    ).toBe(0);
  });

  test('questions that all come in one template', async () => {
    const messages = generateArray(12, (n) =>
      buildTextMessage('user', `${generateProse(1, 150)}\nQuestion: ${generateProse(n + 50, 25)}`),
    );
    expect(countRepeats(await getLastProvenance([createRootSpan(), createCallSpan(2, messages)]))).toBe(0);
  });

  test('a system prompt that two principals both use is each one’s own', async () => {
    const messages = [buildTextMessage('system', generateProse(1, 300))];
    const provenance = await getLastProvenance([
      createRootSpan('planner'),
      createCallSpan(2, messages, { principal: 'planner' }),
      createCallSpan(3, messages),
    ]);
    expect(provenance).toMatchObject({ own: provenance.shown, inherited: [] });
  });

  test('what an ancestor returns later was not supplied by it', async () => {
    expect(
      (
        await getLastProvenance([
          createRootSpan('planner', buildOutputAttributes(RESULT)),
          createCallSpan(2, [buildTextMessage('user', RESULT)]),
        ])
      ).inherited,
    ).toEqual([]);
  });
});

describe('any trace', () => {
  const texts = [
    RESULT,
    repeatText(RESULT, 5),
    generateProse(1, 200),
    `Notes: ${generateProse(1, 200)} ${RESULT}`,
    RESULT.slice(0, 700),
    'ok',
    repeatText(generateProse(1, 200), 4),
  ];
  const someTexts = fc.array(fc.constantFrom(...texts), { minLength: 1, maxLength: 4 });
  const traces = fc
    .array(
      fc.record({
        kind: fc.nat(3),
        principal: fc.constantFrom('a', 'b', 'c'),
        parent: fc.nat(8),
        from: fc.nat(9),
        lasts: fc.nat(9),
        input: fc.integer({ min: 1, max: 9000 }),
        taken: someTexts,
        given: someTexts,
      }),
      { minLength: 1, maxLength: 12 },
    )
    .map((all) =>
      all.map(({ kind, parent, from, lasts, taken: inputTexts, given: outputTexts, ...rest }, index) => {
        const options = { ...rest, id: index + 1, parent, from: from * 1500, to: (from + lasts) * 1500, output: index };
        const both = {
          ...buildInputAttributes(
            ...inputTexts.map((text, n) =>
              n % 2 ? buildToolResultMessage('c', text) : buildTextMessage('user', text),
            ),
          ),
          ...buildOutputAttributes(outputTexts.join('\n')),
        };
        if (kind === 0)
          return buildToolSpan({ ...options, attributes: buildToolResultAttributes('c', outputTexts.join('\n')) });
        if (kind === 1) return buildSpan({ ...options, attributes: buildRetrievalAttributes(outputTexts) });
        return kind === 2
          ? buildAgentSpan({ ...options, attributes: both })
          : buildChatSpan({ ...options, attributes: both });
      }),
    );

  test('splits each input into whole counts that add up, whatever the key or the order of its spans', async () => {
    const otherDigester = createDigester(new Uint8Array(32).fill(9));
    await fc.assert(
      fc.property(traces, async (spans) => {
        const provenance = await getProvenances(spans);
        for (const { shown, own, ownRepeats, unsourcedRepeats, inherited } of provenance) {
          const counts = [own, ownRepeats, ...inherited.flatMap(({ tokens, repeats }) => [tokens, repeats])];
          expect(counts.every((count) => Number.isInteger(count) && count >= 0)).toBe(true);
          expect(counts.reduce((sum, count) => sum + count)).toBe(shown);
          expect(unsourcedRepeats).toBeLessThanOrEqual(ownRepeats);
        }
        expect(await getProvenances(spans.toReversed(), otherDigester)).toEqual(provenance);
      }),
      getFuzzOptions(150),
    );
  });

  test('scales counts down to the reported usage, and never up', async () => {
    const getProvenanceForUsage = (input: number) =>
      getLastProvenance([
        createRootSpan(),
        createSearchSpan(2, RESULT),
        createCallSpan(3, [QUESTION, buildToolResultMessage('call2', RESULT)], { input }),
      ]);
    expect((await getProvenanceForUsage(300)).shown).toBe(300);
    expect((await getProvenanceForUsage(9000)).shown).toBeLessThan(RESULT_TOKENS + 100);
  });

  test('has no provenance for calls without messages', () => {
    const trace = assembleTrace(
      [createRootSpan(), buildChatSpan({ id: 2, parent: 1 })].map((rawSpan) => normalizeTestSpan(rawSpan)),
    );
    expect(traceProvenance(trace, findCalls(trace))).toEqual([undefined]);
  });

  test('may be 20,000 spans deep', async () => {
    const chain = generateArray(20_000, (n) =>
      buildAgentSpan({
        id: n + 1,
        parent: n,
        principal: `p${n % 40}`,
        to: 9e7 - n,
        attributes: { ...buildInputAttributes(buildTextMessage('user', RESULT)), ...buildOutputAttributes(RESULT) },
      }),
    );
    const provenance = await getLastProvenance([
      ...chain,
      createCallSpan(20_001, [buildTextMessage('user', RESULT)], { parent: 20_000 }),
    ]);
    expect(provenance.inherited).toEqual([{ from: 1, tokens: RESULT_TOKENS, repeats: 0 }]);
  }, 60_000);
});
