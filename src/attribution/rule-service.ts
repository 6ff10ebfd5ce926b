import { type Db, withSnapshot } from '../database/connection.js';
import { listAdoptedCatalogues } from '../pricing/catalogue-repository.js';
import { createPriceBook } from '../pricing/price-book.js';
import { findSettings, type SettingsVersion } from '../settings/settings-repository.js';
import { findRulesVersion, listRules, type RuleValues } from './rule-repository.js';
import type { EvaluationRules } from './rules.js';

/** The configuration used to evaluate traces. Every change to it increments `version`. */
export interface ActiveRules {
  version: number;
  settings: SettingsVersion;
  rules: EvaluationRules;
}

async function loadRules(db: Db): Promise<ActiveRules> {
  const listValues = async <K extends keyof RuleValues>(kind: K) =>
    (await listRules(db, kind)).map((rule) => rule.value);
  const settings = await findSettings(db);
  return {
    version: await findRulesVersion(db),
    settings,
    rules: {
      settings: settings.settings.attribution,
      book: createPriceBook(await listAdoptedCatalogues(db), await listValues('price'), await listValues('pool')),
      templates: await listValues('template'),
      signingKeys: await listValues('signingKey'),
      shares: await listValues('share'),
    },
  };
}

const rulesCache = new WeakMap<Db, ActiveRules>();

/** Cached until `version` changes, because catalogues are large and the price book holds a warm cache. */
export async function findRules(db: Db): Promise<ActiveRules> {
  const cached = rulesCache.get(db);
  if (cached?.version === (await findRulesVersion(db))) return cached;
  const loaded = await withSnapshot(db, loadRules);
  rulesCache.set(db, loaded);
  return loaded;
}
