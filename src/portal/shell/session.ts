import { createContext, use } from 'react';
import { formatRoleId, ROLE_HEADER } from '../../common/api-request.js';
import { OPERATOR } from '../../common/operator.js';
import { SIGN_IN_ERRORS } from '../../common/sign-in-errors.js';
import type { OperationOutput } from '../api/client.js';
import { hasErrorCode, sendHttpRequest } from '../api/http.js';
import { ROUTES } from '../api/routes.js';

export type CurrentUser = OperationOutput<'getMe'>;
export type Role = Pick<CurrentUser, 'role' | 'principal'>;

export const SessionContext = createContext<CurrentUser | undefined>(undefined);

/** `party` is the name under which the signed-in user appears in cases and statements. */
export function useCurrentUser() {
  const user = use(SessionContext) as CurrentUser;
  const isOperator = user.role === 'operator';
  return {
    ...user,
    isOperator,
    seesAll: user.principal === undefined,
    canWrite: user.role !== 'viewer',
    party: user.principal ?? (isOperator ? OPERATOR : ''),
  };
}

export const formatRole = ({ role, principal }: Role): string =>
  ({ operator: 'Operator', principal: `${principal}`, viewer: `Viewer of ${principal ?? 'everything'}` })[role];

/** Prefers the team that a notification's link names, then this tab's last role, then this browser's. */
function selectRole(roles: Role[]): Role | undefined {
  const linkedPrincipal = new URLSearchParams(location.search).get('as');
  const savedRoleId = sessionStorage.getItem('role') ?? localStorage.getItem('role');
  const role =
    roles.find(({ principal }) => principal === linkedPrincipal) ??
    roles.find((candidate) => formatRoleId(candidate) === savedRoleId);
  if (role) sessionStorage.setItem('role', formatRoleId(role));
  return role;
}

/** Returns whoever the browser's session belongs to now, or null if there is no session. */
export async function fetchCurrentUser(): Promise<CurrentUser | null> {
  try {
    const user: CurrentUser = await (await sendHttpRequest(ROUTES.getMe, {}, undefined, {})).json();
    const role = selectRole(user.roles ?? []);
    if (!role || formatRoleId(role) === formatRoleId(user)) return user;
    return await (await sendHttpRequest(ROUTES.getMe, {}, undefined, { [ROLE_HEADER]: formatRoleId(role) })).json();
  } catch (error) {
    if (hasErrorCode(error, 'unauthenticated')) return null;
    throw error;
  }
}

/** Reloads the page, so that none of the previous role's data stays in memory. Other tabs keep their role. */
export function switchRole(roleId: string): void {
  for (const storage of [sessionStorage, localStorage]) storage.setItem('role', roleId);
  location.assign('/');
}

export const signIn = (token: string) =>
  sendHttpRequest({ method: 'POST', path: '/session' }, { token }, undefined, {});

export const fetchSignInMethods = async (): Promise<{ singleSignOn: boolean }> =>
  (await sendHttpRequest({ method: 'GET', path: '/session/methods' }, {})).json();

/** Reloads the page, so that none of this principal's data stays in memory. */
export async function signOut(): Promise<void> {
  await sendHttpRequest({ method: 'DELETE', path: '/session' }, {});
  location.assign('/');
}

/**
 * Handles the URL fragment, which never reaches a server log, and removes it from the address bar: `#key=` signs in,
 * and `#error=` reports a failed single sign-on.
 */
export async function followSignInLink(): Promise<Error | undefined> {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get('key');
  const errorMessage = new Map<unknown, string>(Object.entries(SIGN_IN_ERRORS)).get(fragment.get('error'));
  if (token === null && !errorMessage) return undefined;
  history.replaceState(null, '', location.pathname + location.search);
  if (token === null) return new Error(errorMessage);
  return signIn(token).then(
    () => undefined,
    (error: Error) => error,
  );
}
