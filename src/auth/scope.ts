/** A symbol, so that no missing or user-supplied value can stand for it. */
export const ALL_PRINCIPALS: unique symbol = Symbol('all principals');

/** Whose data a caller may see: one principal's, by name, or everyone's. */
export type Scope = string | typeof ALL_PRINCIPALS;

/** A role and its scope. A `member` acts for one principal, and a `viewer` only reads. */
export type Grant =
  | { role: 'operator'; principal: typeof ALL_PRINCIPALS }
  | { role: 'member'; principal: string }
  | { role: 'viewer'; principal: Scope };

/** Converts the stored role of a key or group. Only a viewer's `principal` is optional. */
export function toGrant(role: string, principal: string | null | undefined): Grant | undefined {
  if (role === 'operator') return { role, principal: ALL_PRINCIPALS };
  if (role === 'viewer') return { role, principal: principal ?? ALL_PRINCIPALS };
  return role === 'principal' && principal ? { role: 'member', principal } : undefined;
}
