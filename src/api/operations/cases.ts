import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { CONTESTABLE_ITEMS } from '../../cases/contest-selection.js';
import { decisionSchema, toDecisionChoice } from '../../cases/decision-schema.js';
import { findDecisionAuthor } from '../../cases/decision-service.js';
import { getDefaultDecider } from '../../cases/state-machine.js';
import { CASE_STATES } from '../../cases/types.js';
import { UserError } from '../../common/errors.js';
import { parseUsd, toUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { toPeriod } from '../../common/time.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import { CASE_KINDS } from '../../ledger/holds.js';
import { findAcceptingResets, resetBaselines } from '../../reconciliation/baseline-reset-service.js';
import { getCaseSortKeyLength, listCaseRows } from '../../reporting/listing-repository.js';
import { type Caller, defineOperation, requirePrincipalScope, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, cursorMoneySchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import {
  daySchema,
  labelSchema,
  periodSchema,
  reasonSchema,
  scopeFields,
  spanIdSchema,
  traceIdSchema,
  usdSchema,
} from '../schemas.js';
import { caseRowSchema, caseSchema, getVisibleCase, loadCaseDetail, serializeCaseRow } from '../views/case.js';
import { caseCallSchema, loadCaseCallPage } from '../views/case-calls.js';

/** Case ids are case-insensitive: `c12` means `C12`. */
const caseIdSchema = labelSchema.toUpperCase();

export const listCases = defineOperation({
  method: 'GET',
  path: '/cases',
  summary: 'Cases, by deadline, by amount claimed, or newest first',
  access: 'principal',
  input: z.strictObject({
    ...scopeFields,
    state: z.enum([...CASE_STATES, 'unsettled']).optional(),
    kind: z.enum(CASE_KINDS).optional(),
    myTurn: z
      .boolean()
      .default(false)
      .describe('Only cases that await a decision from the caller, or from `principal`'),
    sort: z.enum(['deadline', 'amount', 'newest']).default('deadline'),
    ...paginationFields,
  }),
  output: createPageSchema(caseRowSchema),
  async run({ db, caller }, { myTurn, limit, cursor, ...filter }) {
    const principal = resolvePrincipalScope(caller, filter.principal);
    const awaitedParty = myTurn ? (principal ?? OPERATOR) : undefined;
    const range = toKeysetRange(
      { limit, cursor },
      z.array(cursorMoneySchema).length(getCaseSortKeyLength(filter.sort)),
    );
    const rows = await listCaseRows(db, { ...filter, principal, awaitedParty }, range);
    return toPage(
      rows,
      limit,
      (row) => row.sortKey,
      (row) => serializeCaseRow(row, caller),
    );
  },
});

export const getCase = defineOperation({
  method: 'GET',
  path: '/cases/{caseId}',
  summary: 'A case: what is claimed and why, its causes, its history and what the caller may do',
  access: 'principal',
  input: z.strictObject({ caseId: caseIdSchema }),
  output: caseSchema,
  run: (context, { caseId }) => loadCaseDetail(context, caseId),
});

export const listCaseCalls = defineOperation({
  method: 'GET',
  path: '/cases/{caseId}/calls',
  summary: 'The calls of a case, by held amount in descending order',
  access: 'principal',
  input: z.strictObject({ caseId: caseIdSchema, ...paginationFields }),
  output: createPageSchema(caseCallSchema),
  run: ({ db: pool, caller }, { caseId, ...page }) =>
    withSnapshot(pool, async (db) => {
      return loadCaseCallPage(db, caller, await getVisibleCase(db, caller, caseId), page);
    }),
});

async function requireAcceptingResets(db: Db, caseId: string, action: string) {
  if (action !== 'withdraw')
    throw new UserError('invalid', `acceptAsNormal requires the action withdraw, got ${action}.`);
  const resets = await findAcceptingResets(db, caseId);
  if (resets.size > 0) return resets;
  throw new UserError('invalid', `acceptAsNormal requires calls that exceed a baseline, and case ${caseId} has none.`);
}

export const decideCase = defineOperation({
  method: 'POST',
  path: '/cases/{caseId}/decisions',
  summary: 'Accept, dispute, withdraw, rule or comment. Returns the case after any settlement is posted',
  access: 'principal',
  idempotent: true,
  input: decisionSchema.extend({
    caseId: caseIdSchema,
    acceptAsNormal: z
      .boolean()
      .optional()
      .describe(
        'With withdraw: reset the baselines that the calls exceeded, so that later calls of their size are billed',
      ),
  }),
  output: caseSchema,
  async run(context, input) {
    const { db, caller } = context;
    const { caseId, id = randomUUID(), revision, reason } = input;
    const caseRow = await getVisibleCase(db, caller, caseId);
    // An operator's retry keeps its original party: by now the default decider may be the other one.
    const decider =
      resolvePrincipalScope(caller, input.as) ??
      (await findDecisionAuthor(db, caseId, id, [caseRow.emitter, caseRow.respondent])) ??
      getDefaultDecider(caseRow, input.action);
    const resets = input.acceptAsNormal ? await requireAcceptingResets(db, caseId, input.action) : undefined;
    const { submitDecision } = await import('../../workers/requests.js');
    const decision = { ...toDecisionChoice(input, decider), id, caseId, revision, reason, actor: caller.actor };
    await submitDecision(await context.getTemporalContext(), decision);
    if (resets) await resetBaselines(db, resets, caller.actor);
    return loadCaseDetail(context, caseId);
  },
});

const contestTargetSchema = z.strictObject({
  principal: labelSchema.optional().describe('For the operator: the principal on whose behalf it contests'),
  period: periodSchema.describe('The month in which the calls were made'),
  day: daySchema.optional(),
  service: z.string().max(256).optional().describe("Empty for other principals' calls"),
  provider: labelSchema.optional(),
  model: labelSchema.optional(),
  traceId: traceIdSchema.optional(),
  spanId: spanIdSchema.optional(),
  item: z.enum(CONTESTABLE_ITEMS).optional().describe('As on the statement line'),
  counterparty: z.string().max(256).optional().describe('As on the statement line. Empty for none'),
});

function resolveContestTarget(caller: Caller, { principal, ...calls }: z.output<typeof contestTargetSchema>) {
  const payer = requirePrincipalScope(caller, principal);
  if (calls.day && toPeriod(calls.day) !== calls.period) {
    throw new UserError('invalid', `day ${calls.day} is not in ${calls.period}.`);
  }
  return { principal: payer, calls };
}

export const previewContest = defineOperation({
  method: 'GET',
  path: '/contests/preview',
  summary: 'The amount and number of calls that a contest would hold',
  access: 'principal',
  input: contestTargetSchema,
  output: z.object({ usd: usdSchema, calls: z.int() }),
  async run({ db, caller }, input) {
    const { findContestedCharges } = await import('../../cases/contest-service.js');
    const { amount, callCount } = await findContestedCharges(db, resolveContestTarget(caller, input));
    return { usd: toUsd(amount), calls: callCount };
  },
});

export const contestCharges = defineOperation({
  method: 'POST',
  path: '/contests',
  summary: 'Contest billed charges, which holds them in a case. Each field that is given narrows them',
  access: 'principal',
  idempotent: true,
  input: contestTargetSchema.extend({
    id: decisionSchema.shape.id,
    respondent: labelSchema.optional().describe('Who should pay instead. Without one, it is the operator'),
    reason: reasonSchema,
    expectedUsd: usdSchema.optional().describe('The previewed amount. Any other total is rejected as a conflict'),
  }),
  output: caseSchema,
  async run(context, { id = randomUUID(), respondent, reason, expectedUsd, ...target }) {
    const { caller } = context;
    const expectedAmount = expectedUsd === undefined ? undefined : parseUsd(expectedUsd);
    const contest = {
      ...resolveContestTarget(caller, target),
      id,
      respondent,
      reason,
      expectedAmount,
      actor: caller.actor,
    };
    const { submitContest } = await import('../../workers/requests.js');
    return loadCaseDetail(context, (await submitContest(await context.getTemporalContext(), contest)).id);
  },
});
