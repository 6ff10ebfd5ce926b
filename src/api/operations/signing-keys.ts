import { z } from 'zod';
import { parsePublicJwk } from '../../attribution/jwk.js';
import { listRules } from '../../attribution/rule-repository.js';
import { findUndecidedSignedClaim } from '../../cases/case-query-repository.js';
import { UserError } from '../../common/errors.js';
import type { Db } from '../../database/connection.js';
import { requirePrincipals } from '../../principals/principal-repository.js';
import { removeRule, upsertRules } from '../../reconciliation/rule-change-service.js';
import { defineOperation, requirePrincipalScope, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginateById, paginationFields } from '../pagination.js';
import { getEditableRule, listRulesByOwner, requireRuleQuota } from '../principal-rules.js';
import {
  labelSchema,
  principalFilterSchema,
  ruleChangeSchema,
  ruleIdSchema,
  ruleMetadataSchema,
  serializeRuleMetadata,
} from '../schemas.js';

const signingKeySchema = ruleMetadataSchema.extend({
  principal: z.string(),
  jwk: z.object({ kty: z.string(), crv: z.string(), x: z.string() }),
});

export const listSigningKeys = defineOperation({
  method: 'GET',
  path: '/signing-keys',
  summary: 'The public keys that context manifests are verified with',
  access: 'principal',
  input: z.strictObject({ principal: principalFilterSchema, ...paginationFields }),
  output: createPageSchema(signingKeySchema),
  async run({ db, caller }, { principal: requestedPrincipal, ...page }) {
    const principal = resolvePrincipalScope(caller, requestedPrincipal);
    const rules = await (principal === undefined
      ? listRules(db, 'signingKey')
      : listRulesByOwner(db, 'signingKey', principal));
    return paginateById(rules, page, (rule) => ({ ...serializeRuleMetadata(rule), ...rule.value }));
  },
});

export const addSigningKey = defineOperation({
  method: 'POST',
  path: '/signing-keys',
  summary: 'Register a public Ed25519 key',
  access: 'principal',
  input: z.strictObject({
    jwk: z.unknown().meta({ type: 'object', description: 'A public JWK, with kty, crv and x' }),
    principal: labelSchema.optional().describe('For the operator: whose it is'),
  }),
  output: ruleChangeSchema,
  async run({ db, caller }, input) {
    const principal = requirePrincipalScope(caller, input.principal);
    const jwk = parsePublicJwk(input.jwk);
    await requirePrincipals(db, [principal]);
    const otherKeys = (await listRulesByOwner(db, 'signingKey', principal)).filter(
      ({ value }) => value.jwk.x !== jwk.x,
    );
    requireRuleQuota('signingKey', otherKeys.length);
    return upsertRules(db, 'signingKey', [{ principal, jwk }], caller.actor);
  },
});

/** A signature cannot be verified without its key, so removing the key would let the signer escape a claim. */
async function requireNoSignedClaim(db: Db, principal: string): Promise<void> {
  const caseId = await findUndecidedSignedClaim(db, principal);
  if (caseId === undefined) return;
  const message = `Case ${caseId} depends on your signature. Until it is decided, only the operator can remove your keys.`;
  throw new UserError('conflict', message);
}

export const removeSigningKey = defineOperation({
  method: 'DELETE',
  path: '/signing-keys/{signingKeyId}',
  summary: 'Remove a public key',
  access: 'principal',
  input: z.strictObject({ signingKeyId: ruleIdSchema }),
  output: ruleChangeSchema,
  async run({ db, caller }, { signingKeyId }) {
    await getEditableRule(db, caller, 'signingKey', signingKeyId);
    if (caller.role === 'member') await requireNoSignedClaim(db, caller.principal);
    return removeRule(db, 'signingKey', signingKeyId, caller.actor);
  },
});
