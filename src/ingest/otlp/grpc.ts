// OTLP uses one unary method per signal, served here on node:http2. @grpc/grpc-js buffers and decompresses a whole
// message before its caller learns the size, so it could not bound the memory in flight.
import {
  constants,
  createSecureServer,
  createServer,
  type Http2Server,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import { UserError } from '../../common/errors.js';
import type { TlsOptions } from '../../common/listen.js';
import type { Signal } from '../../formats/batch.js';
import { COMPRESSIONS_BY_ENCODING, SUPPORTED_ENCODINGS } from '../../formats/compression.js';
import { MIB } from '../../formats/limits.js';
import { BODY_TIMEOUT_MS, decompressBody, readBody } from './body.js';
import type { ExportProcessor } from './export-processor.js';
import { type ExportRejection, encodeExportRejection, encodeExportResult, GRPC_STATUS } from './responses.js';

const SIGNALS_BY_PATH = new Map<string | undefined, Signal>([
  ['/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'traces'],
  ['/opentelemetry.proto.collector.logs.v1.LogsService/Export', 'logs'],
]);
/** The gRPC message prefix: a 1-byte compression flag and a 4-byte length. */
const PREFIX_BYTES = 5;
const RESPONSE_HEADERS = {
  ':status': 200,
  'content-type': 'application/grpc',
  'grpc-accept-encoding': SUPPORTED_ENCODINGS.join(),
};

const noop = (): void => {};

export function createGrpcReceiver(processor: ExportProcessor, tls?: TlsOptions): Http2Server {
  // HTTP/2's default windows of 64 KiB would make a batch take many round trips.
  const options = { maxSessionMemory: 64, settings: { initialWindowSize: MIB, maxConcurrentStreams: 256 } };
  const server: Http2Server = tls ? createSecureServer({ ...options, ...tls }) : createServer(options);
  return server
    .on('session', (session) => session.setLocalWindowSize(8 * MIB))
    .on('stream', (stream, headers) => void handleStream(processor, stream as ServerHttp2Stream, headers));
}

async function handleStream(
  processor: ExportProcessor,
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
): Promise<void> {
  // A client that has disconnected needs no response.
  stream.on('error', noop);
  const timer = setTimeout(() => stream.readableEnded || stream.close(constants.NGHTTP2_CANCEL), BODY_TIMEOUT_MS);
  stream.on('close', () => clearTimeout(timer));

  const signal = SIGNALS_BY_PATH.get(headers[':path']);
  const grpcEncoding = String(headers['grpc-encoding'] ?? 'identity');
  const compression = COMPRESSIONS_BY_ENCODING.get(grpcEncoding);
  const rejectUnsupported = (message: string, httpStatus = 200) =>
    sendRejection(stream, processor.rejectUnsupported(httpStatus, message), httpStatus);
  if (!headers['content-type']?.startsWith('application/grpc'))
    return rejectUnsupported('Content-Type must be application/grpc', 415);
  if (signal === undefined) return rejectUnsupported('only traces and logs are supported');
  if (!compression && grpcEncoding !== 'identity')
    return rejectUnsupported(`grpc-encoding must be one of ${SUPPORTED_ENCODINGS.join(', ')}`);

  const outcome = await processor.receive({
    authorization: headers.authorization,
    signal,
    encoding: 'protobuf',
    async read(reservation) {
      const frame = await readBody(stream, reservation, PREFIX_BYTES);
      if (frame.length < PREFIX_BYTES || frame.readUInt32BE(1) !== frame.length - PREFIX_BYTES) {
        throw new UserError('invalid', 'the request must contain exactly one complete gRPC message');
      }
      const message = frame.subarray(PREFIX_BYTES);
      if (frame[0] === 0) return message;
      if (!compression) throw new UserError('invalid', 'the message is compressed, but grpc-encoding is identity');
      return decompressBody(message, compression, reservation);
    },
  });
  if ('result' in outcome) sendRejection(stream, outcome);
  else sendResponse(stream, encodeExportResult(outcome, signal, 'protobuf'));
}

function sendResponse(stream: ServerHttp2Stream, message: Buffer): void {
  if (stream.closed || stream.destroyed) return;
  const frame = Buffer.alloc(PREFIX_BYTES + message.length);
  frame.writeUInt32BE(message.length, 1);
  message.copy(frame, PREFIX_BYTES);
  stream.respond(RESPONSE_HEADERS, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': GRPC_STATUS.ok }));
  stream.end(frame);
}

function sendRejection(stream: ServerHttp2Stream, rejection: ExportRejection, httpStatus = 200): void {
  if (stream.closed || stream.destroyed) return;
  const status = {
    ':status': httpStatus,
    'grpc-status': rejection.grpc,
    // Round-trip through UTF-8, because encodeURI throws on a lone surrogate.
    'grpc-message': encodeURI(Buffer.from(rejection.message).toString()),
    'grpc-status-details-bin': encodeExportRejection(rejection, 'protobuf').toString('base64'),
  };
  stream.respond({ ...RESPONSE_HEADERS, ...status }, { endStream: true });
  stream.resume();
}
