import type { Db } from '../database/connection.js';
import { adoptCatalogue, type CatalogueAdoption, fetchCatalogue } from '../reconciliation/catalogue-service.js';

export function createPriceActivities(db: Db) {
  return {
    async updateCatalogue(): Promise<CatalogueAdoption> {
      return adoptCatalogue(db, await fetchCatalogue(db), 'schedule');
    },
  };
}
