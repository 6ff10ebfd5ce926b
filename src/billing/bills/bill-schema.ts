import { z } from 'zod';
import { usdSchema } from '../statements/statement-schema.js';

export const billSchema = z.object({
  id: z.number(),
  provider: z.string(),
  kind: z.enum(['cost', 'usage']),
  part: z.string().nullable(),
  account: z.string().nullable(),
  firstDay: z.string(),
  lastDay: z.string(),
  lines: z.number(),
  usd: usdSchema.nullable().describe('Null for a usage report'),
  files: z.array(z.string()),
  warnings: z.array(z.string()).describe('An unknown provider, or an account that resembles another'),
  importedAt: z.string(),
  importedBy: z.string(),
});
export type Bill = z.infer<typeof billSchema>;
