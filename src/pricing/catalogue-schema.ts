import type { MatchLogic } from '@pydantic/genai-prices';
import { z } from 'zod';
import { UserError } from '../common/errors.js';
import type { SourceProvider } from './catalogue.js';

const textSchema = z.string().min(1).max(1000);

const patternSchema = textSchema.refine((source) => {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}, 'not a regular expression');

const matchSchema: z.ZodType<MatchLogic> = z.lazy(() =>
  z.union([
    z.object({ equals: textSchema }),
    z.object({ or: z.array(matchSchema) }),
    z.object({ starts_with: textSchema }),
    z.object({ contains: textSchema }),
    z.object({ ends_with: textSchema }),
    z.object({ regex: patternSchema }),
    z.object({ and: z.array(matchSchema).min(1) }),
  ]),
);

const dollarsSchema = z.number().min(0).max(1e9);
const tieredPriceSchema = z.object({
  base: dollarsSchema,
  tiers: z.array(z.object({ start: z.int().min(0), price: dollarsSchema })),
});
const pricesSchema = z.record(z.string(), z.union([dollarsSchema, tieredPriceSchema], 'not a price'));

const timeSchema = z
  .string()
  .regex(/^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/, 'not a time of day');
// Strict, because ignoring an unknown constraint would apply its prices to the wrong calls.
const constraintSchema = z.union(
  [
    z.strictObject({ type: z.string().optional(), start_date: z.iso.date() }),
    z.strictObject({ type: z.string().optional(), start_time: timeSchema, end_time: timeSchema }),
  ],
  'not a start date or a time of day',
);
const entrySchema = z.object({ constraint: constraintSchema.optional(), prices: pricesSchema });

const sourceSchema = z
  .array(
    z.object({
      id: textSchema,
      api_pattern: patternSchema,
      provider_match: matchSchema.optional(),
      model_match: matchSchema.optional(),
      fallback_model_providers: z.array(textSchema).optional(),
      models: z.array(
        z.object({
          id: textSchema,
          match: matchSchema,
          price_comments: z.string().optional(),
          prices: z.union(
            [z.array(entrySchema).min(1), pricesSchema],
            'not prices, or a list of prices with constraints',
          ),
          price_variants: z.array(entrySchema.extend({ when: z.record(z.string(), z.string()) })).optional(),
        }),
      ),
    }),
    'not a list of providers',
  )
  .min(1, 'no providers');

/** `[3, 'models', 7, 'prices']` as `openai, models, gpt-4o, prices`. */
function describePath(json: unknown, path: PropertyKey[]): string {
  let node = json;
  const segments = path.map((key) => {
    node = Object(node)[key];
    const id: unknown = Object(node).id;
    return typeof id === 'string' ? id.slice(0, 80) : String(key);
  });
  return segments.length > 0 ? `${segments.join(', ')}: ` : '';
}

export function parseCatalogueSource(json: unknown): SourceProvider[] {
  const result = sourceSchema.safeParse(json);
  if (result.success) return result.data;
  const problems = result.error.issues.slice(0, 3).map((issue) => describePath(json, issue.path) + issue.message);
  throw new UserError('invalid', `This is not a usable genai-prices data file. ${problems.join('; ')}`);
}
