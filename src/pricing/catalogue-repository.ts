import type { Db } from '../database/connection.js';
import type { Catalogue } from './catalogue.js';
import type { AdoptedCatalogue } from './price-intervals.js';

export async function listAdoptedCatalogues(db: Db): Promise<AdoptedCatalogue[]> {
  const rows = await db.selectFrom('catalogues').select(['adoptedAt', 'data']).orderBy('id').execute();
  return rows.map((row) => ({ catalogue: row.data as Catalogue, adoptedUs: row.adoptedAt.getTime() * 1000 }));
}

export async function findActiveCatalogue(db: Db): Promise<Catalogue> {
  const row = await db.selectFrom('catalogues').select('data').orderBy('id', 'desc').limit(1).executeTakeFirstOrThrow();
  return row.data as Catalogue;
}
