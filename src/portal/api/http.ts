import type { Route } from '../../common/api-request.js';
import { ACTOR_HEADER, buildRequest, ROLE_HEADER } from '../../common/api-request.js';
import { type ErrorCode, UserError } from '../../common/errors.js';

export const hasErrorCode = (error: unknown, ...codes: ErrorCode[]): boolean =>
  error instanceof UserError && codes.includes(error.code);

/** Whether retrying the request would return the same error. */
export const isClientError = (error: unknown): boolean => hasErrorCode(error, 'invalid', 'forbidden', 'not_found');

let sessionEndListener = (_reason: string) => {};

export function setSessionEndListener(listener: (reason: string) => void): void {
  sessionEndListener = listener;
}

let identityHeaders: Record<string, string> = {};

/** Binds this tab's requests to one actor and role, so that a sign-in in another tab cannot change who sends them. */
export function bindIdentity(actor: string, roleId: string): void {
  identityHeaders = { [ACTOR_HEADER]: encodeURIComponent(actor), [ROLE_HEADER]: roleId };
}

/** Throws a `UserError` with the API's code and message, which is suitable for display. */
export async function sendHttpRequest(
  route: Route,
  input: object,
  signal?: AbortSignal,
  identity = identityHeaders,
): Promise<Response> {
  const { method, url, body } = buildRequest(route, input);
  const headers = {
    ...identity,
    'x-spanledger-csrf': '1',
    ...(body !== undefined && { 'content-type': 'application/json' }),
  };
  const response = await fetch(url, { method, body, headers, signal }).catch((cause) => {
    throw new UserError('unavailable', 'Spanledger cannot be reached. Check your connection and try again.', { cause });
  });
  if (response.ok) return response;
  const errorBody: { error?: { code: ErrorCode; message: string } } = await response.json().catch(() => ({}));
  const { code = 'unavailable', message = `The server responded with status ${response.status}.` } =
    errorBody.error ?? {};
  if (response.status === 401 && identity === identityHeaders) sessionEndListener(message);
  throw new UserError(code, message);
}
