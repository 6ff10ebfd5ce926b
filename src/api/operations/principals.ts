import { z } from 'zod';
import { usdSchema as usdInputSchema } from '../../cases/decision-schema.js';
import { UserError } from '../../common/errors.js';
import { sanitizeLabel } from '../../common/label.js';
import { parseUsd, toUsd } from '../../common/money.js';
import { requirePrincipalName } from '../../principals/principal-name.js';
import { ensurePrincipal, listPrincipalRows, type PrincipalRow } from '../../principals/principal-repository.js';
import { applyPrincipalChange, loadPrincipalDetail, type PrincipalDetail } from '../../principals/principal-service.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import { labelSchema, timestampSchema, usdSchema } from '../schemas.js';

const principalSchema = z.object({
  name: z.string(),
  costCentre: z.string().optional(),
  paysProvider: z.boolean(),
  archivedAt: timestampSchema.optional(),
  mergedInto: z.string().optional(),
  acceptsQuarantine: z.boolean(),
  acceptsClaimsUpToUsd: usdSchema.optional(),
  lastSeenAt: timestampSchema.optional(),
  createdAt: timestampSchema,
});

const principalDetailSchema = principalSchema.extend({
  changes: z
    .array(z.object({ at: timestampSchema, actor: z.string(), change: z.record(z.string(), z.unknown()) }))
    .describe('The last 100, newest first'),
});

const serializePrincipal = (row: PrincipalRow): z.output<typeof principalSchema> => ({
  name: row.name,
  costCentre: row.costCentre ?? undefined,
  paysProvider: row.paysProvider,
  archivedAt: row.archivedAt?.toISOString(),
  mergedInto: row.mergedInto ?? undefined,
  acceptsQuarantine: row.acceptsQuarantine,
  acceptsClaimsUpToUsd: row.acceptsClaimsUpTo === null ? undefined : toUsd(row.acceptsClaimsUpTo),
  lastSeenAt: row.lastSeenAt?.toISOString(),
  createdAt: row.createdAt.toISOString(),
});

const serializePrincipalDetail = (detail: PrincipalDetail): z.output<typeof principalDetailSchema> => ({
  ...serializePrincipal(detail),
  changes: detail.changes.map((change) => ({ ...change, at: change.at.toISOString() })),
});

export const listPrincipals = defineOperation({
  method: 'GET',
  path: '/principals',
  summary: 'Principals by name. A principal sees only itself',
  access: 'principal',
  input: z.strictObject({
    all: z.boolean().optional().describe('Include archived and merged principals'),
    ...paginationFields,
  }),
  output: createPageSchema(principalSchema),
  async run({ db, caller }, { all, limit, cursor }) {
    const rows = await listPrincipalRows(
      db,
      resolvePrincipalScope(caller),
      toKeysetRange({ limit, cursor }, z.string()),
      all,
    );
    return toPage(rows, limit, (row) => row.name, serializePrincipal);
  },
});

export const getPrincipal = defineOperation({
  method: 'GET',
  path: '/principals/{principal}',
  summary: 'A principal, its standing answers, and who changed them',
  access: 'principal',
  input: z.strictObject({ principal: labelSchema }),
  output: principalDetailSchema,
  run: async ({ db, caller }, { principal }) =>
    serializePrincipalDetail(await loadPrincipalDetail(db, resolvePrincipalScope(caller, principal))),
});

export const createPrincipal = defineOperation({
  method: 'POST',
  path: '/principals',
  summary: 'Add a principal before its first span or key',
  access: 'operator',
  input: z.strictObject({ principal: labelSchema }),
  output: principalDetailSchema,
  async run({ db }, { principal }) {
    await ensurePrincipal(db, requirePrincipalName(principal));
    return serializePrincipalDetail(await loadPrincipalDetail(db, principal));
  },
});

export const updatePrincipal = defineOperation({
  method: 'PATCH',
  path: '/principals/{principal}',
  summary: "Change a principal's cost centre, whether it pays its own provider, or whether it is archived",
  access: 'operator',
  input: z.strictObject({
    principal: labelSchema,
    costCentre: labelSchema.nullable().optional(),
    paysProvider: z
      .boolean()
      .optional()
      .describe('Its calls are on its own provider account, in every period that is not closed'),
    archived: z
      .boolean()
      .optional()
      .describe('It is not listed, and gets a statement only if it has a charge or a case'),
  }),
  output: principalDetailSchema,
  async run({ db, caller }, { principal, costCentre, paysProvider, archived }) {
    if ([costCentre, paysProvider, archived].every((value) => value === undefined)) {
      throw new UserError('invalid', 'Set costCentre, paysProvider or archived.');
    }
    const fields = { costCentre: costCentre && sanitizeLabel(costCentre), paysProvider };
    const archivedAt = archived ? new Date() : archived === false ? null : undefined;
    const change = { values: { ...fields, archivedAt }, request: { ...fields, archived }, actor: caller.actor };
    return serializePrincipalDetail(await applyPrincipalChange(db, principal, change));
  },
});

export const setStandingAnswers = defineOperation({
  method: 'PATCH',
  path: '/principals/{principal}/standing-answers',
  summary: 'Set what is accepted automatically for a principal just before each close',
  access: 'principal',
  input: z.strictObject({
    principal: labelSchema,
    acceptsQuarantine: z.boolean().optional(),
    acceptsClaimsUpToUsd: usdInputSchema
      .refine((amount) => !amount.startsWith('-'), 'must not be negative')
      .nullable()
      .optional()
      .describe('Accept witnessed claims up to this total for each period. Null accepts none'),
  }),
  output: principalDetailSchema,
  async run({ db, caller }, { principal, ...request }) {
    const name = resolvePrincipalScope(caller, principal);
    const { acceptsQuarantine, acceptsClaimsUpToUsd: limit } = request;
    if (acceptsQuarantine === undefined && limit === undefined) {
      throw new UserError('invalid', 'Set acceptsQuarantine, acceptsClaimsUpToUsd, or both.');
    }
    const acceptsClaimsUpTo = typeof limit === 'string' ? parseUsd(limit) : limit;
    const change = { values: { acceptsQuarantine, acceptsClaimsUpTo }, request, actor: caller.actor };
    return serializePrincipalDetail(await applyPrincipalChange(db, name, change));
  },
});
