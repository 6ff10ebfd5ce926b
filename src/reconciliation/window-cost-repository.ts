// Windows that were created together ("siblings") run concurrently and post in any order. Each publishes its changes to
// the cost baselines here, so that it can be evaluated as if they had posted one at a time, in order, as in `check`.
import { sql } from 'kysely';
import type { CostDay } from '../baselines/cost-days.js';
import type { SiteDayChange } from '../baselines/sites/site-days.js';
import type { Db } from '../database/connection.js';

// Conditions on a window `w` and another window `sibling`. The order is that of `listUnpostedWindows`.
const IS_PREDECESSOR = sql`sibling.cut_at = w.cut_at and (sibling.from_us, sibling.id) < (w.from_us, w.id)`;
const IS_SUCCESSOR = sql`sibling.cut_at = w.cut_at and (sibling.from_us, sibling.id) > (w.from_us, w.id)`;
const HAS_UNPOSTED_PREDECESSOR = sql`exists (
  select from windows sibling where sibling.posted_at is null and ${IS_PREDECESSOR})`;

export async function hasUnpostedSuccessor(db: Db, windowId: number): Promise<boolean> {
  const { rows } = await sql`
    select from windows w join windows sibling on sibling.posted_at is null and ${IS_SUCCESSOR}
    where w.id = ${windowId} limit 1`.execute(db);
  return rows.length > 0;
}

export async function hasUnpublishedPredecessor(db: Db, windowId: number): Promise<boolean> {
  const { rows } = await sql`
    select from windows w join windows sibling on sibling.posted_at is null and ${IS_PREDECESSOR}
    where w.id = ${windowId} and not exists (select from window_costs where window_id = sibling.id)
    limit 1`.execute(db);
  return rows.length > 0;
}

/** Publishes an unposted window's changes, for its successors to add. */
export async function publishWindowCosts(
  db: Db,
  windowId: number,
  changes: readonly CostDay[],
  siteChanges: readonly SiteDayChange[] = [],
): Promise<void> {
  await sql`
    insert into window_costs
    select id, ${JSON.stringify(changes)}::json, ${JSON.stringify(siteChanges)}::json
    from windows where id = ${windowId} and posted_at is null for share
    on conflict (window_id) do update set changes = excluded.changes, site_changes = excluded.site_changes`.execute(db);
}

/** Records the changes that a window is posting, if a predecessor will have to subtract them. */
export async function savePostedWindowCosts(db: Db, windowId: number, changes: readonly CostDay[]): Promise<void> {
  await sql`
    insert into window_costs
    select id, ${JSON.stringify(changes)}::json from windows w where id = ${windowId} and ${HAS_UNPOSTED_PREDECESSOR}
    on conflict (window_id) do update set changes = excluded.changes`.execute(db);
}

/** The changes of unposted predecessors, which the stored baselines lack, and of posted successors, which they include. */
export async function findSiblingCosts(db: Db, windowId: number) {
  const { rows } = await sql<{ changes: CostDay[]; isPosted: boolean }>`
    select c.changes, sibling.posted_at is not null as is_posted
    from windows w, window_costs c join windows sibling on sibling.id = c.window_id
    where w.id = ${windowId}
      and case when sibling.posted_at is null then ${IS_PREDECESSOR} else ${IS_SUCCESSOR} end`.execute(db);
  return rows;
}

/** The call-site observations of unposted predecessors. Adding them avoids reprocessing, and changes no final verdict. */
export async function findPredecessorSiteChanges(db: Db, windowId: number): Promise<SiteDayChange[]> {
  const { rows } = await sql<{ siteChanges: SiteDayChange[] | null }>`
    select c.site_changes from windows w, window_costs c join windows sibling on sibling.id = c.window_id
    where w.id = ${windowId} and sibling.posted_at is null and ${IS_PREDECESSOR}`.execute(db);
  return rows.flatMap((row) => row.siteChanges ?? []);
}

export async function deleteWindowCosts(db: Db, windowId: number): Promise<void> {
  await sql`delete from window_costs where window_id = ${windowId}`.execute(db);
}

export async function deleteUnusedWindowCosts(db: Db): Promise<void> {
  await sql`
    delete from window_costs c using windows w
    where w.id = c.window_id and w.posted_at is not null and not ${HAS_UNPOSTED_PREDECESSOR}`.execute(db);
}
