import { finished, Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { type Caller, type Download, resolvePrincipalScope } from '../api/operation.js';
import { UserError } from '../common/errors.js';

// A streamed download may hold a database connection until the client has read it, and ingest shares the pool.
const MAX_CONCURRENT_STREAMS = 4;
const MAX_STREAMS_PER_PRINCIPAL = 2;
const STALL_TIMEOUT_MS = 60_000;

export type FileSender = (reply: FastifyReply, caller: Caller, file: Download) => FastifyReply;

export function createFileSender(stallTimeoutMs = STALL_TIMEOUT_MS): FileSender {
  const activeStreams = new Map<FastifyReply, string | undefined>();

  function openStream(reply: FastifyReply, caller: Caller, chunks: AsyncIterable<string>): Readable {
    const principal = resolvePrincipalScope(caller);
    const principalStreams = [...activeStreams.values()].filter(
      (streamPrincipal) => streamPrincipal !== undefined && streamPrincipal === principal,
    );
    if (activeStreams.size >= MAX_CONCURRENT_STREAMS || principalStreams.length >= MAX_STREAMS_PER_PRINCIPAL) {
      reply.header('retry-after', 5);
      throw new UserError(
        'rate_limited',
        `Too many concurrent downloads (limit: ${MAX_CONCURRENT_STREAMS} in total, ${MAX_STREAMS_PER_PRINCIPAL} per principal). Retry when one has finished.`,
      );
    }
    activeStreams.set(reply, principal);
    finished(reply.raw, () => activeStreams.delete(reply));
    reply.raw.setTimeout(stallTimeoutMs, () => reply.raw.writableNeedDrain && reply.raw.destroy());
    return Readable.from(chunks, { objectMode: false });
  }

  return (reply, caller, { filename, contentType, body }) => {
    const payload = typeof body === 'string' ? body : openStream(reply, caller, body);
    return reply
      .type(contentType.includes('charset') ? contentType : `${contentType}; charset=utf-8`)
      .header('content-disposition', `attachment; filename="${filename.replace(/[^\w.-]+/g, '_')}"`)
      .send(payload);
  };
}
