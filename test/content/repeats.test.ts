import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { countTextTokens, digestToolResult } from '../support/content.js';
import {
  createRandomInt,
  generateArray,
  generateProse,
  generateRecordsJson,
  generateTrainLeg,
  getFuzzOptions,
  NON_RETRIED_RESULTS,
} from '../support/texts.js';

const indentJson = (json: string, index: number) => JSON.stringify(JSON.parse(json), null, index % 3);
const rotateItems = <T>(items: T[], offset: number) =>
  (offset % 2 ? items.toReversed() : items).map((_, index, all) => all[(index + offset) % all.length] as T);
const generateChunks = (seed: number) => generateArray(4, (index) => generateProse(seed + index, 110));

/** Each makes a result that holds its content `copies` times. */
const RETRIED_RESULTS: Record<string, (seed: number, copies: number) => string> = {
  'JSON on separate lines': (seed, copies) => generateArray(copies, () => generateRecordsJson(seed, 3)).join('\n'),
  'prose with nothing between': (seed, copies) => generateArray(copies, () => generateProse(seed, 130)).join(' '),
  'stamped and indented anew': (seed, copies) =>
    generateArray(copies, (copyIndex) =>
      copyIndex
        ? `[attempt ${copyIndex + 1}, request ${createRandomInt(copyIndex)(1e9).toString(16)}] ${indentJson(generateRecordsJson(seed, 2), copyIndex)}`
        : generateRecordsJson(seed, 2),
    ).join('\n'),
  'prose under numbered headings': (seed, copies) =>
    generateArray(copies, (copyIndex) => `Result ${copyIndex + 1}:\n${generateProse(seed, 200)}`).join('\n'),
  'prose after a time': (seed, copies) =>
    generateArray(copies, (copyIndex) => `[2026-11-03T10:00:${10 + copyIndex}Z] ${generateProse(seed, 300)}`).join(
      '\n',
    ),
  'a list of attempts': (seed, copies) =>
    JSON.stringify(
      generateArray(copies, (copyIndex) => ({
        attempt: copyIndex,
        timestamp: 1793700000 + copyIndex,
        body: JSON.parse(generateRecordsJson(seed, 3)),
      })),
    ),
  'a request id inside each copy': (seed, copies) =>
    generateArray(copies, (copyIndex) =>
      JSON.stringify({
        first: generateTrainLeg(seed),
        request_id: `r${copyIndex * 7919}`,
        second: generateTrainLeg(seed + 1),
        elapsed_ms: copyIndex * 13,
      }),
    ).join('\n'),
  'records in a new order each time': (seed, copies) =>
    JSON.stringify({
      hits: generateArray(copies, (copyIndex) =>
        rotateItems(generateChunks(seed), copyIndex).map((text) => ({ text, score: 0.7001 + copyIndex / 97 })),
      ).flat(),
    }),
  'chunks in a new order each time': (seed, copies) =>
    generateArray(copies, (copyIndex) => rotateItems(generateChunks(seed), copyIndex))
      .flat()
      .join('\n\n'),
  'JSON quoted inside JSON': (seed, copies) =>
    JSON.stringify({ body: generateArray(copies, () => indentJson(generateRecordsJson(seed, 3), 2)).join('\n') }),
  'journeys with common legs': (seed, copies) =>
    generateArray(copies, () => NON_RETRIED_RESULTS['journeys with common legs']?.(seed)).join('\n'),
  'Chinese prose': (seed, copies) => {
    const nextInt = createRandomInt(seed);
    const text = generateArray(300, () => String.fromCharCode(0x4e00 + nextInt(400)) + (nextInt(9) ? '' : '，')).join(
      '',
    );
    return generateArray(copies, () => text).join('\n');
  },
};

const seeds = fc.nat(1e6);

describe('copies inside one result', () => {
  test.each(Object.entries(RETRIED_RESULTS))('are counted: %s', async (_, generateResult) => {
    await fc.assert(
      fc.property(seeds, fc.integer({ min: 4, max: 30 }), async (seed, copies) => {
        const { tokens, repeats = 0 } = await digestToolResult(generateResult(seed, copies));
        const excess = tokens - (await countTextTokens(generateResult(seed, 1)));
        expect(repeats / excess).toBeGreaterThan(0.95);
        expect(repeats / excess).toBeLessThan(1.02);
      }),
      getFuzzOptions(8),
    );
  });

  test('are counted up to the truncation point of a truncated result', async () => {
    const singleCopy = generateRecordsJson(1, 3);
    const { tokens, repeats = 0 } = await digestToolResult(
      generateArray(9, () => singleCopy)
        .join('\n')
        .slice(0, singleCopy.length * 6.5),
    );
    expect(Math.abs(tokens - repeats - (await countTextTokens(singleCopy)))).toBeLessThan(5);
  });
});

describe('a separator does not hide a copy', () => {
  const generateUuid = (copyIndex: number) =>
    generateArray(5, (part) => createRandomInt(copyIndex * 5 + part)(2 ** 24).toString(16)).join('-');
  test.each<(copyIndex: number) => string>([
    (copyIndex) => `[retry ${copyIndex} at 2026-11-03T10:00:${10 + copyIndex}Z] `,
    (copyIndex) => `Attempt #${copyIndex + 1} of 12 (replica west): `,
    (copyIndex) => `Timed out after ${900 + copyIndex * 31} ms, retrying...\n`,
    (copyIndex) => `request_id=${generateUuid(copyIndex)}\n`,
    (copyIndex) => `Copy ${copyIndex + 1} of 12\n`,
    (copyIndex) => `--- result ${copyIndex + 1} ---\n`,
    (copyIndex) => `[${copyIndex + 1}] `,
    (copyIndex) => `ts=${1793700000 + copyIndex} `,
    (copyIndex) => `<document id="${copyIndex}">`,
    () => 'Here is what was found:\n',
  ])('%s', async (formatSeparator) => {
    for (const body of [generateRecordsJson(1, 2), generateProse(1, 200)]) {
      const { tokens, repeats = 0 } = await digestToolResult(
        generateArray(12, (copyIndex) => formatSeparator(copyIndex) + body).join('\n'),
      );
      expect(repeats / tokens).toBeCloseTo(11 / 12, 1);
    }
  });
});

describe('a result without retries has no repeats', () => {
  test.each(Object.entries(NON_RETRIED_RESULTS))('%s', async (_, generateResult) => {
    await fc.assert(
      fc.property(seeds, async (seed) => {
        const text = generateResult(seed);
        expect((await digestToolResult(text)).repeats).toBeUndefined();
        expect((await digestToolResult(JSON.stringify({ output: text }))).repeats).toBeUndefined();
      }),
      getFuzzOptions(4),
    );
  });
});
