import { generateFleet } from '../traffic/fleet.js';
import { createLatencyRow, measurePercentile, type ResultRow } from './measure.js';
import { withServe } from './target.js';
import type { BenchmarkConfig } from './throughput.js';

const OPEN_CASE_COUNT = 1000;
const DECISION_COUNT = 200;

export const runDecisionsSuite = ({ seed }: BenchmarkConfig): Promise<ResultRow[]> =>
  withServe(async ({ callApi, sendAndReconcile }) => {
    const principals = (index: number): [string, string, string] => [
      'product',
      `knowledge-${index % 40}`,
      `drafting-${Math.floor(index / 40)}`,
    ];
    const traces = generateFleet({ traces: OPEN_CASE_COUNT + DECISION_COUNT, seed, inflatedFraction: 1, principals });
    await sendAndReconcile([...traces].flatMap(({ spans }) => spans));
    const { cases } = await callApi('getReport', {});
    if (cases.length !== OPEN_CASE_COUNT + DECISION_COUNT)
      throw new Error(`Expected ${OPEN_CASE_COUNT + DECISION_COUNT} cases, got ${cases.length}.`);

    const elapsedSeconds = await measurePercentile(0.95, DECISION_COUNT, async (run) => {
      const { id, revision } = cases[(run * cases.length) / DECISION_COUNT] as (typeof cases)[number];
      const { state } = await callApi('decideCase', { caseId: id, action: 'accept', revision });
      if (state !== 'settled') throw new Error(`Expected case ${id} to be settled, got ${state}.`);
    });
    return [createLatencyRow('A decision, request until posted, with 1,000 cases open (p95)', elapsedSeconds, 0.25)];
  });
