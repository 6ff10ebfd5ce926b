import { createHash } from 'node:crypto';
import type { ActiveRules } from '../attribution/rule-service.js';
import { addCostDays } from '../baselines/baseline-repository.js';
import { findHolds, isSameHold } from '../cases/hold-repository.js';
import { applyHoldChanges } from '../cases/hold-service.js';
import { diffCalls } from '../cases/reprocessing.js';
import { settleCasesForTraces } from '../cases/settlement-service.js';
import { getCaseKeyForHold } from '../cases/summary.js';
import type { CaseRecord, HoldChanges, NewHold, StoredHold } from '../cases/types.js';
import { sumMoney, toUsd } from '../common/money.js';
import { getPeriodAt, getStartOfDayUs, toDay } from '../common/time.js';
import { type Db, type Trx, withTransaction } from '../database/connection.js';
import type { WindowResult } from '../database/tables.js';
import { lockLedger } from '../ledger/ledger-service.js';
import { Posting } from '../ledger/posting-service.js';
import type { Account } from '../ledger/shares.js';
import { getCallShares } from '../ledger/shares.js';
import { emitEvents } from '../notifications/event-repository.js';
import type { LedgerEvent } from '../notifications/events.js';
import { insertRates } from '../pricing/rate-repository.js';
import { recordPrincipalActivity } from '../principals/principal-repository.js';
import { type AnomalousCall, findAnomalousCalls } from '../traces/anomalies.js';
import { replaceAnomalies } from '../traces/anomaly-repository.js';
import { insertDeadLetters } from '../traces/dead-letter-repository.js';
import type { DeadLetterEntry } from '../traces/dead-letters.js';
import { encodeRecord } from '../traces/record-codec.js';
import { SegmentWriter } from '../traces/segment-codec.js';
import { insertSegments } from '../traces/segment-repository.js';
import { encodeNormalizedSpans } from '../traces/span-codec.js';
import { saveTraces, type TraceRevision } from '../traces/trace-repository.js';
import type { WindowEvaluation } from './pipeline.js';
import { SitePosting } from './site-posting-service.js';
import type { EvaluatedTrace } from './types.js';
import { savePostedWindowCosts } from './window-cost-repository.js';
import { lockWindow, markWindowPosted } from './window-repository.js';

/**
 * The rules changed after the window was evaluated. It must be evaluated again, or its traces would miss the
 * reprocessing for that change.
 */
export class RulesChangedError extends Error {
  override readonly name = 'RulesChangedError';
}

export interface EvaluatedWindow extends WindowEvaluation {
  id: number;
  rules: ActiveRules;
}

/** Everything that can be computed before the ledger is locked. */
interface Draft {
  traceCount: number;
  revisions: TraceRevision[];
  anomalies: AnomalousCall[];
  deadLetters: DeadLetterEntry[];
  /** Traces that were posted before. Their difference depends on their cases, so it is computed under the lock. */
  reprocessed: EvaluatedTrace[];
  posting: Posting;
  holds: HoldChanges;
  sites: SitePosting;
  segments: SegmentWriter;
}

function createRevision({ input, record }: EvaluatedTrace): TraceRevision {
  const { traceId, day, spans } = input.trace;
  const last = spans.at(-1);
  return {
    traceId,
    startUs: spans[0]?.startUs ?? getStartOfDayUs(day),
    day,
    lastDay: last ? toDay(last.startUs) : day,
    spanCount: spans.length,
    encodedSpans: input.encodedSpans ?? encodeNormalizedSpans(input.copies),
    record: encodeRecord(record),
  };
}

function createDraft(window: EvaluatedWindow): Draft {
  const posting = new Posting(`window:${window.id}`);
  const holds: HoldChanges = { added: [], changed: [], released: [] };
  const draft: Draft = {
    traceCount: 0,
    revisions: [],
    anomalies: [],
    deadLetters: [],
    reprocessed: [],
    posting,
    holds,
    sites: new SitePosting(window),
    segments: new SegmentWriter(),
  };
  for (const outcome of window.outcomes) {
    if ('deadLetters' in outcome) {
      for (const entry of outcome.deadLetters) draft.deadLetters.push(entry);
      continue;
    }
    const { input, record } = outcome;
    const revision = createRevision(outcome);
    draft.traceCount += 1;
    draft.sites.addTrace(outcome);
    if (!input.hasNewSpans && revision.record === input.previous?.encodedRecord) continue;
    draft.revisions.push(revision);
    draft.segments.add(record, input.previous?.record);
    for (const call of findAnomalousCalls(record)) draft.anomalies.push(call);
    if (input.previous) {
      draft.reprocessed.push(outcome);
      continue;
    }
    for (const hold of posting.totals.addTrace(input.trace, record))
      holds.added.push({ ...hold, traceId: record.traceId });
  }
  return draft;
}

/** Reverses the trace's previous postings and adds the new ones. Unchanged amounts cancel out. */
function addDifference({ input, record }: EvaluatedTrace, stored: StoredHold[], { posting, holds }: Draft): void {
  const { traceId } = record;
  if (input.previous) posting.totals.addSpans(input.previous.trace, -1);
  posting.totals.addSpans(input.trace, 1);
  if (input.previous) posting.totals.addCacheHits(input.previous.record, -1);
  posting.totals.addCacheHits(record, 1);
  for (const change of diffCalls(input.previous?.record.calls ?? [], record.calls, stored, !input.hasNewSpans)) {
    const { before, after, holdsBefore, kept, added } = change;
    if (before) {
      posting.totals.addCall(before, -1);
      posting.adjust(traceId, before, getCallShares(before, holdsBefore), -1);
    }
    if (after) {
      posting.totals.addCall(after, 1);
      posting.adjust(traceId, after, getCallShares(after, [...kept, ...added]), 1);
    }
    for (const hold of added) holds.added.push({ ...hold, traceId });
    for (const hold of holdsBefore) {
      const keptHold = kept.find(({ id }) => id === hold.id);
      if (!keptHold) holds.released.push(hold);
      else if (!isSameHold(hold, keptHold)) holds.changed.push({ before: hold, after: keptHold });
    }
  }
}

function createAnomalyEvent(hold: NewHold, caseRow: CaseRecord | undefined): LedgerEvent {
  const { traceId, spanId, emitter, respondent, excessTokens, evidence, causes } = hold;
  const amounts = { heldUsd: toUsd(hold.held), claimUsd: toUsd(hold.claim) };
  const data = {
    caseId: caseRow?.id,
    traceId,
    spanId,
    emitter,
    respondent,
    ...amounts,
    excessTokens,
    evidence,
    causes,
  };
  return { type: 'CrossPrincipalCostAnomaly', data };
}

function summarizeWindow({ traceCount, deadLetters, posting: { totals } }: Draft): WindowResult {
  const charges = totals.getCharges();
  const sumUsd = (account?: Account) =>
    toUsd(sumMoney(charges.filter((row) => !account || row.account === account).map((row) => row.amount)));
  const sumCounts = (counts: number[]) => counts.reduce((total, n) => total + n, 0);
  return {
    traces: traceCount,
    spans: sumCounts(totals.getCounters().map((counter) => (counter.kind === 'spans' ? counter.count : 0))),
    calls: sumCounts(totals.getUsage().map((row) => row.calls)),
    setAside: sumCounts(deadLetters.map((entry) => entry.spans)),
    usd: { total: sumUsd(), held: sumUsd('held'), quarantined: sumUsd('quarantined') },
  };
}

async function saveDetail(
  trx: Trx,
  window: EvaluatedWindow,
  { revisions, anomalies, deadLetters, segments }: Draft,
  reprocessedIds: string[],
): Promise<void> {
  const saved = { id: window.id, settingsVersion: window.rules.settings.version };
  await saveTraces(trx, saved, revisions, reprocessedIds);
  await insertSegments(trx, window.id, segments.encode());
  await replaceAnomalies(trx, reprocessedIds, anomalies);
  await insertDeadLetters(trx, deadLetters);
  await savePostedWindowCosts(trx, window.id, window.costChanges);
}

/** Posts a window idempotently. Most rows are written before the ledger is locked. */
export function postWindow(db: Db, window: EvaluatedWindow): Promise<WindowResult> {
  const draft = createDraft(window);
  const { reprocessed, posting, holds } = draft;
  const reprocessedIds = reprocessed.map(({ record }) => record.traceId);
  const hash = createHash('sha256');
  for (const { traceId, record } of draft.revisions) hash.update(traceId).update(record);
  const inputHash = hash.digest('hex');

  return withTransaction(db, async (trx) => {
    const { result: posted } = await lockWindow(trx, window.id);
    if (posted) return posted;
    await saveDetail(trx, window, draft, reprocessedIds);

    await draft.sites.saveBeforeLock(trx);
    const ledger = await lockLedger(trx);
    if (ledger.rulesVersion !== window.rules.version) throw new RulesChangedError();
    if (reprocessed.length > 0) {
      await settleCasesForTraces(ledger, reprocessedIds);
      const stored = Map.groupBy(await findHolds(trx, reprocessedIds), (hold) => hold.traceId);
      for (const trace of reprocessed) addDifference(trace, stored.get(trace.record.traceId) ?? [], draft);
    }
    const cases = await applyHoldChanges(ledger, holds);
    const claims = holds.added.filter((hold) => hold.kind === 'claim');
    await emitEvents(
      trx,
      claims.map((hold) => createAnomalyEvent(hold, cases.get(getCaseKeyForHold(hold)))),
    );
    await insertRates(trx, window.rates);
    await addCostDays(trx, window.costChanges);
    await draft.sites.saveUnderLock(trx);
    await recordPrincipalActivity(trx, posting.totals.getCounters());
    await posting.post(ledger, inputHash);

    const result = summarizeWindow(draft);
    const bookedIn = Object.fromEntries([...ledger.closed].map((period) => [period, getPeriodAt(ledger.now)]));
    await markWindowPosted(trx, window.id, result, bookedIn);
    return result;
  });
}
