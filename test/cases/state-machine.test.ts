import { describe, expect, test } from 'vitest';
import { selectStandingAcceptances } from '../../src/cases/standing-answers.js';
import {
  applyTransition,
  type CasePhase,
  type CaseTransition,
  getAllowedActions,
  getCasePhase,
  getInitialState,
} from '../../src/cases/state-machine.js';
import { createCaseTotals } from '../../src/cases/summary.js';
import type { CaseRecord } from '../../src/cases/types.js';
import type { CaseKind } from '../../src/ledger/holds.js';

const at = new Date('2026-11-03T00:00:00Z');
const payers = [{ principal: 'retriever', amount: 10n }];
const TRANSITIONS = {
  accepted: { step: 'accepted', payers },
  offered: { step: 'offered', offer: 4n },
  disputed: { step: 'disputed' },
  withdrawn: { step: 'withdrawn', payers },
  ruled: { step: 'ruled', payers },
  reminded: { step: 'reminded', at },
  expired: { step: 'expired', at },
  released: { step: 'released', at },
  settled: { step: 'settled', at },
} satisfies Record<CaseTransition['step'], CaseTransition>;
type Step = keyof typeof TRANSITIONS;

function createCase(kind: CaseKind, history: Step[]): CaseRecord {
  const openedCase: CaseRecord = {
    ...createCaseTotals(),
    id: 'C1',
    kind,
    emitter: 'writer',
    respondent: kind === 'quarantine' ? 'writer' : 'retriever',
    period: '2026-11',
    revision: 1,
    state: getInitialState(kind),
    answered: false,
    offer: null,
    outcome: null,
    payers: null,
    openedAt: at,
    deadline: at,
    remindedAt: null,
    settledAt: null,
    stale: false,
  };
  return history.reduce((caseRecord, step) => applyTransition(caseRecord, TRANSITIONS[step]), openedCase);
}

const UNANSWERED = {
  accepted: 'decided',
  disputed: 'awaitingRuling',
  reminded: 'unanswered',
  expired: 'awaitingRuling',
  released: 'settled',
} as const;

test.for<[CaseKind, Step[], Partial<Record<Step, CasePhase>>]>([
  ['quarantine', [], UNANSWERED],
  ['claim', [], { ...UNANSWERED, offered: 'offered', withdrawn: 'decided' }],
  ['review', [], { ...UNANSWERED, offered: 'offered', withdrawn: 'decided', ruled: 'decided' }],
  ['claim', ['offered'], { ...UNANSWERED, reminded: 'offered', withdrawn: 'decided' }],
  ['claim', ['disputed'], { ruled: 'decided', released: 'settled' }],
  ['claim', ['offered', 'expired'], { ruled: 'decided', released: 'settled' }],
  ['claim', ['accepted'], { settled: 'settled' }],
  ['claim', ['disputed', 'ruled'], { settled: 'settled' }],
  ['claim', ['accepted', 'settled'], {}],
  ['claim', ['released'], {}],
])('a %s after %j allows only its declared transitions', ([kind, history, expectedPhases]) => {
  const caseRecord = createCase(kind, history);
  for (const transition of Object.values(TRANSITIONS)) {
    const getNextPhase = () => getCasePhase(applyTransition(caseRecord, transition));
    if (transition.step in expectedPhases) expect(getNextPhase()).toBe(expectedPhases[transition.step]);
    else expect(getNextPhase).toThrow(`Case C1 cannot be ${transition.step}`);
  }
});

test.for<[CaseKind, Step[], string, string]>([
  ['claim', [], 'retriever', 'accept dispute comment'],
  ['claim', [], 'writer', 'withdraw comment'],
  ['claim', [], '@operator', 'comment'],
  ['claim', [], 'planner', ''],
  ['quarantine', [], 'writer', 'accept dispute comment'],
  ['review', [], '@operator', 'rule comment'],
  ['claim', ['offered'], 'writer', 'accept dispute withdraw comment'],
  ['claim', ['offered'], 'retriever', 'comment'],
  ['claim', ['expired'], 'writer', 'comment'],
  ['claim', ['expired'], '@operator', 'rule comment'],
  ['review', ['accepted'], '@operator', 'comment'],
])('a %s after %j allows %s the actions "%s"', ([kind, history, party, expectedActions]) => {
  expect(getAllowedActions(createCase(kind, history), party).join(' ')).toBe(expectedActions);
});

describe('standing answers', () => {
  test('skip a claim that exceeds the remaining limit or is inferred, and still accept a later one', () => {
    const defaults = { ...createCase('claim', []), acceptsQuarantine: false, acceptsClaimsUpTo: 10n };
    const candidates = [
      { ...defaults, id: 'C1', claim: 6n },
      { ...defaults, id: 'C2', claim: 5n },
      { ...defaults, id: 'C3', claim: 1n, inferredCalls: 1 },
      { ...defaults, id: 'C4', claim: 1n, kind: 'review' as const },
      { ...defaults, id: 'C5', claim: 4n },
    ];
    expect(selectStandingAcceptances(candidates).map(({ id }) => id)).toEqual(['C1', 'C5']);
  });
});
