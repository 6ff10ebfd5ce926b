import type { Db } from '../database/connection.js';

/** Lists the adopted catalogues, oldest first. The last one is active. */
export function listCatalogueHistory(db: Db) {
  return db.selectFrom('catalogues').select(['version', 'adoptedAt', 'actor']).orderBy('id').execute();
}
