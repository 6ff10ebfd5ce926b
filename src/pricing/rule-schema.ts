import { z } from 'zod';
import { parseUsd, toUsd } from '../common/money.js';
import { getQuoteQuantity } from '../common/price-units.js';
import { normalizeTier } from './model-names.js';
import type { PriceRule } from './price-rules.js';
import { normalizeHost } from './providers.js';
import { UNITS } from './units.js';

const createErrorOptions = (description: string) => ({
  error: ({ input }: { input: unknown }) =>
    input === undefined ? 'is missing' : `must be ${description}, not ${String(JSON.stringify(input)).slice(0, 60)}`,
});

const nameSchema = z
  .string(createErrorOptions('a name'))
  .trim()
  .regex(/^[^\p{Cc}\p{Cs}]{1,300}$/u, createErrorOptions('a name of 1 to 300 characters'));
const lowerCaseNameSchema = nameSchema.toLowerCase();
const daySchema = z.iso.date(createErrorOptions('a date such as 2026-11-01'));
const hostSchema = nameSchema
  .transform(normalizeHost)
  .refine((host) => /^[^\s*]+$/.test(host), 'must be one host name, such as eu.api.openai.com');
const scopeShape = { host: hostSchema.optional(), from: daySchema.optional(), until: daySchema.optional() };

/** Numbers are strings, so that they never pass through a float. The output is the canonical form of the value. */
const createDecimalSchema = (pattern: RegExp, description: string) =>
  z
    .string(createErrorOptions(description))
    .trim()
    .regex(pattern, createErrorOptions(description))
    .transform((text) => toUsd(parseUsd(text.replace(/[$%\s]/g, '').replace(/^(-?)\./, '$10.'))));

function createPriceSchema(unitCount: bigint) {
  const decimals = unitCount === 1000n ? 9 : 6;
  const description = `dollars for a ${unitCount === 1000n ? 'thousand uses' : 'million tokens'}, such as 2.50, with a decimal point and at most ${decimals} decimals`;
  return createDecimalSchema(new RegExp(`^\\$?(?:\\d{1,9}|\\d{0,9}\\.\\d{1,${decimals}}0*)$`), description);
}

const pricesSchema = z
  .strictObject(
    Object.fromEntries(UNITS.map((unit) => [unit, createPriceSchema(getQuoteQuantity(unit)).optional()])),
    createErrorOptions('prices by unit'),
  )
  .refine((unitPrices) => Object.values(unitPrices).some(Boolean), `must give at least one of ${UNITS.join(', ')}`);

const percentSchema = createDecimalSchema(/^-?\d{1,3}(?:\.\d{1,6}0*)?\s?%?$/, 'a percentage such as 15 or 12.5').refine(
  (text) => parseUsd(text) <= parseUsd('100'),
  'must be at most 100',
);

const tokenCountSchema = z.union(
  [
    z.int().min(0),
    z
      .string()
      .regex(/^\d{1,12}$/)
      .transform(Number),
  ],
  createErrorOptions('a whole number of tokens, such as 200000'),
);

export const RULE_SHAPES = {
  rate: z.strictObject({
    kind: z.literal('rate'),
    provider: lowerCaseNameSchema,
    model: nameSchema,
    tier: nameSchema.transform(normalizeTier).default('standard'),
    aboveTokens: tokenCountSchema.default(0),
    prices: pricesSchema,
    ...scopeShape,
  }),
  discount: z.strictObject({
    kind: z.literal('discount'),
    provider: lowerCaseNameSchema,
    model: nameSchema.optional(),
    percent: percentSchema,
    ...scopeShape,
  }),
  alias: z
    .strictObject({
      kind: z.literal('alias'),
      name: lowerCaseNameSchema,
      provider: lowerCaseNameSchema.optional(),
      model: nameSchema.optional(),
      ...scopeShape,
    })
    .refine((alias) => alias.provider ?? alias.model, 'needs a model, a provider or both')
    .refine((alias) => alias.name !== '*' || alias.host, 'needs a host, because its name is *'),
};

export const priceRuleSchema: z.ZodType<PriceRule> = z
  .discriminatedUnion('kind', [RULE_SHAPES.rate, RULE_SHAPES.discount, RULE_SHAPES.alias])
  .refine(({ from, until }) => !from || !until || from < until, { path: ['until'], error: 'must be after `from`' });
