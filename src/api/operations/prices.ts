import { z } from 'zod';
import { listRules } from '../../attribution/rule-repository.js';
import { findRules } from '../../attribution/rule-service.js';
import { rateSchema, serializeRate } from '../../billing/rate-schema.js';
import { compareText } from '../../common/compare.js';
import { UserError } from '../../common/errors.js';
import { toUsd } from '../../common/money.js';
import { getStartOfDayUs } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { loadBundledCatalogue, parseCatalogue } from '../../pricing/catalogue.js';
import { listCatalogueHistory } from '../../pricing/catalogue-history-repository.js';
import type { PriceRule } from '../../pricing/price-rules.js';
import { findRates } from '../../pricing/rate-repository.js';
import { getRuleKey } from '../../pricing/rule-key.js';
import { getTargetKey, isOverriddenBy, keepOmittedPrices } from '../../pricing/rule-overlap.js';
import { priceRuleSchema } from '../../pricing/rule-schema.js';
import { getRuleWarnings } from '../../pricing/rule-warnings.js';
import { adoptCatalogue, fetchCatalogue } from '../../reconciliation/catalogue-service.js';
import { removeRule, upsertRules } from '../../reconciliation/rule-change-service.js';
import { defineOperation } from '../operation.js';
import { createPageSchema, decodeCursor, paginationFields, toPage } from '../pagination.js';
import {
  daySchema,
  emptyInputSchema,
  labelSchema,
  ruleChangeSchema,
  ruleIdSchema,
  ruleMetadataSchema,
  serializeRuleMetadata,
  timestampSchema,
  usdSchema,
} from '../schemas.js';

const warningsSchema = z.array(z.string()).describe('Rules that are valid, but probably do not do what was meant');

async function findRuleWarnings(db: Db, rules: PriceRule[]): Promise<string[]> {
  if (rules.length === 0) return [];
  const { book } = (await findRules(db)).rules;
  // A stored alias can make one of these rates apply, which cancels its warning.
  const aliases = (await listRules(db, 'price')).map((rule) => rule.value).filter((rule) => rule.kind === 'alias');
  const getWarnings = (ruleSet: PriceRule[]) => getRuleWarnings(book, ruleSet, Date.now() * 1000);
  const warningsWithAliases = new Set(getWarnings([...rules, ...aliases]));
  return getWarnings(rules).filter((warning) => warningsWithAliases.has(warning));
}

export const listPrices = defineOperation({
  method: 'GET',
  path: '/prices',
  summary: "The operator's rates, discounts and aliases, and the catalogues adopted",
  access: 'operator',
  input: emptyInputSchema,
  output: z.object({
    rules: z.array(
      ruleMetadataSchema.extend({
        key: z.string(),
        rule: priceRuleSchema,
        overriddenFrom: z.string().optional().describe('The day from which a later rule applies in its place'),
      }),
    ),
    catalogues: z.array(z.object({ version: z.string(), adoptedAt: timestampSchema, adoptedBy: z.string() })),
    warnings: warningsSchema,
  }),
  async run({ db }) {
    const storedRules = await listRules(db, 'price');
    const rulesByTarget = Map.groupBy(
      storedRules.map(({ value }) => value),
      getTargetKey,
    );
    const rules = storedRules.map((rule) => ({
      ...serializeRuleMetadata(rule),
      key: rule.key,
      rule: rule.value,
      overriddenFrom: rulesByTarget
        .get(getTargetKey(rule.value))
        ?.filter((other) => isOverriddenBy(rule.value, other))
        .map(({ from }) => from)
        .sort()[0],
    }));
    const catalogues = (await listCatalogueHistory(db)).map(({ version, adoptedAt, actor }) => ({
      version,
      adoptedAt: adoptedAt.toISOString(),
      adoptedBy: actor,
    }));
    const values = rules.map(({ rule }) => rule);
    return { rules, catalogues, warnings: await findRuleWarnings(db, values) };
  },
});

export const getPrice = defineOperation({
  method: 'GET',
  path: '/prices/model',
  summary: 'What a model costs, by tier and prompt size',
  access: 'principal',
  input: z.strictObject({
    model: labelSchema,
    provider: labelSchema.optional(),
    host: labelSchema.optional().describe('The host that is called, for regional prices and rules limited to a host'),
    day: daySchema.optional().describe('By default, now'),
  }),
  output: z.object({ provider: z.string(), model: z.string(), rates: z.array(rateSchema) }),
  async run({ db }, { model, provider, host, day }) {
    const { book } = (await findRules(db)).rules;
    const modelRates = book.getRates(provider, model, day ? getStartOfDayUs(day) : Date.now() * 1000, host);
    if (modelRates.rates.length === 0) {
      const providerSuffix = provider ? ` at ${provider}` : '';
      throw new UserError('not_found', `No rate is known for ${model}${providerSuffix}, so its calls are unpriced.`);
    }
    return { ...modelRates, rates: modelRates.rates.map(serializeRate) };
  },
});

export const listRates = defineOperation({
  method: 'GET',
  path: '/rates',
  summary: 'Every rate that has priced a call, by provider and model',
  access: 'operator',
  input: z.strictObject(paginationFields),
  output: createPageSchema(rateSchema),
  async run({ db }, { limit, cursor }) {
    const getSortKey = (rate: { provider: string; model: string; id: string }) =>
      `${rate.provider} ${rate.model} ${rate.id}`;
    const after = decodeCursor(cursor, z.string()) ?? '';
    const rates = [...(await findRates(db)).values()].filter((rate) => getSortKey(rate) > after);
    rates.sort((a, b) => (getSortKey(a) < getSortKey(b) ? -1 : 1));
    return toPage(rates, limit, getSortKey, serializeRate);
  },
});

const priceChangeSchema = z.strictObject({
  rules: z.array(priceRuleSchema).max(10_000).default([]),
  file: z.object({ name: labelSchema, text: z.string() }).optional().describe('A price file, in YAML'),
  remove: z
    .array(ruleIdSchema)
    .max(100)
    .default([])
    .describe('The ids of rules to remove, such as the one being edited'),
  keepOmittedPrices: z
    .boolean()
    .default(false)
    .describe('Whether a rate keeps the other prices of one that it replaces'),
});

/** Returns the rules that a change adds, and the active rules that it does not remove by id. */
async function resolvePriceChange(db: Db, change: z.output<typeof priceChangeSchema>) {
  const { file, remove } = change;
  const fileRules = file ? (await import('../../pricing/price-file.js')).parsePriceFile(file.text, file.name) : [];
  const rules = [...fileRules, ...change.rules];
  if (rules.length + remove.length === 0) throw new UserError('invalid', 'Give at least one rate, discount or alias.');
  const activeRules = await listRules(db, 'price');
  const removedRules = activeRules.filter(({ id }) => remove.includes(id));
  const missingId = remove.find((id) => !removedRules.some((rule) => rule.id === id));
  if (missingId) throw new UserError('not_found', `There is no active price rule with id ${missingId}.`);
  const keptRules = activeRules.filter((rule) => !removedRules.includes(rule)).map((rule) => rule.value);
  const addedRules = change.keepOmittedPrices ? rules.map((rule) => keepOmittedPrices(rule, keptRules)) : rules;
  return { rules: addedRules, keptRules, removedRules };
}

export const putPrices = defineOperation({
  method: 'PUT',
  path: '/prices',
  summary: 'Add rates, discounts or aliases. Each replaces any with the same key',
  access: 'operator',
  input: priceChangeSchema,
  output: ruleChangeSchema.extend({ rules: z.int(), warnings: warningsSchema }),
  async run({ db, caller }, input) {
    const { rules, removedRules } = await resolvePriceChange(db, input);
    const change = await upsertRules(db, 'price', rules, caller.actor);
    // Removal comes last, so that no call is unpriced in between. A rule whose key was reused is already replaced.
    const newKeys = new Set(rules.map(getRuleKey));
    for (const { id } of removedRules.filter(({ key }) => !newKeys.has(key))) {
      const { tracesToRework } = await removeRule(db, 'price', id, caller.actor);
      change.tracesToRework = Math.max(change.tracesToRework, tracesToRework);
    }
    return { ...change, rules: rules.length, warnings: await findRuleWarnings(db, rules) };
  },
});

export const previewPrices = defineOperation({
  method: 'POST',
  path: '/prices/preview',
  summary: 'Whose charges a change of prices would alter, and by how much',
  access: 'operator',
  readOnly: true,
  input: priceChangeSchema,
  output: z.object({
    changes: z.array(z.object({ principal: z.string(), usd: usdSchema })).describe('Billed and held amounts together'),
    repricedCalls: z.int(),
    newlyPricedCalls: z.int(),
    newlyUnpricedCalls: z.int(),
    partial: z.boolean().describe('Only the 20,000 most recent traces were priced'),
    replaces: z.array(priceRuleSchema).describe('Active rules that have the key of a new one'),
    overriddenBy: z
      .array(priceRuleSchema)
      .describe('Active rules that start later, and so apply in place of a new one'),
    warnings: warningsSchema,
  }),
  async run({ db }, input) {
    const { rules, keptRules } = await resolvePriceChange(db, input);
    const newKeys = new Set(rules.map(getRuleKey));
    const { replaces = [], others = [] } = Object.groupBy(keptRules, (rule) =>
      newKeys.has(getRuleKey(rule)) ? 'replaces' : 'others',
    );
    const { previewPriceRules } = await import('../../reconciliation/price-preview-service.js');
    const from = input.remove.length > 0 ? undefined : rules.map((rule) => rule.from ?? '').sort()[0];
    const { changeByPrincipal, ...preview } = await previewPriceRules(db, [...others, ...rules], { from });
    const changes = [...changeByPrincipal].filter(([, amount]) => amount !== 0n).sort(([a], [b]) => compareText(a, b));
    return {
      ...preview,
      changes: changes.map(([principal, amount]) => ({ principal, usd: toUsd(amount) })),
      replaces,
      overriddenBy: others.filter((other) => rules.some((rule) => isOverriddenBy(rule, other))),
      warnings: await findRuleWarnings(db, rules),
    };
  },
});

export const listMissingRates = defineOperation({
  method: 'GET',
  path: '/prices/missing',
  summary: "The tiers in which a rate would price a model's unpriced calls, with the units that they used",
  access: 'operator',
  input: z.strictObject({ provider: z.string().max(256), model: labelSchema }),
  output: z.object({ items: z.array(z.object({ tier: z.string(), units: z.array(z.string()) })) }),
  async run({ db }, { provider, model }) {
    const previews = await import('../../reconciliation/price-preview-service.js');
    return { items: await previews.listMissingRates(db, provider, model) };
  },
});

export const removePrice = defineOperation({
  method: 'DELETE',
  path: '/prices/{priceId}',
  summary: 'Remove a rate, discount or alias',
  access: 'operator',
  input: z.strictObject({ priceId: ruleIdSchema }),
  output: ruleChangeSchema,
  run: ({ db, caller }, { priceId }) => removeRule(db, 'price', priceId, caller.actor),
});

export const updateCatalogue = defineOperation({
  method: 'POST',
  path: '/catalogues',
  summary: 'Adopt a price catalogue. It prices calls from now on, and those that wait for a rate',
  access: 'operator',
  input: z.strictObject({
    data: z.unknown().optional().describe('A genai-prices data.json. By default, the one that is installed'),
    fetch: z.boolean().optional().describe('Download the data from the `prices.catalogueUrl` setting'),
    url: z.string().max(2000).optional().describe('Download the data from this URL'),
    repriceFrom: daySchema.optional().describe('Also reprice the calls made from this day'),
  }),
  output: ruleChangeSchema.extend({
    version: z.string(),
    adopted: z.boolean().describe('False if it was already active'),
    warnings: z.array(z.string()).describe('Prices that only an earlier catalogue has'),
  }),
  async run({ db, caller }, { data, fetch, url, repriceFrom }) {
    const isDownload = fetch || url !== undefined;
    if (isDownload && data !== undefined)
      throw new UserError('invalid', 'Give either a data file or a download (`fetch` or `url`), not both.');
    const catalogue = await (isDownload
      ? fetchCatalogue(db, url)
      : data === undefined
        ? loadBundledCatalogue()
        : parseCatalogue(data));
    return adoptCatalogue(db, catalogue, caller.actor, repriceFrom);
  },
});
