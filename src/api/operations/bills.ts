import { z } from 'zod';
import { findRules } from '../../attribution/rule-service.js';
import { billSchema } from '../../billing/bills/bill-schema.js';
import * as bills from '../../billing/bills/bill-service.js';
import { compareBills as compare } from '../../billing/tie-out/comparison-service.js';
import { GAP_RULES } from '../../billing/tie-out/gap-rules.js';
import { settleGap } from '../../billing/tie-out/settlement-service.js';
import { comparisonSchema, settlementSchema } from '../../billing/tie-out/tie-out-schema.js';
import { defineOperation } from '../operation.js';
import { labelSchema, periodSchema, usdSchema } from '../schemas.js';

export const importBills = defineOperation({
  method: 'POST',
  path: '/bills',
  summary: "Import providers' cost and usage reports. Each replaces previous reports for the days that it covers",
  access: 'operator',
  input: z.strictObject({
    files: z
      .array(z.strictObject({ name: z.string().min(1).max(4096), text: z.string() }))
      .min(1)
      .max(1000),
    dateOrder: z.enum(['dmy', 'mdy']).optional().describe('Whether 03/11/2026 is day first or month first'),
    decimal: z.enum(['point', 'comma']).optional().describe('The decimal mark, where a file does not show it'),
    provider: labelSchema.optional().describe('For a plain file with no provider column'),
    account: labelSchema.optional().describe("Keeps this bill apart from those of the provider's other accounts"),
  }),
  output: z.object({
    bills: z.array(billSchema),
    replaced: z.array(z.object({ id: z.number(), days: z.number(), usd: usdSchema.nullable() })),
    notes: z.array(z.string()),
  }),
  async run({ db, caller }, { files, ...options }) {
    const { parseBills } = await import('../../billing/bills/bill-parser.js');
    const { reports, notes } = parseBills(files, (await findRules(db)).rules.book, options);
    const stored = await bills.storeBills(db, reports, caller.actor);
    return { ...stored, notes: [...notes, ...stored.bills.flatMap((bill) => bill.warnings)] };
  },
});

export const listBills = defineOperation({
  method: 'GET',
  path: '/bills',
  summary: 'Imported reports that have not been replaced',
  access: 'viewer',
  input: z.strictObject({ period: periodSchema.optional() }),
  output: z.object({ items: z.array(billSchema) }),
  run: async ({ db }, input) => ({ items: await bills.listBills(db, input.period) }),
});

export const removeBill = defineOperation({
  method: 'DELETE',
  path: '/bills/{billId}',
  summary: 'Remove an imported report. What was settled against it is reversed by the next settlement or close',
  access: 'operator',
  input: z.strictObject({ billId: z.int32() }),
  output: billSchema,
  run: ({ db }, { billId }) => bills.removeBill(db, billId),
});

export const compareBills = defineOperation({
  method: 'GET',
  path: '/periods/{period}/gap',
  summary: "The gap between providers' bills and the ledger, and its causes",
  access: 'viewer',
  input: z.strictObject({ period: periodSchema }),
  output: comparisonSchema,
  run: ({ db }, input) => compare(db, input.period),
});

export const settleBills = defineOperation({
  method: 'POST',
  path: '/periods/{period}/gap/settlements',
  summary: "Book the gap, so that each provider's account equals its bill. A second run books only what has changed",
  access: 'operator',
  input: z.strictObject({
    period: periodSchema,
    provider: labelSchema.optional().describe('Settle only this provider, and set only its rule'),
    rule: z
      .enum(GAP_RULES)
      .optional()
      .describe('Who pays the gap. Defaults to the previous rule, or else the operator'),
    complete: z.boolean().optional().describe('Treat the bills as complete although they omit days that have calls'),
    preview: z.boolean().optional().describe('Return the result without booking it'),
  }),
  output: settlementSchema,
  run: ({ db, caller }, input) => settleGap(db, { ...input, actor: caller.actor }),
});
