import { z } from 'zod';
import { ALL_PRINCIPALS, type Grant } from '../../auth/scope.js';
import { GROUP_ROLES } from '../../database/auth-tables.js';
import type { Caller } from '../operation.js';

const grantSchema = z.object({
  role: z.enum(GROUP_ROLES),
  principal: z.string().optional().describe('Absent for an operator, and for a viewer of all principals'),
});

export const callerSchema = grantSchema.extend({
  actor: z.string().describe('The name that the audit trail records'),
  roles: z.array(grantSchema).optional().describe('With single sign-on, every role that the person can switch to'),
});

export const serializeGrant = ({ role, principal }: Grant): z.output<typeof grantSchema> => ({
  role: role === 'member' ? 'principal' : role,
  principal: principal === ALL_PRINCIPALS ? undefined : principal,
});

export const serializeCaller = (caller: Caller): z.output<typeof callerSchema> => ({
  ...serializeGrant(caller),
  actor: caller.actor,
  roles: caller.grants?.map(serializeGrant),
});
