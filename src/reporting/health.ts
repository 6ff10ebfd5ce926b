import { VERDICT_NOTES } from '../attribution/reasons.js';
import { compareText } from '../common/compare.js';
import { sumMoney, toUsd } from '../common/money.js';
import { describeNote } from '../dialects/notes.js';
import type { Counter } from '../ledger/totals.js';
import { UNPRICED_REASONS } from '../pricing/reasons.js';
import type { UnpricedReason } from '../pricing/types.js';
import type { HealthIssue } from './types.js';

export type CounterSum = Omit<Counter, 'day'>;

const MERGED_ISSUE = {
  problem: 'Several spans described the same call. The duplicates were removed, and each call is billed once.',
  fix: 'Nothing is needed. One instrumentation for each model client would send less.',
};

const SAMPLED_ISSUE = {
  problem: 'These spans come from sampled traces, so the calls of the traces that were dropped are not billed.',
  fix: 'Send every trace that has a model call: export to Spanledger before any sampler.',
};

/** In descending order of priority. */
const ISSUE_KINDS: Counter['kind'][] = ['unpriced', 'sampled', 'note', 'merged'];

function describeIssue({ kind, code, detail }: CounterSum): { problem: string; fix: string } {
  if (kind === 'merged') return MERGED_ISSUE;
  if (kind === 'sampled') return SAMPLED_ISSUE;
  if (kind === 'note') return VERDICT_NOTES[code] ?? describeNote(code);
  const { problem, fix } = UNPRICED_REASONS[code as UnpricedReason];
  return { problem: `Unpriced calls to ${detail}. ${problem}`, fix };
}

export function buildHealthIssues(counters: readonly CounterSum[]): HealthIssue[] {
  const getIssueKey = ({ kind, principal, service, code, detail }: CounterSum) =>
    [ISSUE_KINDS.indexOf(kind), principal, service, code, detail].join('\0');
  const issueCounters = counters.filter((counter) => ISSUE_KINDS.includes(counter.kind));
  const alternatives = Map.groupBy(
    counters.filter((counter) => counter.kind === 'alternative' && counter.count > 0),
    (counter) => getIssueKey({ ...counter, kind: 'note' }),
  );
  const sumAmounts = (group: CounterSum[]) => toUsd(sumMoney(group.map((counter) => counter.amount)));
  return [...Map.groupBy(issueCounters, getIssueKey)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([key, group]): HealthIssue => {
      const { principal, service, kind, code } = group[0];
      const changes = alternatives.get(key);
      return {
        principal,
        service,
        code: kind === 'note' ? code : [kind, code].filter(Boolean).join(':'),
        count: group.reduce((total, counter) => total + counter.count, 0),
        ...(kind === 'note' && { usd: sumAmounts(group) }),
        ...(changes && { alternativeUsd: sumAmounts([...group, ...changes]) }),
        ...describeIssue(group[0]),
      };
    })
    .filter((issue) => issue.count > 0);
}
