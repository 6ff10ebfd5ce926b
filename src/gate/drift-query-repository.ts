import type { Db } from '../database/connection.js';
import type { DriftState } from './drift.js';

/** Returns an empty object for a tool that is not tracked. */
export async function findToolDriftState(db: Db, tool: string): Promise<Partial<DriftState>> {
  const row = await db.selectFrom('driftStates').select('state').where('tool', '=', tool).executeTakeFirst();
  return (row?.state ?? {}) as Partial<DriftState>;
}
