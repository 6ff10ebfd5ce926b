import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { toUnavailableError } from '../api/availability.js';
import { type ErrorCode, UserError } from '../common/errors.js';

export const HTTP_STATUS_BY_CODE: Record<ErrorCode, number> = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  stale_revision: 409,
  already_decided: 409,
  too_large: 413,
  rate_limited: 429,
  unavailable: 503,
};

/** Converts Fastify's own 4xx errors: a body that is too large, is not JSON, or has another media type. */
function toClientError({ statusCode = 500, message }: FastifyError): UserError | undefined {
  if (statusCode >= 500) return undefined;
  if (statusCode === 415)
    return new UserError('invalid', 'Send the body as JSON, with Content-Type: application/json.');
  const matchingEntry = Object.entries(HTTP_STATUS_BY_CODE).find(([, status]) => status === statusCode);
  return new UserError((matchingEntry?.[0] ?? 'invalid') as ErrorCode, message);
}

export function sendError(error: FastifyError, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const userError = error instanceof UserError ? error : (toUnavailableError(error) ?? toClientError(error));
  reply.removeHeader('content-disposition').type('application/json');
  if (!userError) {
    request.log.error({ err: error }, 'request failed');
    const message = `Internal server error. The server log has the cause under request ${request.id}.`;
    return reply.code(500).send({ error: { code: 'internal', message } });
  }
  const { code, message } = userError;
  if (code === 'unauthenticated') reply.header('www-authenticate', 'Bearer');
  if (code === 'rate_limited' && !reply.hasHeader('retry-after')) reply.header('retry-after', 1);
  if (code === 'unavailable') {
    request.log.warn(message);
    reply.header('retry-after', 5);
  }
  return reply.code(HTTP_STATUS_BY_CODE[code]).send({ error: { code, message } });
}
