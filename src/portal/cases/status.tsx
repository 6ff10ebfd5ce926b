import { OPERATOR } from '../../common/operator.js';
import { type ItemOf, type OperationOutput, useAllPages } from '../api/client.js';
import { toSentenceCase } from '../format.js';
import { useCurrentUser } from '../shell/session.js';
import { Badge } from '../ui/layout.js';

export type CaseRow = ItemOf<'listCases'>;
export type Case = OperationOutput<'getCase'>;

export const isClaim = ({ kind }: CaseRow): boolean => kind === 'claim' || kind === 'review';

export const needsDecision = ({ actions }: CaseRow): boolean => actions.includes('accept') || actions.includes('rule');

/** The case's status from the current user's point of view. */
export function CaseStatus({ caseRow }: { caseRow: CaseRow }) {
  const { outcome, state, waitingFor, offerUsd } = caseRow;
  if (outcome)
    return (
      <Badge tone="good">{state === 'settled' ? `Settled: ${outcome}` : `${toSentenceCase(outcome)}, settling`}</Badge>
    );
  const needsRuling = state === 'escalated' && waitingFor === OPERATOR;
  if (needsDecision(caseRow))
    return <Badge tone="warn">{caseRow.actions.includes('rule') ? 'Needs your ruling' : 'Needs your answer'}</Badge>;
  if (needsRuling) return <Badge tone="info">With the operator</Badge>;
  return <Badge>{offerUsd ? 'Offer made' : 'Awaiting an answer'}</Badge>;
}

const MINUTE_MS = 60_000;

/** The cases that wait for the current user's decision, earliest deadline first. */
export const usePendingCases = (): CaseRow[] =>
  useAllPages('listCases', { myTurn: true }, { refetchInterval: MINUTE_MS, enabled: useCurrentUser().canWrite }).data ??
  [];
