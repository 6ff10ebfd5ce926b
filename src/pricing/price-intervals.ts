import { getStartOfDayUs } from '../common/time.js';
import type { Catalogue } from './catalogue.js';
import { DAY_US, parseTimeOfDayUs } from './list-prices.js';
import type { PriceRule } from './price-rules.js';

export interface AdoptedCatalogue {
  catalogue: Catalogue;
  adoptedUs: number;
}

/** Counts the sorted `boundaries` that are <= `value`, by binary search. */
function countBoundariesUpTo(boundaries: Float64Array, value: number): number {
  let low = 0;
  let high = boundaries.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((boundaries[middle] as number) <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Maps a time to the number of its price interval. No price changes within an interval, so quotes can be cached per
 * interval.
 */
export function createIntervalLookup(catalogues: AdoptedCatalogue[], rules: PriceRule[]): (atUs: number) => number {
  const instants = new Set(catalogues.map(({ adoptedUs }) => adoptedUs));
  const timesOfDay = new Set<number>();
  for (const day of rules.flatMap((rule) => [rule.from, rule.until])) if (day) instants.add(getStartOfDayUs(day));
  for (const model of catalogues.flatMap(({ catalogue }) => catalogue.providers.flatMap(({ models }) => models))) {
    for (const { constraint } of [...model.prices, ...model.variants]) {
      if (constraint?.start_date) instants.add(getStartOfDayUs(constraint.start_date));
      for (const time of [constraint?.start_time, constraint?.end_time])
        if (time) timesOfDay.add(parseTimeOfDayUs(time));
    }
  }
  const dates = Float64Array.from(instants).sort();
  const times = Float64Array.from(timesOfDay).sort();
  return (atUs) =>
    countBoundariesUpTo(dates, atUs) * (times.length + 1) +
    countBoundariesUpTo(times, atUs - Math.floor(atUs / DAY_US) * DAY_US);
}

/** Returns the catalogue active at `atUs`, then the earlier ones from the newest, then the later ones. */
export function getCataloguesAt(sortedCatalogues: AdoptedCatalogue[], atUs: number): Catalogue[] {
  const activeIndex = sortedCatalogues.findLastIndex(({ adoptedUs }) => adoptedUs <= atUs);
  const catalogues = sortedCatalogues.map(({ catalogue }) => catalogue);
  return catalogues
    .splice(0, activeIndex + 1)
    .reverse()
    .concat(catalogues);
}

/** Returns the rules active at `atUs`, sorted by descending `from`. */
export const getRulesAt = (rules: PriceRule[], atUs: number): PriceRule[] =>
  rules
    .filter(({ from, until }) => (!from || getStartOfDayUs(from) <= atUs) && (!until || atUs < getStartOfDayUs(until)))
    .sort((a, b) => (b.from ?? '').localeCompare(a.from ?? ''));
