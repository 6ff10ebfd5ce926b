import { z } from 'zod';
import { type ApiKey, isLastOperatorKey, listApiKeys } from '../../auth/key-repository.js';
import { createApiKey, revokeApiKey, rotateApiKey } from '../../auth/key-service.js';
import { UserError } from '../../common/errors.js';
import { KEY_ROLES } from '../../database/auth-tables.js';
import { defineOperation, LOCAL_OPERATOR, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import { labelSchema, principalFilterSchema, timestampSchema } from '../schemas.js';

const keySchema = z.object({
  id: z.string(),
  role: z.enum(KEY_ROLES),
  principal: z.string().optional(),
  label: z.string().optional(),
  hint: z.string().describe('The last characters of the token'),
  state: z.enum(['active', 'ending', 'revoked']).describe('`ending` during the overlap of a rotation'),
  createdAt: timestampSchema,
  createdBy: z.string(),
  lastUsedAt: timestampSchema.optional(),
  endsAt: timestampSchema.optional(),
});
const newKeySchema = keySchema.extend({ token: z.string().describe('Shown once. Only its hash is kept') });

function serializeKey({ id, role, principal, label, hint, createdAt, createdBy, lastUsedAt, endsAt }: ApiKey) {
  const state = endsAt === null ? 'active' : endsAt > new Date() ? 'ending' : 'revoked';
  return {
    id,
    role,
    principal: principal ?? undefined,
    label: label ?? undefined,
    hint,
    state,
    createdAt: createdAt.toISOString(),
    createdBy,
    lastUsedAt: lastUsedAt?.toISOString(),
    endsAt: endsAt?.toISOString(),
  } as const;
}

export const listKeys = defineOperation({
  method: 'GET',
  path: '/keys',
  summary: 'Keys, oldest first, without their tokens',
  access: 'principal',
  input: z.strictObject({
    principal: principalFilterSchema,
    includeRevoked: z.boolean().default(false),
    ...paginationFields,
  }),
  output: createPageSchema(keySchema),
  async run({ db, caller }, { principal, includeRevoked, limit, cursor }) {
    const filter = { principal: resolvePrincipalScope(caller, principal), includeRevoked };
    const rows = await listApiKeys(db, filter, toKeysetRange({ limit, cursor }, z.int()));
    return toPage(rows, limit, (key) => Number(key.id.slice(1)), serializeKey);
  },
});

// Only the operator creates keys: a stolen key that could create another would outlive its own revocation.

export const createKey = defineOperation({
  method: 'POST',
  path: '/keys',
  summary: 'Create a key',
  access: 'operator',
  input: z.strictObject({
    role: z.enum(KEY_ROLES),
    principal: labelSchema.optional().describe('For the roles principal and send-only, or to limit a viewer'),
    label: labelSchema.optional().describe('Who or what uses it. The audit trail records this'),
  }),
  output: newKeySchema,
  async run({ db, caller }, input) {
    const key = await createApiKey(db, input, caller.actor);
    return { ...serializeKey(key), token: key.token };
  },
});

export const rotateKey = defineOperation({
  method: 'POST',
  path: '/keys/{keyId}/rotate',
  summary: 'Replace a key. The old key stays valid for `overlapHours`',
  access: 'operator',
  input: z.strictObject({ keyId: labelSchema, overlapHours: z.number().min(0).max(720).default(24) }),
  output: newKeySchema.extend({ replaces: keySchema }),
  async run({ db, caller }, { keyId, overlapHours }) {
    const { newKey, oldKey } = await rotateApiKey(db, keyId, overlapHours, caller.actor);
    return { ...serializeKey(newKey), token: newKey.token, replaces: serializeKey(oldKey) };
  },
});

export const revokeKey = defineOperation({
  method: 'DELETE',
  path: '/keys/{keyId}',
  summary: 'Revoke a key, and end its sessions',
  access: 'principal',
  input: z.strictObject({
    keyId: labelSchema,
    force: z.boolean().default(false).describe('Revoke it even if it is the last operator key'),
  }),
  output: keySchema,
  async run({ db, caller }, { keyId, force }) {
    // A caller with direct database access can always create another key.
    if (!force && caller.role === 'operator' && caller !== LOCAL_OPERATOR && (await isLastOperatorKey(db, keyId))) {
      throw new UserError('conflict', `Key ${keyId} is the last operator key. Create another first, or set force.`);
    }
    const revocation = { actor: caller.actor, principal: resolvePrincipalScope(caller) };
    return { ...serializeKey(await revokeApiKey(db, keyId, revocation)), state: 'revoked' as const };
  },
});
