import { formatPlural } from '../common/format.js';
import type { Catalogue } from './catalogue.js';

const MAX_EXAMPLES = 3;

/** For each `provider/model`, the units and tiers that have a price. */
function listPricedUnits({ providers }: Catalogue): Map<string, Set<string>> {
  const units = new Map<string, Set<string>>();
  for (const provider of providers) {
    for (const { id, prices, variants } of provider.models) {
      const names = [...prices, ...variants].flatMap((entry) =>
        Object.keys(entry.prices).map((unit) => JSON.stringify([entry.when, unit])),
      );
      units.set(`${provider.id}/${id}`, new Set(names));
    }
  }
  return units;
}

/** Warns about the models for which `next` lacks a price that `active` has. */
export function getCatalogueWarnings(active: Catalogue, next: Catalogue): string[] {
  const nextUnits = listPricedUnits(next);
  const models = [...listPricedUnits(active)]
    .filter(([model, units]) => !units.isSubsetOf(nextUnits.get(model) ?? new Set()))
    .map(([model]) => model);
  if (models.length === 0) return [];
  return [
    `This catalogue lacks prices that the previous one has, for ${formatPlural(models.length, 'model')} such as ` +
      `${models.slice(0, MAX_EXAMPLES).join(', ')}. Calls that need them keep the earlier catalogue's prices.`,
  ];
}
