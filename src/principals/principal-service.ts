import type { Db } from '../database/connection.js';
import { getUnmergedPrincipal } from './organisation-service.js';
import {
  getPrincipalRow,
  insertPrincipalChange,
  listPrincipalChanges,
  type PrincipalUpdate,
  updatePrincipalRow,
} from './principal-repository.js';

const MAX_LISTED_CHANGES = 100;

export type PrincipalDetail = Awaited<ReturnType<typeof loadPrincipalDetail>>;

export async function loadPrincipalDetail(db: Db, name: string) {
  return { ...(await getPrincipalRow(db, name)), changes: await listPrincipalChanges(db, name, MAX_LISTED_CHANGES) };
}

export interface PrincipalChange {
  values: PrincipalUpdate;
  /** The change as it was requested, for the audit trail. */
  request: object;
  actor: string;
}

export function applyPrincipalChange(db: Db, name: string, { values, request, actor }: PrincipalChange) {
  return db.transaction().execute(async (trx) => {
    await getUnmergedPrincipal(trx, name);
    await updatePrincipalRow(trx, name, values);
    await insertPrincipalChange(trx, name, actor, request);
    return loadPrincipalDetail(trx, name);
  });
}
