import type { FastifyReply, FastifyRequest } from 'fastify';
import { deleteSession, SESSION_TTL_SECONDS } from '../auth/session-repository.js';
import { API_PREFIX } from '../common/api-request.js';
import type { Db } from '../database/connection.js';

const COOKIE_OPTIONS = { path: API_PREFIX, httpOnly: true, sameSite: 'strict' } as const;

export type SessionCookie = ReturnType<typeof createSessionCookie>;

export function createSessionCookie(db: Db, name: string, publicUrl: string | undefined) {
  const isSecure = ({ headers, protocol }: FastifyRequest): boolean =>
    [publicUrl, headers.origin, protocol, headers['x-forwarded-proto']].some((value) =>
      String(value).startsWith('https'),
    );

  async function deleteCurrentSession({ cookies }: FastifyRequest): Promise<void> {
    const secret = cookies[name];
    if (secret) await deleteSession(db, secret);
  }

  return {
    name,
    isSecure,
    /** Ends the browser's previous session. */
    async replace(reply: FastifyReply, secret: string): Promise<void> {
      await deleteCurrentSession(reply.request);
      reply.setCookie(name, secret, {
        ...COOKIE_OPTIONS,
        secure: isSecure(reply.request),
        maxAge: SESSION_TTL_SECONDS,
      });
    },
    async clear(reply: FastifyReply): Promise<void> {
      await deleteCurrentSession(reply.request);
      reply.clearCookie(name, COOKIE_OPTIONS);
    },
  };
}
