import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type BaselineReset, learnSeries, type SeriesHistory } from '../../src/baselines/sites/learning.js';
import type { Observation } from '../../src/baselines/sites/observation.js';
import {
  getSeries,
  KEY_SEPARATOR,
  MAX_SERIES_PER_ROOT,
  maskIdentifiers,
  SeriesRegistry,
} from '../../src/baselines/sites/series.js';
import { applyChangesToHistories, SiteBaselines } from '../../src/baselines/sites/site-baselines.js';
import { SiteDayAccumulator } from '../../src/baselines/sites/site-days.js';
import { addDays } from '../../src/common/time.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';

const SETTINGS = DEFAULT_SETTINGS.attribution;
const PROPERTY_OPTIONS = { seed: 20_261_113, numRuns: 60 };
const createSeries = (name: string) => getSeries(['input', 'writer', 'drafts', name].join(KEY_SEPARATOR));
const SERIES_ID = createSeries('draft').id;

/** `count` consecutive calls of one size. */
type Run = [day: number, count: number, value: number, version?: string];
type DatedObservation = Observation & { day: string };

const toDay = (day: number) => addDays('2026-11-01', day);
const repeatDaily = (dayCount: number, createRuns: (day: number) => Run[]): Run[] =>
  Array.from({ length: dayCount }, (_, day) => createRuns(day)).flat();

function toObservations(runs: readonly Run[]): DatedObservation[] {
  return runs
    .flatMap(([day, count, value, version = '']) =>
      Array.from({ length: count }, () => ({ day: toDay(day), value, version })),
    )
    .map((fields, offsetMs) => ({ ...fields, offsetMs, seriesId: SERIES_ID, baseline: undefined, isFinal: false }));
}

/** Stores each batch, as a window does. A batch with the sign -1 is retracted. */
function storeBatches(batches: [observations: DatedObservation[], sign: 1 | -1][]): SeriesHistory {
  const histories = new Map<string, SeriesHistory>();
  for (const [observations, sign] of batches) {
    const accumulator = new SiteDayAccumulator();
    for (const observation of observations) accumulator.add(observation.day, observation, sign);
    applyChangesToHistories(histories, accumulator.listChanges());
  }
  return histories.get(SERIES_ID);
}

/** Counts the calls that exceed the limit of their day, or that have no baseline. */
function countResults(runs: Run[], resets: BaselineReset[] = []) {
  const observations = toObservations(runs);
  const history = { ...storeBatches([[observations, 1]]), resets };
  const baselines = new SiteBaselines(new Map([[SERIES_ID, history]]), SETTINGS);
  const counts = { anomalous: 0, unknown: 0 };
  for (const { day, value, version } of observations) {
    const baseline = baselines.apply(SERIES_ID, day, version, SETTINGS);
    if (!baseline) counts.unknown += 1;
    else if (value > baseline.limit) counts.anomalous += 1;
  }
  return counts;
}

describe('what is anomalous', () => {
  const healthyDay: Run = [0, 120, 2000, 'v1'];
  test.each<[string, Run[], number]>([
    [
      'faults after a short healthy stretch on the first day',
      [
        [0, 20, 2000],
        [0, 60, 20_000],
      ],
      60,
    ],
    [
      'a second size that is frequent from the start',
      repeatDaily(12, () => [
        [0, 4, 2000],
        [0, 1, 20_000],
      ]),
      0,
    ],
    [
      'a regression that outlasts the training range, across redeploys',
      [healthyDay, ...repeatDaily(90, (day) => [[day + 1, 5, 20_000, `v${1 + (day >> 1)}`]])],
      450,
    ],
    [
      'a regression whose lower half is within the limit',
      [
        healthyDay,
        ...repeatDaily(40, (day) => [
          [day + 1, 6, 5000, 'v1'],
          [day + 1, 4, 8000, 'v1'],
        ]),
      ],
      160,
    ],
    [
      'a regression that begins two calls before a redeploy',
      [healthyDay, [1, 100, 2000, 'v1'], [1, 2, 20_000, 'v1'], [1, 30, 20_000, 'v2']],
      32,
    ],
    [
      'a regression that begins two calls after a redeploy',
      [healthyDay, [1, 2, 2000, 'v2'], [1, 30, 20_000, 'v2']],
      30,
    ],
    ['a fault in the first call of a version', [healthyDay, [1, 1, 20_000, 'v2'], [2, 30, 2000, 'v2']], 1],
    ['a release', [healthyDay, [1, 10, 2000, 'v1'], [1, 2, 20_000, 'v2'], [2, 30, 20_000, 'v3']], 0],
    [
      'a release on the first day',
      [
        [0, 30, 2000, 'v1'],
        [0, 30, 20_000, 'v2'],
      ],
      0,
    ],
    [
      'faults in the old version during a canary release',
      [healthyDay, [1, 5, 20_000, 'v2'], [2, 200, 2000, 'v1'], [2, 3, 20_000, 'v1'], [3, 5, 20_000, 'v2']],
      3,
    ],
    ['growth of 3% a day', repeatDaily(100, (day) => [[day, 20, Math.round(2000 * 1.03 ** day)]]), 0],
    [
      'an old size, after a month of smaller calls',
      [[0, 100, 20_000], ...repeatDaily(30, (day) => [[day + 1, 10, 2000]]), [31, 1, 20_000]],
      1,
    ],
  ])('%s', (_, runs, anomalous) => {
    expect(countResults(runs)).toEqual({ anomalous, unknown: 0 });
  });

  test('the tenth call gives every earlier one a baseline', () => {
    const runs = repeatDaily(10, (day) => [[3 * day, 1, 2000]]);
    expect([countResults(runs.slice(1)).unknown, countResults(runs).unknown]).toEqual([9, 0]);
  });

  test('a reset applies from its day, also if that day has no call', () => {
    const runs: Run[] = [healthyDay, [1, 7, 20_000, 'v1'], [3, 1, 20_000, 'v1']];
    expect(countResults(runs, [{ fromDay: toDay(2) }])).toEqual({ anomalous: 7, unknown: 0 });
  });
});

describe('properties', () => {
  const run = fc.tuple(
    fc.nat(40),
    fc.integer({ min: 1, max: 60 }),
    fc.constantFrom(900, 2000, 2500, 20_000, 300_000),
    fc.boolean(),
  );
  const runs = fc.array(run, { minLength: 1, maxLength: 25, size: 'max' }).map((generated) => {
    let version = 0;
    return generated
      .sort(([a], [b]) => a - b)
      .map(([day, count, value, isRedeployed]): Run => [day, count, value, `v${isRedeployed ? ++version : version}`]);
  });

  test('baselines do not depend on batching or order, unless a retraction is reported as incomplete', () => {
    const batchNumbers = fc.array(fc.nat(4), { minLength: 7, maxLength: 30 });
    fc.assert(
      fc.property(runs, batchNumbers, fc.nat(3), (generated, numbers, retractedCount) => {
        const observations = toObservations(generated);
        const expected = learnSeries(storeBatches([[observations, 1]]), SETTINGS);
        const batches = Map.groupBy(observations.toReversed(), (_, index) => numbers[index % numbers.length]);
        const retracted = observations
          .slice(0, retractedCount)
          .map((observation) => ({ ...observation, value: 77_777 }));
        const added = [retracted, ...batches.values()].map((batch): [DatedObservation[], 1] => [batch, 1]);
        const actual = learnSeries(storeBatches([...added, [retracted, -1]]), SETTINGS);
        if (retractedCount === 0) expect(actual.incompleteDays.size).toBe(0);
        if (actual.incompleteDays.size === 0) expect(actual.baselinesByDay).toEqual(expected.baselinesByDay);
      }),
      PROPERTY_OPTIONS,
    );
  });

  test('a checkpoint depends on no day after its horizon, and resuming from it changes no baseline', () => {
    fc.assert(
      fc.property(runs, fc.nat(), fc.nat(60), (generated, choice, resetDay) => {
        const history = { ...storeBatches([[toObservations(generated), 1]]), resets: [{ fromDay: toDay(resetDay) }] };
        const { baselinesByDay, checkpoints } = learnSeries(history, SETTINGS);
        const checkpoint = checkpoints[choice % checkpoints.length];
        fc.pre(checkpoint !== undefined);
        const knownDays = history.days.filter(({ day }) => day <= checkpoint.horizon);
        expect(learnSeries({ ...history, days: knownDays }, SETTINGS).checkpoints).toContainEqual(checkpoint);
        const days = history.days.filter(({ day }) => day > checkpoint.day);
        const resumed = learnSeries({ ...history, days, checkpoint: JSON.parse(JSON.stringify(checkpoint)) }, SETTINGS);
        expect([...resumed.baselinesByDay]).toEqual([...baselinesByDay].filter(([day]) => day > checkpoint.day));
      }),
      PROPERTY_OPTIONS,
    );
  });
});

test('ids in names are masked, and short numbers are not', () => {
  const names = [
    'job 48213',
    'GET /users/3fa85f64-5717-4562-b3fc-2c963f66afa6/chat',
    'run_Xk3pQzLmNa',
    'agent_2 gpt-4o',
  ];
  expect(names.map(maskIdentifiers)).toEqual(['job *', 'GET /users/*/chat', 'run_*', 'agent_2 gpt-4o']);
});

test("past the limit, a service's new sites share its root series", () => {
  const registry = new SeriesRegistry([]);
  const admitted = Array.from({ length: 2 * MAX_SERIES_PER_ROOT }, (_, index) =>
    registry.admit(createSeries(`site ${index}`)),
  );
  expect(registry.added).toHaveLength(MAX_SERIES_PER_ROOT);
  expect(admitted.at(-1)).toEqual(admitted[0].parent);
  expect(registry.admit(createSeries('site 0'))).toBe(admitted[0]);
});
