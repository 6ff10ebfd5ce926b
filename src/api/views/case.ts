import { z } from 'zod';
import { listCaseSteps } from '../../cases/case-query-repository.js';
import { createCaseNotFoundError, findCase } from '../../cases/case-repository.js';
import { decodePayers, serializePayers } from '../../cases/payers.js';
import { CASE_ACTIONS, getAllowedActions, getDefaultDecider } from '../../cases/state-machine.js';
import { getHoldAdvice, isClaimKind, summarizeCase } from '../../cases/summary.js';
import type { CaseRecord } from '../../cases/types.js';
import { isCaseParty, restrictCaseToPayer } from '../../cases/visibility.js';
import { formatPartyName, formatPlural } from '../../common/format.js';
import { formatUsd, sumMoney, toUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import { loadCaseSummaries } from '../../reporting/report-service.js';
import { type Caller, type OperationContext, resolvePrincipalScope } from '../operation.js';
import { timestampSchema, usdSchema } from '../schemas.js';
import { caseCallSchema, loadCaseCallPage } from './case-calls.js';
import { caseSummarySchema } from './report.js';

const MAX_HISTORY_STEPS = 1000;
/** A case is readable while Temporal is down. */
const RUN_LOOKUP_TIMEOUT_MS = 1000;

export const caseRowSchema = caseSummarySchema.omit({ causes: true }).extend({
  statement: z.string().describe('What is claimed and why, in one sentence'),
  openedAt: timestampSchema,
  deadline: timestampSchema,
  settledAt: timestampSchema.optional(),
  waitingFor: z.string().optional().describe(`Who must decide next: a principal, or ${OPERATOR}`),
  offerUsd: usdSchema.optional().describe('What the respondent has offered, while the emitter has yet to reply'),
  outcome: z.enum(['accepted', 'withdrawn', 'ruled', 'released']).optional().describe('Set once it is decided'),
  payers: z.array(z.object({ principal: z.string(), usd: usdSchema })).optional(),
  payerOnly: z
    .boolean()
    .optional()
    .describe('The caller pays by a ruling and is not a party. The amounts are its part'),
  actions: z.array(z.enum(CASE_ACTIONS)).describe('What the caller may do now, in its own name'),
});

const stepSchema = z.object({
  at: timestampSchema,
  step: z.string(),
  actor: z.string(),
  onBehalfOf: z.string().optional(),
  revision: z.int().optional(),
  usd: usdSchema.optional(),
  reason: z.string().optional(),
});

export const caseSchema = caseRowSchema.extend({
  causes: caseSummarySchema.shape.causes,
  restUsd: usdSchema.describe('Held less claimed: what the emitter pays if the claim is accepted'),
  reasons: z.array(z.object({ code: z.string(), calls: z.int(), why: z.string(), next: z.string() })),
  largestCall: caseCallSchema
    .required({ costUsd: true })
    .optional()
    .describe('The arithmetic, on the call that holds the most, if the caller may see that call'),
  history: z.array(stepSchema).describe('The last 1,000 steps, oldest first'),
  temporalUrl: z.string().optional().describe('For the operator: its workflow in the Temporal UI'),
});

const listHoldReasons = ({ reasons }: CaseRecord) =>
  Object.entries(reasons)
    .filter(([, calls]) => calls > 0)
    .sort(([, a], [, b]) => b - a)
    .map(([code, calls]) => ({ code, calls, ...getHoldAdvice(code) }));

/** By hold reason: how a claim's supplier was identified, or why a call is quarantined. */
const EXPLANATIONS_BY_REASON = new Map<string | undefined, string>([
  ['repeated-content', 'the recorded messages hold repeated copies that it inserted'],
  ['matched-content', 'the recorded messages match what it produced'],
  ['signed-manifest', 'it signed for them'],
  ['forwarded-count', 'its own spans say that it forwarded them'],
  ['nearest-upstream', 'it is the nearest principal upstream'],
  ['preceding-step', 'its span ran just before the input grew'],
  ['busy-suspect', 'it alone had far more spans or output than usual'],
  ['no-expected-input', 'another principal could have added to the input, and nothing says how large it should be'],
  ['template-unregistered', 'another principal could have added to the input, and the template is not registered'],
  ['shared-context', 'the excess input came from a shared cache or the collector'],
  ['counts-too-small', "the suppliers' own counts do not explain the excess input"],
  ['several-suspects', 'more than one principal could have caused the excess input'],
  ['gateway-excess', 'a gateway reported a higher cost than its client did'],
  ['gateway-only', 'only a gateway says what the call cost'],
  ['possible-copy', "a gateway's span is probably a copy of a call that its client paid for"],
  ['sent-by-two-keys', "the same span was billed under another principal's key"],
  ['cache-disputed', 'a response cache may have answered instead of the provider'],
]);

function formatCaseStatement(caseRow: CaseRecord): string {
  const { kind, emitter, respondent, claim, state } = caseRow;
  if (caseRow.outcome === 'released')
    return `Nothing is held any more: the reason to hold ${emitter}'s calls has gone.`;
  const settled = state === 'settled';
  const calls = formatPlural(caseRow.calls, 'call');
  const reasons = listHoldReasons(caseRow);
  const explanation = EXPLANATIONS_BY_REASON.get(reasons[0]?.code);
  const reasonClause = explanation ? `, ${reasons.length > 1 ? 'mostly ' : ''}because ${explanation}` : '';
  if (isClaimKind(kind)) {
    const claims = `${emitter} ${settled ? 'claimed' : 'claims'} ${formatUsd(claim)} from ${respondent}`;
    const excess = `${formatPlural(caseRow.excessTokens, 'token')} of unexpected input in ${calls}`;
    return `${claims} for ${excess}, traced to ${respondent}${reasonClause.slice(1)}.`;
  }
  if (kind === 'quarantine') {
    return `${formatUsd(claim)} for ${calls} by ${emitter} ${settled ? 'was' : 'is'} quarantined${reasonClause}.`;
  }
  const [contests, asks] = settled ? ['contested', 'asked'] : ['contests', 'asks'];
  return `${emitter} ${contests} ${formatUsd(claim)} billed for ${calls}, and ${asks} ${formatPartyName(respondent)} to take it over.`;
}

function getAwaitedParty(caseRow: CaseRecord): string | undefined {
  if (caseRow.outcome !== null) return undefined;
  return getDefaultDecider(caseRow, caseRow.state === 'escalated' && caseRow.offer === null ? 'rule' : 'accept');
}

/** States the amount that was agreed or ruled, if it differs from the claim. */
function formatSettledAmount({ kind, emitter, claim, payers, outcome }: CaseRecord): string {
  if (kind === 'quarantine' || !payers || outcome === 'withdrawn') return '';
  const amount = sumMoney(decodePayers(payers).flatMap((payer) => (payer.principal === emitter ? [] : payer.amount)));
  return amount === claim ? '' : ` It was settled for ${formatUsd(amount)}.`;
}

const formatPayerStatement = ({ emitter, claim }: CaseRecord): string =>
  `The operator ruled that you pay ${formatUsd(claim)} of a case about charges of ${emitter}.`;

/** Returns the caller's principal if it sees the case only because a ruling made it pay. */
function getThirdParty(caseRow: CaseRecord, caller: Caller): string | undefined {
  const principal = resolvePrincipalScope(caller);
  return principal !== undefined && !isCaseParty(principal, caseRow) ? principal : undefined;
}

export function serializeCaseRow(storedCase: CaseRecord, caller: Caller): z.output<typeof caseRowSchema> {
  const thirdParty = getThirdParty(storedCase, caller);
  const caseRow = thirdParty ? restrictCaseToPayer(storedCase, thirdParty) : storedCase;
  const { offer, payers } = caseRow;
  return {
    ...summarizeCase(caseRow),
    ...(thirdParty && { payerOnly: true, excessTokens: undefined, evidence: undefined, advice: undefined }),
    statement: thirdParty ? formatPayerStatement(caseRow) : formatCaseStatement(caseRow) + formatSettledAmount(caseRow),
    openedAt: caseRow.openedAt.toISOString(),
    deadline: caseRow.deadline.toISOString(),
    settledAt: caseRow.settledAt?.toISOString(),
    waitingFor: getAwaitedParty(caseRow),
    offerUsd: offer === null ? undefined : toUsd(offer),
    outcome: caseRow.outcome ?? undefined,
    payers: payers ? serializePayers(payers) : undefined,
    actions: caller.role === 'viewer' ? [] : getAllowedActions(caseRow, resolvePrincipalScope(caller) ?? OPERATOR),
  };
}

/**
 * A case is visible to its two parties and to any payer named by a ruling. For anyone else it is reported as not found.
 */
export async function getVisibleCase(db: Db, caller: Caller, id: string): Promise<CaseRecord> {
  const principal = resolvePrincipalScope(caller);
  const caseRow = await findCase(db, id);
  const parties = [caseRow.emitter, caseRow.respondent, ...(caseRow.payers ?? []).map((payer) => payer.principal)];
  if (principal !== undefined && !parties.includes(principal)) throw createCaseNotFoundError(id);
  return caseRow;
}

async function loadCaseHistory(db: Db, caller: Caller, caseId: string): Promise<z.output<typeof stepSchema>[]> {
  const steps = await listCaseSteps(db, caseId, {
    limit: MAX_HISTORY_STEPS,
    includeIgnoredSignals: resolvePrincipalScope(caller) === undefined,
  });
  return steps.map(({ at, step, actor, onBehalfOf, revision, amount, reason }) => ({
    at: at.toISOString(),
    step,
    actor,
    onBehalfOf: onBehalfOf ?? undefined,
    revision: revision ?? undefined,
    usd: amount === null ? undefined : toUsd(amount),
    reason: reason ?? undefined,
  }));
}

async function buildTemporalUrl(
  { caller, getTemporalContext, temporalUiUrl }: OperationContext,
  caseId: string,
): Promise<string | undefined> {
  if (caller.role !== 'operator' || !temporalUiUrl) return undefined;
  const [{ client, taskQueue }, { getCaseWorkflowId }] = await Promise.all([
    getTemporalContext(),
    import('../../workflows/names.js'),
  ]);
  const namespace = encodeURIComponent(client.options.namespace);
  const workflowId = getCaseWorkflowId(taskQueue, caseId);
  const workflowUrl = `${temporalUiUrl.replace(/\/$/, '')}/namespaces/${namespace}/workflows/${workflowId}`;
  // The User Metadata tab says what the case waits for, and its URL needs the run id.
  return client
    .withDeadline(Date.now() + RUN_LOOKUP_TIMEOUT_MS, () => client.workflow.getHandle(workflowId).describe())
    .then(
      ({ runId }) => `${workflowUrl}/${runId}/user-metadata`,
      () => workflowUrl,
    );
}

export async function loadCaseDetail(context: OperationContext, id: string): Promise<z.output<typeof caseSchema>> {
  const { caller } = context;
  const temporalUrl = await buildTemporalUrl(context, id);
  return withSnapshot(context.db, async (db) => {
    const caseRow = await getVisibleCase(db, caller, id);
    const history = await loadCaseHistory(db, caller, id);
    if (getThirdParty(caseRow, caller)) {
      const rulings = history.filter(({ step }) => step === 'ruled').map((step) => ({ ...step, usd: undefined }));
      return { ...serializeCaseRow(caseRow, caller), restUsd: '0', reasons: [], history: rulings };
    }
    const [call] = (await loadCaseCallPage(db, caller, caseRow, { limit: 1 })).items;
    return {
      ...serializeCaseRow(caseRow, caller),
      causes: (await loadCaseSummaries(db, [caseRow]))[0]?.causes,
      restUsd: toUsd(caseRow.held - caseRow.claim),
      reasons: listHoldReasons(caseRow),
      largestCall: call?.costUsd === undefined ? undefined : { ...call, costUsd: call.costUsd },
      history,
      temporalUrl,
    };
  });
}
