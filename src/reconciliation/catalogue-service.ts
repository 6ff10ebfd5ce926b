import type { Day } from '../common/time.js';
import type { Db } from '../database/connection.js';
import type { Catalogue } from '../pricing/catalogue.js';
import { getCatalogueWarnings } from '../pricing/catalogue-comparison.js';
import { downloadCatalogue } from '../pricing/catalogue-download.js';
import { findActiveCatalogue } from '../pricing/catalogue-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import { installCatalogue, type RuleChange } from './rule-change-service.js';

export interface CatalogueAdoption extends RuleChange {
  version: string;
  adopted: boolean;
  warnings: string[];
}

/** Adopts `catalogue`, unless it is already active and no repricing is requested. */
export async function adoptCatalogue(
  db: Db,
  catalogue: Catalogue,
  actor: string,
  repriceFrom?: Day,
): Promise<CatalogueAdoption> {
  const { version } = catalogue;
  const active = await findActiveCatalogue(db);
  if (active.version === version && !repriceFrom) return { version, adopted: false, tracesToRework: 0, warnings: [] };
  const change = await installCatalogue(db, catalogue, actor, repriceFrom);
  return { version, adopted: true, warnings: getCatalogueWarnings(active, catalogue), ...change };
}

/** Downloads the catalogue at `url`, by default the `prices.catalogueUrl` setting. */
export const fetchCatalogue = async (db: Db, url?: string): Promise<Catalogue> =>
  downloadCatalogue(url ?? (await findSettings(db)).settings.prices.catalogueUrl);
