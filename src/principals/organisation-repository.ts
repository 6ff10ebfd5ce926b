import { sql } from 'kysely';
import type { Day } from '../common/time.js';
import type { Db, Trx } from '../database/connection.js';

/** Maps each renamed or merged principal to the one that is billed for it. A successor is never itself merged. */
export async function findSuccessors(db: Db): Promise<Map<string, string>> {
  const rows = await db
    .selectFrom('principals')
    .select(['name', 'mergedInto'])
    .where('mergedInto', 'is not', null)
    .execute();
  return new Map(rows.map(({ name, mergedInto }) => [name, mergedInto as string]));
}

/** Returns `principal`, followed by the names that were renamed to it or merged into it. */
export async function listPrincipalNames(db: Db, principal: string): Promise<string[]> {
  const rows = await db
    .selectFrom('principals')
    .select('name')
    .where('mergedInto', '=', principal)
    .orderBy('name')
    .execute();
  return [principal, ...rows.map((row) => row.name)];
}

/** True if both names are billed to the same principal. */
export async function isSamePayer(db: Db, first: string, second: string): Promise<boolean> {
  const rows = await db
    .selectFrom('principals')
    .select(sql<string>`coalesce(merged_into, name)`.as('payer'))
    .where('name', 'in', [first, second])
    .execute();
  return rows.length === 2 && rows[0]?.payer === rows[1]?.payer;
}

export const hasPrincipal = async (db: Db, name: string): Promise<boolean> =>
  (await db.selectFrom('principals').select('name').where('name', '=', name).executeTakeFirst()) !== undefined;

/** Returns the day after the latest closed period. Changes to the organisation apply from that day at the earliest. */
export async function findFirstOpenDay(db: Db): Promise<Day> {
  const { rows } = await sql<{ day: Day }>`
    select coalesce((max(period) || '-01')::date + interval '1 month', '1970-01-01')::date as day from periods`.execute(
    db,
  );
  return rows[0]?.day as Day;
}

export async function markMerged(trx: Trx, source: string, target: string, fromDay: Day): Promise<void> {
  await sql`
    update principals set merged_into = ${target}, merged_from = coalesce(merged_from, ${fromDay}::date)
    where ${source} in (name, merged_into)`.execute(trx);
}

/** Gives a renamed principal the budget and departments of its previous name. */
export async function copyPrincipalAssignments(trx: Trx, source: string, target: string): Promise<void> {
  await trx.updateTable('budgets').set({ principal: target }).where('principal', '=', source).execute();
  await sql`
    insert into department_members select ${target}, from_day, department from department_members
    where principal = ${source}`.execute(trx);
}

/** Returns the in-memory equivalents of the SQL functions `successor_of` and `department_of`. */
export async function loadOrganisation(db: Db) {
  const merges = await db.selectFrom('principals').selectAll().where('mergedInto', 'is not', null).execute();
  const mergeByName = new Map(merges.map((row) => [row.name, row]));
  const memberships = Map.groupBy(await listMemberships(db), (row) => row.principal);
  function getSuccessor(principal: string, day: Day): string {
    const { mergedInto, mergedFrom } = mergeByName.get(principal) ?? {};
    return mergedInto && mergedFrom && mergedFrom <= day ? mergedInto : principal;
  }
  const getDepartment = (principal: string, day: Day): string | null =>
    memberships
      .get(getSuccessor(principal, day))
      ?.find(({ from, until }) => from <= day && (until === null || day < until))?.department ?? null;
  return { getSuccessor, getDepartment };
}

export async function upsertMembership(
  trx: Trx,
  membership: { principal: string; fromDay: Day; department: string | null },
) {
  await trx
    .insertInto('departmentMembers')
    .values(membership)
    .onConflict((conflict) => conflict.columns(['principal', 'fromDay']).doUpdateSet(membership))
    .execute();
}

/** Lists each membership with the first day on which it no longer applies. */
export async function listMemberships(db: Db) {
  const { rows } = await sql<{ department: string; principal: string; from: Day; until: Day | null }>`
    select * from (
      select department, principal, from_day as "from",
        least(lead(from_day) over (partition by principal order by from_day), merged_from) as until
      from department_members join principals on name = principal
    ) m where department is not null and (until is null or until > "from") order by 1, 2, 3`.execute(db);
  return rows;
}
