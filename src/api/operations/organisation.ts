import { z } from 'zod';
import { sanitizeLabel } from '../../common/label.js';
import { withLedgerLock } from '../../ledger/ledger-service.js';
import { listMemberships } from '../../principals/organisation-repository.js';
import * as organisation from '../../principals/organisation-service.js';
import { defineOperation } from '../operation.js';
import { daySchema, emptyInputSchema, labelSchema } from '../schemas.js';

const defineSuccession = (action: string, summary: string, apply: typeof organisation.mergePrincipal) =>
  defineOperation({
    method: 'POST',
    path: `/principals/{principal}/${action}`,
    summary,
    access: 'operator',
    input: z.strictObject({ principal: labelSchema, target: labelSchema }),
    output: z.object({ principal: z.string(), mergedInto: z.string() }),
    async run({ db, caller }, { principal, target }) {
      await withLedgerLock(db, ({ trx }) => apply(trx, principal, target, caller.actor));
      return { principal, mergedInto: target };
    },
  });

export const renamePrincipal = defineSuccession(
  'rename',
  'Bill a principal under a new name in every period that is not closed',
  organisation.renamePrincipal,
);

export const mergePrincipal = defineSuccession(
  'merge',
  "Bill a principal's charges to another in every period that is not closed",
  organisation.mergePrincipal,
);

const membershipsSchema = z.object({
  items: z.array(
    z.object({
      department: z.string(),
      principal: z.string(),
      from: z.string(),
      until: z.string().nullable().describe('The first day on which it no longer applies'),
    }),
  ),
});

export const listDepartments = defineOperation({
  method: 'GET',
  path: '/departments',
  summary: 'Past, current and future memberships of departments',
  access: 'viewer',
  input: emptyInputSchema,
  output: membershipsSchema,
  run: async ({ db }) => ({ items: await listMemberships(db) }),
});

export const assignDepartment = defineOperation({
  method: 'PUT',
  path: '/principals/{principal}/department',
  summary: 'Put a principal in a department, or in none, from a day on',
  access: 'operator',
  input: z.strictObject({
    principal: labelSchema,
    department: z.string().trim().min(1).max(256).nullable(),
    from: daySchema,
  }),
  output: membershipsSchema,
  async run({ db, caller }, { principal, department, from }) {
    const membership = { principal, fromDay: from, department: department && sanitizeLabel(department) };
    await withLedgerLock(db, ({ trx }) => organisation.assignDepartment(trx, membership, caller.actor));
    return { items: (await listMemberships(db)).filter((item) => item.principal === principal) };
  },
});
