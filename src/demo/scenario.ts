// The demo's scenario. It prints nothing: it emits events, whose figures are all read from the ledger.
import { randomUUID } from 'node:crypto';
import type { CaseSummary } from '../cases/types.js';
import { type Money, parseUsd, roundToCents } from '../common/money.js';
import { OPERATOR } from '../common/operator.js';
import type { Period } from '../common/time.js';
import type { Finding, FindingEvent } from '../gate/types.js';
import { loadReport } from '../reporting/report-service.js';
import type { Report } from '../reporting/types.js';
import { submitDecision } from '../workers/requests.js';
import { getCaseWorkflowId } from '../workflows/names.js';
import { type DemoContext, postSampleMonth } from './context.js';
import { RETRY_COUNT } from './incidents.js';

export type ScenarioEvent =
  | { kind: 'monthPosted'; period: Period; report: Report }
  | { kind: 'baselineClaim'; claim: CaseSummary; copyCount: number }
  | { kind: 'inferredClaim'; claim: CaseSummary }
  | { kind: 'accepted'; principal: string }
  | { kind: 'disputed'; principal: string; reason: string }
  | { kind: 'ruled'; reason: string }
  | { kind: 'settled'; caseId: string; payments: { principal: string; amount: Money }[] }
  | { kind: 'credentialLeak'; finding: Finding; origin: FindingEvent };

export interface ScenarioContext extends DemoContext {
  period: Period;
  /** The scenario continues when the returned promise resolves. */
  emit(event: ScenarioEvent): Promise<void>;
}

function requireFound<T>(value: T | undefined, description: string): T {
  if (value === undefined) throw new Error(`The sample's report does not contain ${description}`);
  return value;
}

const getClaimAgainst = ({ cases }: Report, respondent: string): CaseSummary =>
  requireFound(
    cases.find((candidate) => candidate.kind === 'claim' && candidate.respondent === respondent),
    `a claim against ${respondent}`,
  );

/** Each payment is the change in the party's billed amount from `before` to `after`. */
function createSettledEvent({ id, emitter, respondent }: CaseSummary, before: Report, after: Report): ScenarioEvent {
  const payments = [respondent, emitter].map((principal) => ({
    principal,
    amount: parseUsd(after.billedUsd[principal] ?? '0') - parseUsd(before.billedUsd[principal] ?? '0'),
  }));
  return { kind: 'settled', caseId: id, payments };
}

async function acceptClaimBySignal(context: ScenarioContext, before: Report): Promise<Report> {
  const { db, period, emit } = context;
  const claim = getClaimAgainst(before, 'retriever');
  await emit({ kind: 'baselineClaim', claim, copyCount: RETRY_COUNT });

  const { client, taskQueue } = await context.ensureWorker();
  const workflow = client.workflow.getHandle(getCaseWorkflowId(taskQueue, claim.id));
  const reason = 'Our retry loop appended its results. Fixed.';
  await workflow.signal('accept', { as: claim.respondent, revision: claim.revision, reason });
  await emit({ kind: 'accepted', principal: claim.respondent });

  await workflow.result();
  const after = await loadReport(db, { period });
  await emit(createSettledEvent(claim, before, after));
  return after;
}

async function disputeAndRuleOnClaim(context: ScenarioContext, before: Report): Promise<Report> {
  const { db, period, emit } = context;
  const claim = getClaimAgainst(before, 'support');
  const { id: caseId, respondent } = claim;
  await emit({ kind: 'inferredClaim', claim });

  const temporalContext = await context.ensureWorker();
  const disputeReason = 'We sent ticket ids. Analytics fetched the threads itself.';
  const dispute = { action: 'dispute', as: respondent, actor: respondent, reason: disputeReason } as const;
  const { revision } = await submitDecision(temporalContext, {
    ...dispute,
    id: randomUUID(),
    caseId,
    revision: claim.revision,
  });
  await emit({ kind: 'disputed', principal: respondent, reason: disputeReason });

  const rulingReason = 'Support asked for whole threads, and analytics set no limit. Half each.';
  const ruling = { action: 'rule', as: OPERATOR, actor: 'operator', reason: rulingReason } as const;
  const amount = roundToCents(parseUsd(claim.claimUsd) / 2n);
  await submitDecision(temporalContext, { ...ruling, id: randomUUID(), caseId, revision, amount });
  await emit({ kind: 'ruled', reason: rulingReason });

  const after = await loadReport(db, { period });
  await emit(createSettledEvent(claim, before, after));
  return after;
}

function createLeakEvent({ findings }: Report): ScenarioEvent {
  const finding = requireFound(
    findings.find(({ kind }) => kind === 'credential_leak'),
    'a credential_leak finding',
  );
  return { kind: 'credentialLeak', finding, origin: requireFound(finding.events[0], `an event in ${finding.id}`) };
}

/** Posts the sample month, settles two of its cases, and returns the final report. */
export async function runScenario(context: ScenarioContext): Promise<Report> {
  const { db, period, emit } = context;
  await postSampleMonth(context, period, { withIncidents: true });
  const initialReport = await loadReport(db, { period });
  await emit({ kind: 'monthPosted', period, report: initialReport });
  const reportAfterAccept = await acceptClaimBySignal(context, initialReport);
  const finalReport = await disputeAndRuleOnClaim(context, reportAfterAccept);
  await emit(createLeakEvent(finalReport));
  return finalReport;
}
