import { compareText } from '../common/compare.js';
import { sumMoney } from '../common/money.js';
import { toPeriod } from '../common/time.js';
import type { LockedLedger } from '../ledger/ledger-service.js';
import { emitEvents } from '../notifications/event-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import {
  findCasesByIds,
  findUnansweredCases,
  insertCaseSteps,
  insertCases,
  type NewCaseStep,
  saveCases,
} from './case-repository.js';
import { calculateDeadline } from './deadlines.js';
import { scaleOffer } from './decisions.js';
import { createCaseEvents } from './events.js';
import { insertHolds, updateHolds } from './hold-repository.js';
import { applyTransition, getInitialState } from './state-machine.js';
import { addHoldToTotals, getCaseKey, getCaseKeyForHold } from './summary.js';
import { type CaseRecord, type HoldChanges, type NewHold, type StoredHold, SYSTEM_ACTOR } from './types.js';

/** Returns the unanswered case for each of `holds`, by case key, and opens those that do not exist yet. */
async function findOrOpenCases({ trx, now }: LockedLedger, holds: readonly NewHold[]) {
  const identities = [...Map.groupBy(holds, getCaseKeyForHold)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, [{ kind, day, emitter, respondent }]]) => ({ kind, period: toPeriod(day), emitter, respondent }));
  const casesByKey = new Map<string, CaseRecord>();
  for (const row of await findUnansweredCases(trx, identities)) casesByKey.set(getCaseKey(row, row.period), row);

  const missingIdentities = identities.filter((identity) => !casesByKey.has(getCaseKey(identity, identity.period)));
  if (missingIdentities.length === 0) return casesByKey;
  const { settings } = await findSettings(trx);
  const newCases = missingIdentities.map((identity) => ({
    ...identity,
    state: getInitialState(identity.kind),
    openedAt: now,
    deadline: calculateDeadline(identity.period, now, settings.cases),
  }));
  for (const row of await insertCases(trx, newCases)) casesByKey.set(getCaseKey(row, row.period), row);
  return casesByKey;
}

/**
 * Adds holds to their cases, and changes or releases stored ones. Each affected case gets one new revision, and one
 * with no calls left settles as released. Returns the cases of the added holds, by case key.
 */
export async function applyHoldChanges(ledger: LockedLedger, changes: HoldChanges): Promise<Map<string, CaseRecord>> {
  const { trx, now } = ledger;
  const casesByKey = await findOrOpenCases(ledger, changes.added);
  const casesById = new Map(casesByKey.values().map((row) => [row.id, row]));
  const storedHolds = [...changes.released, ...changes.changed.map((change) => change.before)];
  const otherCaseIds = [...new Set(storedHolds.map((hold) => hold.caseId))].filter((id) => !casesById.has(id));
  for (const row of await findCasesByIds(trx, otherCaseIds)) casesById.set(row.id, row);
  if (casesById.size === 0) return casesByKey;

  const cases = [...casesById.values()];
  const previousAmounts = cases.map((caseRecord) => ({ caseRecord, offer: caseRecord.offer, claim: caseRecord.claim }));
  for (const caseRecord of cases) {
    caseRecord.revision += 1;
    if (caseRecord.state !== 'settled') caseRecord.stale = true;
  }
  const additions = changes.added.map((hold) => {
    const caseRecord = casesByKey.get(getCaseKeyForHold(hold)) as CaseRecord;
    addHoldToTotals(caseRecord, hold, 1);
    return { hold, caseId: caseRecord.id, revision: caseRecord.revision };
  });
  const replaceHold = (before: StoredHold, after: StoredHold | undefined) => {
    const caseRecord = casesById.get(before.caseId) as CaseRecord;
    addHoldToTotals(caseRecord, before, -1);
    if (after) addHoldToTotals(caseRecord, after, 1);
    return { hold: after ?? before, revision: caseRecord.revision, released: !after };
  };
  const updates = [
    ...changes.changed.map(({ before, after }) => replaceHold(before, after)),
    ...changes.released.map((hold) => replaceHold(hold, undefined)),
  ];
  for (const { caseRecord, ...before } of previousAmounts) caseRecord.offer = scaleOffer(caseRecord.claim, before);
  await insertHolds(trx, additions);
  await updateHolds(trx, updates);

  // A window can affect thousands of cases, so they are stored in bulk and not through `transitionCase`.
  const openedCases = cases.filter(({ revision }) => revision === 1);
  const emptiedCases = cases.filter(({ calls }) => calls === 0);
  for (const caseRecord of emptiedCases) {
    Object.assign(caseRecord, applyTransition(caseRecord, { step: 'released', at: now }));
  }
  await saveCases(trx, cases);
  const releaseSteps = [...Map.groupBy(changes.released, (hold) => hold.caseId)].map(([caseId, holds]) => ({
    ...createSystemStep('released', casesById.get(caseId) as CaseRecord),
    amount: sumMoney(holds.map((hold) => hold.held)),
  }));
  await insertCaseSteps(trx, [...openedCases.map((row) => createSystemStep('opened', row)), ...releaseSteps]);
  await emitEvents(trx, [
    ...openedCases.flatMap((row) => createCaseEvents('opened', row)),
    ...emptiedCases.flatMap((row) => createCaseEvents('released', row)),
  ]);
  return casesByKey;
}

function createSystemStep(step: NewCaseStep['step'], { id, revision }: CaseRecord): NewCaseStep {
  return { caseId: id, step, actor: SYSTEM_ACTOR, revision };
}
