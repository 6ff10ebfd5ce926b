import { type Insertable, type Selectable, sql } from 'kysely';
import { UserError } from '../common/errors.js';
import type { Db } from '../database/connection.js';
import type { Tables } from '../database/tables.js';

export type GroupRole = Selectable<Tables['groupRoles']>;

export const listGroupRoleRows = (db: Db): Promise<GroupRole[]> =>
  db.selectFrom('groupRoles').selectAll().orderBy('groupName').orderBy('id').execute();

/** Lists the distinct roles of `groups`: operator first, then principals, then viewers. */
export const listRolesOfGroups = (db: Db, groups: readonly string[]) =>
  db
    .selectFrom('groupRoles')
    .select(['role', 'principal'])
    .distinct()
    .where(sql<boolean>`group_name = any(${groups}::text[])`)
    .orderBy('role')
    .orderBy('principal', (order) => order.nullsFirst())
    .execute();

/** Returns the existing row if the group already has this role. */
export const upsertGroupRole = (db: Db, groupRole: Insertable<Tables['groupRoles']>): Promise<GroupRole> =>
  db
    .insertInto('groupRoles')
    .values(groupRole)
    .onConflict((conflict) =>
      conflict.expression(sql`group_name, role, coalesce(principal, '')`).doUpdateSet({ role: groupRole.role }),
    )
    .returningAll()
    .executeTakeFirstOrThrow();

export const deleteGroupRole = (db: Db, id: number): Promise<GroupRole> =>
  db
    .deleteFrom('groupRoles')
    .where('id', '=', id)
    .returningAll()
    .executeTakeFirstOrThrow(() => new UserError('not_found', `There is no group role ${id}.`));
