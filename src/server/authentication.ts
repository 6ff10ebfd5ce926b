import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { z } from 'zod';
import { recordAction } from '../api/audit.js';
import { parseInput } from '../api/input.js';
import type { Caller } from '../api/operation.js';
import { serializeCaller, serializeGrant } from '../api/views/caller.js';
import type { KeyIdentity } from '../auth/key-repository.js';
import { createAuthenticator } from '../auth/key-service.js';
import type { OidcClient } from '../auth/oidc-client.js';
import { toGrant } from '../auth/scope.js';
import { createSession, findSessionIdentity } from '../auth/session-repository.js';
import { createUserAuthenticator, type UserIdentity } from '../auth/user-session-service.js';
import { ACTOR_HEADER, API_PREFIX, formatRoleId, ROLE_HEADER } from '../common/api-request.js';
import { UserError } from '../common/errors.js';
import { createRateLimiter, type RateLimit, tryConsume } from '../common/rate-limit.js';
import type { Db } from '../database/connection.js';
import type { SessionCookie } from './session-cookie.js';

export const CSRF_HEADER = 'x-spanledger-csrf';
const MAX_SIGN_IN_FAILURES = 10;
const FAILURE_WINDOW_SECONDS = 60;

export const signInSchema = z.strictObject({ token: z.string().trim().max(500) });

const createUnknownKeyError = () => new UserError('unauthenticated', 'This key is unknown, or has been revoked.');

function toCaller({ keyId, role, principal, label }: KeyIdentity): Caller {
  const grant = toGrant(role, principal);
  if (!grant) throw new UserError('forbidden', `A ${role} key can only send spans.`);
  // A label is free text, so the key id is appended to stop one key from impersonating another.
  return { ...grant, actor: `${label ?? principal ?? role} (key ${keyId})`, subject: `key:${keyId}` };
}

/** A request that names a role gets that role or is rejected, so that a tab never acts for another team. */
function toUserCaller(user: UserIdentity, { headers }: FastifyRequest): Caller {
  const roleId = headers[ROLE_HEADER];
  const grant = user.grants.find(
    (candidate) => roleId === undefined || roleId === formatRoleId(serializeGrant(candidate)),
  );
  if (!grant) throw new UserError('unauthenticated', 'Your groups no longer have this role.');
  return { ...user, ...grant };
}

/** Tabs share one cookie, so a sign-in in one tab replaces the session of the others. */
function requireExpectedActor({ actor }: Caller, { headers }: FastifyRequest): void {
  const expectedActor = headers[ACTOR_HEADER];
  if (expectedActor === undefined || expectedActor === encodeURIComponent(actor)) return;
  throw new UserError('unauthenticated', `Another tab has signed in as ${actor}.`);
}

/** CSRF check. A cross-origin page can set a custom header only if CORS allows it, and this server allows no CORS. */
function requireSameOrigin({ headers }: FastifyRequest): void {
  if (headers[CSRF_HEADER] !== undefined && (headers['sec-fetch-site'] ?? 'same-origin') === 'same-origin') return;
  throw new UserError('forbidden', `A change made with a session needs the header ${CSRF_HEADER}, from this origin.`);
}

export type RequestAuthenticator = (request: FastifyRequest) => Promise<Caller>;

interface AuthenticationOptions {
  db: Db;
  cookie: SessionCookie;
  rateLimit: RateLimit;
  oidcClient: OidcClient | undefined;
}

/** Registers the sign-in and sign-out routes, and returns the function that authenticates a request. */
export function registerAuthentication(
  app: FastifyInstance,
  { db, cookie, rateLimit, oidcClient }: AuthenticationOptions,
): RequestAuthenticator {
  const authenticateUser = oidcClient && createUserAuthenticator(db, oidcClient);
  const countRequest = createRateLimiter(rateLimit);
  const authenticate = createAuthenticator(db);
  const failureLimiter = new RateLimiterMemory({ points: MAX_SIGN_IN_FAILURES, duration: FAILURE_WINDOW_SECONDS });

  /**
   * A valid key is never rate-limited here: behind a proxy, all clients share one IP address with whoever is guessing.
   */
  async function authenticateSignIn(token: string, { ip }: FastifyRequest, reply: FastifyReply): Promise<KeyIdentity> {
    const identity = await authenticate(token);
    if (identity) return identity;
    const retryAfterMs = await tryConsume(failureLimiter, ip);
    if (retryAfterMs === undefined) throw createUnknownKeyError();
    reply.header('retry-after', Math.ceil(retryAfterMs / 1000));
    throw new UserError(
      'rate_limited',
      `More than ${MAX_SIGN_IN_FAILURES} failed sign-ins from this IP address. Retry in a minute.`,
    );
  }

  /** The sessions of a key or a user share one rate limit. */
  async function admitRequest(caller: Caller, { ip }: FastifyRequest): Promise<Caller> {
    await countRequest(caller.subject ?? caller.actor);
    return { ...caller, address: ip };
  }

  async function findSessionCaller(secret: string, request: FastifyRequest): Promise<Caller | undefined> {
    const user = await authenticateUser?.(secret);
    if (user) return toUserCaller(user, request);
    const identity = await findSessionIdentity(db, secret);
    return identity && toCaller(identity);
  }

  app.get(`${API_PREFIX}/session/methods`, async () => ({ singleSignOn: oidcClient !== undefined }));

  app.post(`${API_PREFIX}/session`, { bodyLimit: 1024 }, async (request, reply) => {
    requireSameOrigin(request);
    const identity = await authenticateSignIn(parseInput(signInSchema, request.body).token, request, reply);
    const caller = await admitRequest(toCaller(identity), request);
    await cookie.replace(reply, await createSession(db, { keyId: identity.keyId }));
    await recordAction(db, caller, 'sign-in');
    return serializeCaller(caller);
  });

  app.delete(`${API_PREFIX}/session`, async (request, reply) => {
    requireSameOrigin(request);
    await cookie.clear(reply);
    return {};
  });

  return async (request) => {
    const { authorization } = request.headers;
    const token = /^Bearer +(.*)/i.exec(authorization ?? '')?.[1];
    if (token !== undefined) {
      // Always 401, never 429: after a 429 a script would keep retrying an invalid key.
      const identity = await authenticate(token);
      if (!identity) throw createUnknownKeyError();
      return admitRequest(toCaller(identity), request);
    }
    const secret = request.cookies[cookie.name];
    if (!secret) throw new UserError('unauthenticated', 'Send a key as "Authorization: Bearer KEY", or sign in.');
    const caller = await findSessionCaller(secret, request);
    if (!caller) throw new UserError('unauthenticated', 'The session has expired. Sign in again.');
    requireExpectedActor(caller, request);
    if (request.method !== 'GET') requireSameOrigin(request);
    return admitRequest(caller, request);
  };
}
