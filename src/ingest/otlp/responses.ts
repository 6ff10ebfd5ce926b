import { PbfWriter } from 'pbf';
import type { ErrorCode, UserError } from '../../common/errors.js';
import type { Encoding, Signal } from '../../formats/batch.js';
import type { ExportResult, RequestOutcome } from './types.js';

export const GRPC_STATUS = {
  ok: 0,
  invalidArgument: 3,
  permissionDenied: 7,
  resourceExhausted: 8,
  unimplemented: 12,
  unavailable: 14,
  unauthenticated: 16,
};

export interface ExportRejection {
  result: Exclude<RequestOutcome, 'stored'>;
  http: number;
  grpc: number;
  message: string;
  /** Set when the client should retry. */
  retrySeconds?: number;
}

/** Short enough to allow several attempts within an SDK's 10-second export timeout. */
const RETRY_SECONDS = 2;

const REJECTIONS_BY_CODE: Partial<Record<ErrorCode, Omit<ExportRejection, 'message'>>> = {
  invalid: { result: 'refused', http: 400, grpc: GRPC_STATUS.invalidArgument },
  unauthenticated: { result: 'unauthenticated', http: 401, grpc: GRPC_STATUS.unauthenticated },
  forbidden: { result: 'unauthenticated', http: 403, grpc: GRPC_STATUS.permissionDenied },
  too_large: { result: 'refused', http: 413, grpc: GRPC_STATUS.resourceExhausted },
  // UNAVAILABLE, because every gRPC client retries it, and only some read RetryInfo on RESOURCE_EXHAUSTED.
  rate_limited: { result: 'throttled', http: 429, grpc: GRPC_STATUS.unavailable, retrySeconds: RETRY_SECONDS },
};
/** Never 500 or INTERNAL: on those, a client drops the batch. */
const RETRYABLE_FAILURE = {
  result: 'failed',
  http: 503,
  grpc: GRPC_STATUS.unavailable,
  retrySeconds: RETRY_SECONDS,
} as const;

export const toExportRejection = ({ code, message }: UserError): ExportRejection => ({
  ...(REJECTIONS_BY_CODE[code] ?? RETRYABLE_FAILURE),
  message,
});

const SUCCESS_BODIES = { protobuf: Buffer.alloc(0), json: Buffer.from('{}') };

function encodeProtobuf(write: (writer: PbfWriter) => void): Buffer {
  const writer = new PbfWriter();
  write(writer);
  return Buffer.from(writer.finish());
}

/** Encodes an Export*ServiceResponse. */
export function encodeExportResult({ rejected, reason }: ExportResult, signal: Signal, encoding: Encoding): Buffer {
  if (rejected === 0) return SUCCESS_BODIES[encoding];
  const errorMessage = reason ?? 'some records were rejected';
  if (encoding === 'json') {
    const countField = signal === 'traces' ? 'rejectedSpans' : 'rejectedLogRecords';
    return Buffer.from(JSON.stringify({ partialSuccess: { [countField]: String(rejected), errorMessage } }));
  }
  const partialSuccess = encodeProtobuf((writer) => {
    writer.writeVarintField(1, rejected);
    writer.writeStringField(2, errorMessage);
  });
  return encodeProtobuf((writer) => writer.writeBytesField(1, partialSuccess));
}

/** Encodes a google.rpc.Status. */
export function encodeExportRejection(
  { grpc: code, message, retrySeconds }: ExportRejection,
  encoding: Encoding,
): Buffer {
  if (encoding === 'json') return Buffer.from(JSON.stringify({ code, message }));
  return encodeProtobuf((writer) => {
    writer.writeVarintField(1, code);
    writer.writeStringField(2, message);
    if (retrySeconds !== undefined) writer.writeBytesField(3, encodeRetryInfo(retrySeconds));
  });
}

function encodeRetryInfo(seconds: number): Buffer {
  const duration = encodeProtobuf((writer) => writer.writeVarintField(1, seconds));
  const retryInfo = encodeProtobuf((writer) => writer.writeBytesField(1, duration));
  return encodeProtobuf((writer) => {
    writer.writeStringField(1, 'type.googleapis.com/google.rpc.RetryInfo');
    writer.writeBytesField(2, retryInfo);
  });
}
