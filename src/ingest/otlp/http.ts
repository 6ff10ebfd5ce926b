import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { TlsOptions } from '../../common/listen.js';
import type { Encoding, Signal } from '../../formats/batch.js';
import { COMPRESSIONS_BY_ENCODING, SUPPORTED_ENCODINGS } from '../../formats/compression.js';
import { createSizeLimitError, MAX_BODY_BYTES } from '../../formats/limits.js';
import { BODY_TIMEOUT_MS, decompressBody, readBody } from './body.js';
import type { ExportProcessor } from './export-processor.js';
import { type ExportRejection, encodeExportRejection, encodeExportResult } from './responses.js';

const SIGNALS_BY_PATH = new Map<string | undefined, Signal>([
  ['/v1/traces', 'traces'],
  ['/v1/logs', 'logs'],
]);
const CONTENT_TYPES: Record<Encoding, string> = { protobuf: 'application/x-protobuf', json: 'application/json' };
const ENCODINGS_BY_CONTENT_TYPE = new Map<string | undefined, Encoding>([
  [CONTENT_TYPES.protobuf, 'protobuf'],
  [CONTENT_TYPES.json, 'json'],
]);
/** Longer than the 90 seconds for which a collector keeps an idle connection, so that it never sends on a closing one. */
const KEEP_ALIVE_TIMEOUT_MS = 120_000;

export function createHttpReceiver(processor: ExportProcessor, tls?: TlsOptions): Server {
  const options = { requestTimeout: BODY_TIMEOUT_MS, keepAliveTimeout: KEEP_ALIVE_TIMEOUT_MS };
  const server: Server = tls ? createHttpsServer({ ...options, ...tls }) : createServer(options);
  return server
    .on('request', (request, response) => void handleRequest(processor, request, response, false))
    .on('checkContinue', (request, response) => void handleRequest(processor, request, response, true));
}

async function handleRequest(
  processor: ExportProcessor,
  request: IncomingMessage,
  response: ServerResponse,
  expectsContinue: boolean,
) {
  const { headers } = request;
  const signal = SIGNALS_BY_PATH.get(request.url?.split('?', 1)[0]);
  const encoding = ENCODINGS_BY_CONTENT_TYPE.get(headers['content-type']?.split(';', 1)[0]?.trim().toLowerCase());
  const contentEncoding = headers['content-encoding']?.toLowerCase() || 'identity';
  const compression = COMPRESSIONS_BY_ENCODING.get(contentEncoding);

  const sendResponse = (status: number, body: Buffer): void => {
    if (processor.isClosing) response.setHeader('connection', 'close');
    response.writeHead(status, { 'content-type': CONTENT_TYPES[encoding ?? 'json'], 'content-length': body.length });
    response.end(body);
  };
  const sendRejection = (rejection: ExportRejection): void => {
    if (rejection.retrySeconds !== undefined) response.setHeader('retry-after', rejection.retrySeconds);
    if (rejection.http === 401) response.setHeader('www-authenticate', 'Bearer');
    if (rejection.http === 405) response.setHeader('allow', 'POST');
    sendResponse(rejection.http, encodeExportRejection(rejection, encoding ?? 'json'));
  };
  const rejectUnsupported = (httpStatus: number, message: string): void =>
    sendRejection(processor.rejectUnsupported(httpStatus, message));

  if (signal === undefined) return rejectUnsupported(404, 'send traces to /v1/traces and logs to /v1/logs');
  if (request.method !== 'POST') return rejectUnsupported(405, 'use POST');
  if (encoding === undefined)
    return rejectUnsupported(415, 'Content-Type must be application/x-protobuf or application/json');
  if (!compression && contentEncoding !== 'identity')
    return rejectUnsupported(415, `Content-Encoding must be one of ${SUPPORTED_ENCODINGS.join(', ')}`);

  const outcome = await processor.receive({
    authorization: headers.authorization,
    signal,
    encoding,
    async read(reservation) {
      if (Number(headers['content-length']) > MAX_BODY_BYTES) throw createSizeLimitError(MAX_BODY_BYTES);
      if (expectsContinue) response.writeContinue();
      const body = await readBody(request, reservation);
      return compression && body.length > 0 ? decompressBody(body, compression, reservation) : body;
    },
  });
  if ('result' in outcome) sendRejection(outcome);
  else sendResponse(200, encodeExportResult(outcome, signal, encoding));
}
