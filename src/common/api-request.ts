export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Under /api/v1, with parameters in braces: `/cases/{caseId}`. */
  path: string;
}

export const API_PREFIX = '/api/v1';

export const PATH_PARAMETER = /\{(\w+)\}/g;

export const getPathParameters = ({ path }: Route): string[] =>
  [...path.matchAll(PATH_PARAMETER)].map(([, name]) => name as string);

export const hasRequestBody = ({ method }: Route): boolean => method !== 'GET' && method !== 'DELETE';

/** Distributes an operation's input over the path, the query and the body, as the server expects them. */
export function buildRequest(route: Route, input: object): { method: Route['method']; url: string; body?: string } {
  const fields = new Map(Object.entries(input).filter(([, value]) => value !== undefined));
  const path = route.path.replace(PATH_PARAMETER, (_, name: string) => encodeURIComponent(fields.get(name)));
  for (const name of getPathParameters(route)) fields.delete(name);
  const { method } = route;
  if (hasRequestBody(route))
    return { method, url: API_PREFIX + path, body: JSON.stringify(Object.fromEntries(fields)) };
  const query = new URLSearchParams();
  for (const [name, value] of fields) for (const item of [value].flat()) query.append(name, String(item));
  return { method, url: API_PREFIX + path + (query.size > 0 ? `?${query}` : '') };
}

/** The actor that a portal tab shows, URL-encoded. The request is rejected if the session now belongs to another. */
export const ACTOR_HEADER = 'x-spanledger-actor';
/** Which of a person's roles a portal tab uses, as formatted by `formatRoleId`. */
export const ROLE_HEADER = 'x-spanledger-role';

export const formatRoleId = ({ role, principal }: { role: string; principal?: string | undefined }): string =>
  `${role}:${encodeURIComponent(principal ?? '')}`;
