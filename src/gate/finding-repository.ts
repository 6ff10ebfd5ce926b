import { sql } from 'kysely';
import { buildUpsertAssignments, insertRows, isTraceIn } from '../database/bulk.js';
import type { Trx } from '../database/connection.js';
import type { DriftState } from './drift.js';
import type { Finding } from './types.js';

/** Locks findings, daily gate summaries and drift states. The gate moves no money, so it avoids the ledger lock. */
export async function lockGate(trx: Trx): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtext('spanledger gate'))`.execute(trx);
}

export async function findFindingDocument(trx: Trx, id: string): Promise<Finding | undefined> {
  const row = await trx.selectFrom('findings').select('document').where('id', '=', id).executeTakeFirst();
  return row?.document as Finding | undefined;
}

/** Finds the stored findings that share an id or a leaked value with any of `findings`. */
export async function findRelatedFindings(trx: Trx, findings: readonly Finding[]): Promise<Finding[]> {
  const ids = findings.map((finding) => finding.id);
  const values = findings.flatMap((finding) => finding.values ?? []);
  const rows = await trx
    .selectFrom('findings')
    .select('document')
    .where(sql<boolean>`id = any(${ids}::text[]) or document -> 'values' ?| ${values}::text[]`)
    .execute();
  return rows.map((row) => row.document as Finding);
}

/** Returns the findings that were inserted. An updated finding stays dismissed unless it gains a principal. */
export async function upsertFindings(trx: Trx, findings: readonly Finding[]): Promise<Finding[]> {
  const rows = findings.map((document) => {
    const { id, kind, traceId, day, severity, principals } = document;
    return { id, kind, traceId, day, severity, principals, document };
  });
  const upsert = sql`
    on conflict (id) do update set ${buildUpsertAssignments(['day', 'severity', 'principals', 'document'])},
      dismissed_at = case when excluded.principals <@ findings.principals then findings.dismissed_at end
    returning id, xmax = 0 as inserted`;
  const saved = await insertRows<'findings', { id: string; inserted: boolean }>(trx, 'findings', rows, upsert);
  const insertedIds = new Set(saved.filter((row) => row.inserted).map((row) => row.id));
  return findings.filter(({ id }) => insertedIds.has(id));
}

/** Deletes the findings of `traceIds` other than `currentIds`. Drift findings cover many traces and are kept. */
export async function deleteStaleFindings(trx: Trx, traceIds: readonly string[], currentIds: string[]): Promise<void> {
  if (traceIds.length === 0) return;
  await trx
    .deleteFrom('findings')
    .where(isTraceIn('traceId', traceIds))
    .where(sql<boolean>`kind <> 'tool_drift' and id <> all(${currentIds}::text[])`)
    .execute();
}

/** Has no effect on a finding that is already dismissed. */
export async function markFindingDismissed(trx: Trx, id: string, actor: string, reason: string): Promise<void> {
  await trx
    .updateTable('findings')
    .set({ dismissedAt: sql`now()`, dismissedBy: actor, dismissedReason: reason })
    .where('id', '=', id)
    .where('dismissedAt', 'is', null)
    .execute();
}

export async function findDriftStates(trx: Trx, tools: Iterable<string>): Promise<Map<string, DriftState>> {
  const rows = await trx
    .selectFrom('driftStates')
    .selectAll()
    .where(sql<boolean>`tool = any(${[...new Set(tools)]}::text[])`)
    .execute();
  return new Map(rows.map((row) => [row.tool, row.state as DriftState]));
}

export async function saveDriftStates(trx: Trx, states: Iterable<[tool: string, DriftState]>): Promise<void> {
  const rows = [...states].map(([tool, state]) => ({ tool, state }));
  const upsert = sql`on conflict (tool) do update set ${buildUpsertAssignments(['state'])}`;
  await insertRows(trx, 'driftStates', rows, upsert);
}
