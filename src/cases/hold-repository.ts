import { insertRows, isTraceIn, toJson, updateRows } from '../database/bulk.js';
import type { Db } from '../database/connection.js';
import type { CallHold, Payer } from '../ledger/holds.js';
import { pickCostLine } from '../traces/records.js';
import { decodePayers } from './payers.js';
import type { NewHold, StoredHold } from './types.js';

const HOLDS_PER_PAGE = 5000;

/** Selects unreleased holds with the parties and outcome of their cases. Decode the rows with `decodeHoldRow`. */
export const selectHolds = (db: Db) =>
  db
    .selectFrom('holds')
    .innerJoin('cases', 'cases.id', 'holds.caseId')
    .selectAll('holds')
    .select(['cases.kind', 'cases.emitter', 'cases.respondent', 'cases.outcome'])
    .where('holds.released', '=', false)
    .where('holds.superseded', '=', false)
    .orderBy('holds.id');

type HoldRow = Awaited<ReturnType<ReturnType<typeof selectHolds>['execute']>>[number];

export function decodeHoldRow({
  outcome,
  basis,
  payers,
  contestedCharges,
  released: _released,
  superseded: _superseded,
  ...row
}: HoldRow): StoredHold {
  return {
    ...row,
    excessTokens: row.excessTokens ?? undefined,
    evidence: row.evidence ?? undefined,
    decided: outcome !== null,
    withdrawn: outcome === 'withdrawn',
    contestedCharges: contestedCharges?.map((charge) => ({ ...charge, amount: BigInt(charge.amount) })),
    basis: basis ? { cost: BigInt(basis.cost), held: BigInt(basis.held), claim: BigInt(basis.claim) } : undefined,
    payers: payers ? decodePayers(payers) : undefined,
  };
}

export async function findHolds(db: Db, traceIds: readonly string[]): Promise<StoredHold[]> {
  return (await selectHolds(db).where(isTraceIn('holds.traceId', traceIds)).execute()).map(decodeHoldRow);
}

/** Yields the holds that joined a case after `afterRevision`, in pages, because a case may hold a month of calls. */
export async function* scanHolds(db: Db, caseId: string, afterRevision = 0): AsyncGenerator<StoredHold[]> {
  for (let lastId = 0; ;) {
    const page = await selectHolds(db)
      .where('holds.caseId', '=', caseId)
      .where('holds.joinedRevision', '>', afterRevision)
      .where('holds.id', '>', lastId)
      .limit(HOLDS_PER_PAGE)
      .execute();
    if (page.length > 0) yield page.map(decodeHoldRow);
    if (page.length < HOLDS_PER_PAGE) return;
    lastId = (page.at(-1) as HoldRow).id;
  }
}

/** Returns true if a hold that the case had at `revision` has since changed or been released. */
export async function hasHoldChangedSince(db: Db, caseId: string, revision: number): Promise<boolean> {
  const changedHold = await db
    .selectFrom('holds')
    .select('id')
    .where('caseId', '=', caseId)
    .where('joinedRevision', '<=', revision)
    .where('changedRevision', '>', revision)
    .limit(1)
    .executeTakeFirst();
  return changedHold !== undefined;
}

const toHoldColumns = (hold: CallHold) => ({
  ...pickCostLine(hold),
  spanId: hold.spanId,
  held: hold.held,
  claim: hold.claim,
  excessTokens: hold.excessTokens,
  evidence: hold.evidence,
  causes: hold.causes,
  reason: hold.reason,
  basis: hold.basis,
});

/** Compares the columns that `updateHolds` writes. */
export const isSameHold = (a: CallHold, b: CallHold): boolean => toJson(toHoldColumns(a)) === toJson(toHoldColumns(b));

/** `revision` is the revision of the case in which the hold joins it. */
export async function insertHolds(
  db: Db,
  additions: readonly { hold: NewHold; caseId: string; revision: number }[],
): Promise<void> {
  const rows = additions.map(({ hold, caseId, revision }) => ({
    caseId,
    traceId: hold.traceId,
    ...toHoldColumns(hold),
    contestedCharges: hold.contestedCharges,
    joinedRevision: revision,
    changedRevision: revision,
  }));
  await insertRows(db, 'holds', rows);
}

/** `revision` is the revision of the case in which the hold changes. */
export function updateHolds(
  db: Db,
  updates: readonly { hold: StoredHold; revision: number; released: boolean }[],
): Promise<void> {
  const rows = updates.map(({ hold, revision, released }) => ({
    id: hold.id,
    ...toHoldColumns(hold),
    changedRevision: revision,
    released,
  }));
  return updateRows(db, 'holds', rows);
}

export const saveHoldPayers = (db: Db, holds: readonly { id: number; payers: Payer[] }[]): Promise<void> =>
  updateRows(db, 'holds', holds);

export const markHoldsSuperseded = (db: Db, holds: readonly StoredHold[]): Promise<void> =>
  updateRows(
    db,
    'holds',
    holds.map(({ id }) => ({ id, superseded: true })),
  );
