import { createHash } from 'node:crypto';

/** Options for property tests: `FUZZ_RUNS` sets the number of cases, and `FUZZ_SEED` the seed. */
export const getFuzzOptions = (runs: number) => ({
  numRuns: Number(process.env.FUZZ_RUNS ?? runs),
  seed: Number(process.env.FUZZ_SEED ?? 20261103),
});

export const generateArray = <T>(count: number, createItem: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => createItem(index));

/** Returns a seeded generator of integers in [0, bound). */
export function createRandomInt(seed: number): (bound: number) => number {
  let state = createHash('sha256').update(String(seed)).digest().readUInt32LE(0) || 1;
  return (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
}

const WORDS = (
  'the harbour ferry leaves before dawn and carries timber salt wool to northern islands where farmers trade cheese ' +
  'for tools while storms often close every route during winter so each village keeps grain oil rope in stone ' +
  'barns near its church until spring brings calm water fresh fish long days visitors who walk old paths over hills'
).split(' ');

export function generateProse(seed: number, words: number): string {
  const nextInt = createRandomInt(seed);
  return `${generateArray(words, () => WORDS[nextInt(WORDS.length)] + (nextInt(11) === 0 ? '.' : '')).join(' ')}.`;
}

/** A train's leg of a journey, of about 110 tokens. */
export function generateTrainLeg(seed: number) {
  const nextInt = createRandomInt(seed);
  const generateTime = () => `${10 + nextInt(12)}:${10 + nextInt(50)}:00`;
  return {
    train_number: `IC${100 + nextInt(900)}`,
    from_station: WORDS[nextInt(WORDS.length)],
    to_station: WORDS[nextInt(WORDS.length)],
    planned_departure_local: generateTime(),
    planned_arrival_local: generateTime(),
    state: 'on sale',
    free_seats: { saver: nextInt(40), standard: nextInt(40), first_class: nextInt(20) },
    fares_in_euros: { saver: 20 + nextInt(40), standard: 70 + nextInt(60), first_class: 150 + nextInt(99) },
    bicycles_allowed: true,
    dining_car: null,
    travel_date: '2026-11-20',
  };
}

/** A tool's JSON result, of about 110 tokens a record. */
export const generateRecordsJson = (seed: number, count: number): string =>
  JSON.stringify(generateArray(count, (index) => generateTrainLeg(seed * 1000 + index)));

const formatTimestamp = (second: number) => new Date(Date.UTC(2026, 10, 3, 9, 0, second)).toISOString();
const generateLegPairs = (seed: number, first: number, second: number) =>
  generateArray(first, (a) =>
    generateArray(second, (b) => [generateTrainLeg(seed + a), generateTrainLeg(seed + 100 + b)]),
  );
const generateStackTrace = (seed: number) =>
  generateArray(
    14,
    (depth) => `    at ${generateProse(seed + depth, 3).replaceAll(' ', '.')}run (/srv/app/${depth}.js:${depth * 7}:9)`,
  ).join('\n');

/** Results in which most of the text is repeated, although nothing was sent twice. */
export const NON_RETRIED_RESULTS: Record<string, (seed: number) => string> = {
  'journeys with common legs': (seed) => JSON.stringify(generateLegPairs(seed, 7, 6).flat()),
  'journeys in which each shares a leg with the next': (seed) =>
    JSON.stringify(generateLegPairs(seed, 8, 2).flatMap((row, index) => (index % 2 ? row.reverse() : row))),
  'journeys of three legs, by name': (seed) =>
    JSON.stringify(
      Object.fromEntries(
        generateArray(20, (index) => [
          `option_${index}`,
          [generateTrainLeg(seed), generateTrainLeg(seed + 1), generateTrainLeg(seed + 9 + index)],
        ]),
      ),
    ),
  'journeys as text': (seed) =>
    generateLegPairs(seed, 6, 6)
      .flat()
      .map(
        (legs, index) =>
          `Option ${index + 1}\n\n${legs.map((trainLeg) => JSON.stringify(trainLeg).replace(/[{}"]/g, ' ')).join('\n\n')}`,
      )
      .join('\n\n'),
  'variants with one description, in JSON': (seed) =>
    JSON.stringify({
      variants: generateArray(30, (index) => ({ sku: 7000 + index, description: generateProse(seed, 150) })),
    }),
  'variants with one description, in Markdown': (seed) =>
    generateArray(30, (index) => `### Jacket, size ${30 + index}\n\n${generateProse(seed, 150)}`).join('\n\n'),
  'a CSV table with a constant column': (seed) =>
    `id,terms\n${generateArray(40, (index) => `${index + 1},"${generateProse(seed, 120)}"`).join('\n')}`,
  'a CSV table whose constant column comes first': (seed) =>
    `terms,amount\n${generateArray(40, (index) => `"${generateProse(seed, 120)}",${index * 37}`).join('\n')}`,
  'a Markdown table': (seed) =>
    generateArray(60, (index) => `| ${index} | north | ${generateProse(seed, 90)} | open |`).join('\n'),
  'a table of equal short rows': () => generateArray(900, () => 'north,0,0,0,closed,n/a').join('\n'),
  'one setting on many hosts': (seed) =>
    generateArray(30, (index) => `host ${index}: ${JSON.stringify(generateTrainLeg(seed))}`).join('\n'),
  'hourly readings that do not change': (seed) =>
    JSON.stringify(
      generateArray(48, (index) => ({ timestamp: formatTimestamp(index * 3600), ...generateTrainLeg(seed) })),
    ),
  'hourly readings in CSV': (seed) =>
    generateArray(48, (index) => `${formatTimestamp(index * 3600)},${generateProse(seed, 120)}`).join('\n'),
  'jobs that are all retrying': (seed) =>
    generateArray(30, (index) => JSON.stringify({ spec: generateTrainLeg(seed), state: 'retrying', id: index })).join(
      '\n',
    ),
  'a log of one short line': () => generateArray(400, () => 'connection refused, retrying in five seconds').join('\n'),
  'a log of retries': (seed) =>
    generateArray(
      200,
      (index) => `${formatTimestamp(index)} WARN attempt ${index} failed: ${generateProse(seed, 100)}`,
    ).join('\n'),
  'a log with stack traces': (seed) =>
    generateArray(
      40,
      (index) => `${formatTimestamp(index)} ERROR request ${index * 991} lost\n${generateStackTrace(seed)}`,
    ).join('\n'),
  'a log in JSON lines': (seed) =>
    generateArray(40, (index) =>
      JSON.stringify({ time: formatTimestamp(index), level: 'error', attempt: index, stack: generateStackTrace(seed) }),
    ).join('\n'),
  'an access log': (seed) =>
    generateArray(
      200,
      (index) =>
        `10.0.0.7 - - [03/Nov/2026:${10 + Math.floor(index / 50)}:${10 + (index % 50)}:00 +0000] "GET /health" 200 "${generateProse(seed, 80)}"`,
    ).join('\n'),
  'jobs with one retry setting': (seed) =>
    JSON.stringify(generateArray(30, (index) => ({ job: 500 + index, retry: 2, spec: generateTrainLeg(seed) }))),
  'letters with one disclaimer': (seed) =>
    generateArray(20, (index) => `${generateProse(seed + index + 1, 25)}\n\n${generateProse(seed, 200)}`).join('\n\n'),
  'a matrix of zeroes': () => JSON.stringify(generateArray(60, () => generateArray(100, () => 0))),
};
