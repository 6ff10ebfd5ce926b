import { z } from 'zod';
import { PERIOD_PATTERN } from '../common/time.js';

// Fields that many operations share.

export { usdSchema } from '../billing/statements/statement-schema.js';
export const timestampSchema = z.iso.datetime();
export const labelSchema = z.string().min(1).max(256);
export const reasonSchema = z.string().trim().min(1).max(4000);

/** Postgres has no year 0. */
const isYearInRange = (text: string): boolean => text >= '1970' && text < '9999';
const YEAR_RANGE_MESSAGE = 'expected a year from 1970 to 9998';

export const daySchema = z.iso.date('expected a day, as in 2026-11-03').refine(isYearInRange, YEAR_RANGE_MESSAGE);
export const periodSchema = z
  .string()
  .regex(PERIOD_PATTERN, 'expected a month, as in 2026-11')
  .refine(isYearInRange, YEAR_RANGE_MESSAGE);

const createHexSchema = (digits: number) =>
  z
    .string()
    .regex(new RegExp(`^[0-9a-fA-F]{${digits}}$`), `expected ${digits} hexadecimal digits`)
    .toLowerCase();
export const traceIdSchema = createHexSchema(32);
export const spanIdSchema = createHexSchema(16);

export const principalFilterSchema = labelSchema.optional().describe('For the operator: only this principal');

export const emptyInputSchema = z.strictObject({});

export const ruleIdSchema = z.int().min(1);

export const ruleChangeSchema = z.object({
  tracesToRework: z.int().describe('The number of stored traces that the next reconcile run reprocesses'),
});

/** The fields that every stored rule has besides its value. */
export const ruleMetadataSchema = z.object({ id: z.int(), createdAt: timestampSchema, createdBy: z.string() });

export const serializeRuleMetadata = ({ id, createdAt, actor }: { id: number; createdAt: Date; actor: string }) => ({
  id,
  createdAt: createdAt.toISOString(),
  createdBy: actor,
});

/** Spread these into the input of an operation that can be filtered by period or principal. */
export const scopeFields = {
  period: periodSchema.optional().describe('Only calls made in this month'),
  principal: principalFilterSchema,
};

export const whereSchema = z
  .array(z.string().max(600))
  .max(100)
  .default([])
  .describe('KEY=VALUE conditions. A call must match every key, and any value given for a key. KEY= matches no value');
