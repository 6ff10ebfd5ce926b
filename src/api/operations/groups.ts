import { z } from 'zod';
import { deleteGroupRole, type GroupRole, listGroupRoleRows, upsertGroupRole } from '../../auth/group-repository.js';
import { UserError } from '../../common/errors.js';
import { GROUP_ROLES } from '../../database/auth-tables.js';
import { requirePrincipalName } from '../../principals/principal-name.js';
import { ensurePrincipal } from '../../principals/principal-repository.js';
import { defineOperation } from '../operation.js';
import { emptyInputSchema, labelSchema, ruleMetadataSchema } from '../schemas.js';

const groupRoleSchema = ruleMetadataSchema.extend({
  group: z.string(),
  role: z.enum(GROUP_ROLES),
  principal: z.string().optional(),
});

const serializeGroupRole = ({ id, groupName, role, principal, createdAt, createdBy }: GroupRole) => ({
  id,
  group: groupName,
  role,
  principal: principal ?? undefined,
  createdAt: createdAt.toISOString(),
  createdBy,
});

export const listGroupRoles = defineOperation({
  method: 'GET',
  path: '/group-roles',
  summary: "The roles of the identity provider's groups",
  access: 'operator',
  input: emptyInputSchema,
  output: z.object({ items: z.array(groupRoleSchema) }),
  run: async ({ db }) => ({ items: (await listGroupRoleRows(db)).map(serializeGroupRole) }),
});

export const addGroupRole = defineOperation({
  method: 'POST',
  path: '/group-roles',
  summary: "Give a role to everyone in one of the identity provider's groups",
  access: 'operator',
  input: z.strictObject({
    group: labelSchema.describe('Exactly as in the groups claim'),
    role: z.enum(GROUP_ROLES),
    principal: labelSchema.optional().describe('For the role principal, or to limit a viewer'),
  }),
  output: groupRoleSchema,
  async run({ db, caller }, { group, role, principal }) {
    if (role !== 'viewer' && (role === 'principal') !== (principal !== undefined)) {
      throw new UserError('invalid', `The role ${role} ${principal ? 'names no' : 'needs a'} principal.`);
    }
    if (principal !== undefined) await ensurePrincipal(db, requirePrincipalName(principal));
    return serializeGroupRole(
      await upsertGroupRole(db, { groupName: group, role, principal, createdBy: caller.actor }),
    );
  },
});

export const removeGroupRole = defineOperation({
  method: 'DELETE',
  path: '/group-roles/{groupRoleId}',
  summary: 'Take a role from a group. It applies to the next request of every session',
  access: 'operator',
  input: z.strictObject({ groupRoleId: z.int32() }),
  output: groupRoleSchema,
  run: async ({ db }, { groupRoleId }) => serializeGroupRole(await deleteGroupRole(db, groupRoleId)),
});
