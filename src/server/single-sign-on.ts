import type { FastifyInstance, FastifyReply } from 'fastify';
import { z } from 'zod';
import { recordAction } from '../api/audit.js';
import type { OidcClient } from '../auth/oidc-client.js';
import type { Grant } from '../auth/scope.js';
import { createUserSession } from '../auth/user-session-service.js';
import { API_PREFIX } from '../common/api-request.js';
import { getErrorMessage } from '../common/logger.js';
import type { SIGN_IN_ERRORS } from '../common/sign-in-errors.js';
import type { Db } from '../database/connection.js';
import type { SessionCookie } from './session-cookie.js';

const OIDC_PATH = `${API_PREFIX}/session/oidc`;
const CHALLENGE_TTL_SECONDS = 600;

/** A path on this origin: `//host` and `/\\host` would leave it. */
const returnPathSchema = z
  .string()
  .max(1000)
  .regex(/^\/(?![/\\])[!-~]*$/)
  .catch('/');
const challengeSchema = z.object({ nonce: z.string(), codeVerifier: z.string(), returnTo: returnPathSchema });

function parseChallenge(cookieValue = '') {
  return challengeSchema.safeParse(Object.fromEntries(new URLSearchParams(cookieValue))).data;
}

function redirectWithError(reply: FastifyReply, code: keyof typeof SIGN_IN_ERRORS, returnTo = '/'): FastifyReply {
  return reply.redirect(`${returnTo.split('#')[0]}#error=${code}`);
}

/** Registers the two browser routes of the authorization code flow. */
export function registerSingleSignOn(
  app: FastifyInstance,
  { db, client, cookie, getPublicUrl }: { db: Db; client: OidcClient; cookie: SessionCookie; getPublicUrl(): string },
): void {
  const getRedirectUri = () => `${getPublicUrl()}${OIDC_PATH}/callback`;
  // One cookie per state, so that several tabs can sign in at once. Lax, because the callback comes from another site.
  const getCookieName = (state: string) => `${cookie.name}-${state}`;
  const cookieOptions = { path: OIDC_PATH, httpOnly: true, sameSite: 'lax' } as const;

  function rejectProviderError(reply: FastifyReply, error: unknown, returnTo: string): FastifyReply {
    // The error object may hold tokens, so only its message and OAuth error code are logged.
    reply.log.warn(
      { reason: getErrorMessage(error), code: (error as { error?: unknown }).error },
      'Single sign-on failed',
    );
    return redirectWithError(reply, 'provider', returnTo);
  }

  app.get<{ Querystring: { returnTo?: unknown } }>(OIDC_PATH, async (request, reply) => {
    const returnTo = returnPathSchema.parse(request.query.returnTo);
    try {
      const { url, challenge } = await client.startSignIn(getRedirectUri());
      const { state, ...secrets } = challenge;
      const options = { ...cookieOptions, secure: cookie.isSecure(request), maxAge: CHALLENGE_TTL_SECONDS };
      reply.setCookie(getCookieName(state), String(new URLSearchParams({ ...secrets, returnTo })), options);
      return reply.redirect(url.href);
    } catch (error) {
      return rejectProviderError(reply, error, returnTo);
    }
  });

  app.get(`${OIDC_PATH}/callback`, async (request, reply) => {
    const callbackUrl = new URL(getRedirectUri());
    callbackUrl.search = new URL(request.url, callbackUrl).search;
    const state = callbackUrl.searchParams.get('state') ?? '';
    const challenge = parseChallenge(request.cookies[getCookieName(state)]);
    if (!challenge) return redirectWithError(reply, 'state');
    const { returnTo } = challenge;
    reply.clearCookie(getCookieName(state), cookieOptions);

    const [result] = await Promise.allSettled([client.finishSignIn(callbackUrl, { ...challenge, state })]);
    if (result.status === 'rejected') return rejectProviderError(reply, result.reason, returnTo);
    const session = await createUserSession(db, client, result.value);
    if (!session) {
      request.log.warn(
        { user: result.value.name, groups: result.value.groups },
        'Sign-in rejected: no group has a role',
      );
      return redirectWithError(reply, 'noRole', returnTo);
    }
    await cookie.replace(reply, session.secret);
    await recordAction(db, { ...session.user, ...(session.user.grants[0] as Grant), address: request.ip }, 'sign-in');
    return reply.redirect(returnTo);
  });
}
