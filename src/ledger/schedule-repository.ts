import { sql } from 'kysely';
import type { Db } from '../database/connection.js';

/** Records when the Schedules were first installed. Later calls change nothing. */
export async function markSchedulesInstalled(db: Db): Promise<void> {
  await db.updateTable('ledger').set({ scheduledSince: sql`now()` }).where('scheduledSince', 'is', null).execute();
}
