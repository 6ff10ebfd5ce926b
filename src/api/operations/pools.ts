import { z } from 'zod';
import { poolMonthSchema, poolSchema } from '../../billing/pools/pool-schema.js';
import * as pools from '../../billing/pools/pool-service.js';
import { getPeriodAt } from '../../common/time.js';
import { defineOperation } from '../operation.js';
import { periodSchema, ruleChangeSchema } from '../schemas.js';

export const listPools = defineOperation({
  method: 'GET',
  path: '/pools',
  summary: "Pools in order of precedence, with each one's cost, utilisation and shares in a month",
  access: 'operator',
  input: z.strictObject({ period: periodSchema.optional().describe('By default this month') }),
  output: z.object({
    items: z.array(
      z.object({
        pool: poolSchema,
        month: poolMonthSchema.nullable().describe('Null outside its dates, or until its bill lines are imported'),
      }),
    ),
  }),
  run: async ({ db }, { period = getPeriodAt(new Date()) }) => ({ items: await pools.listPools(db, period) }),
});

export const putPool = defineOperation({
  method: 'PUT',
  path: '/pools/{name}',
  summary: 'Add or replace a fixed cost, which is divided among the calls that use it',
  access: 'operator',
  input: poolSchema,
  output: ruleChangeSchema.extend({ pool: poolSchema }),
  run: ({ db, caller }, pool) => pools.savePool(db, pool, caller.actor),
});

export const removePool = defineOperation({
  method: 'DELETE',
  path: '/pools/{name}',
  summary: 'Remove a pool from every month. Closed months are corrected. To end a pool, set its `until`',
  access: 'operator',
  input: poolSchema.pick({ name: true }),
  output: ruleChangeSchema,
  run: ({ db, caller }, { name }) => pools.removePool(db, name, caller.actor),
});
