import { insertCatalogue } from '../attribution/rule-write-repository.js';
import { connectDatabase, type Db, migrateDatabase } from '../database/connection.js';
import { loadBundledCatalogue } from '../pricing/catalogue.js';
import { insertSettings } from '../settings/settings-repository.js';
import { DEFAULT_SETTINGS } from '../settings/settings-schema.js';
import { isLedgerSeeded } from './ledger-repository.js';
import { withLedgerLock } from './ledger-service.js';

/** A new ledger stores its own copy of the catalogue, so that upgrading the program never changes a price. */
async function seedDatabase(db: Db): Promise<void> {
  if (await isLedgerSeeded(db)) return;
  const catalogue = await loadBundledCatalogue();
  await withLedgerLock(db, async ({ trx }) => {
    if (await isLedgerSeeded(trx)) return;
    await insertSettings(trx, DEFAULT_SETTINGS, 'spanledger');
    await insertCatalogue(trx, catalogue, new Date(0), 'spanledger');
  });
}

/** Connects to a ledger's database, and migrates and seeds it as needed. */
export async function openDatabase({ databaseUrl, pglite }: { databaseUrl: string; pglite?: boolean }): Promise<Db> {
  const db = connectDatabase(databaseUrl, pglite ? 1 : undefined);
  try {
    await migrateDatabase(db);
    await seedDatabase(db);
    return db;
  } catch (error) {
    await db.destroy();
    throw error;
  }
}
