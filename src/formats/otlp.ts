import { UserError } from '../common/errors.js';
import { BatchBuilder, createEmptyBatch, type Encoding, requireInvalidSpan, type Signal } from './batch.js';
import { isObject, JsonScanner, parseJsonBytes } from './json.js';
import { createSizeLimitError, MAX_BODY_BYTES, MAX_VALUES } from './limits.js';
import { getResourceGroups, readOtlpJson } from './otlp-json.js';
import { decodeProtobuf } from './otlp-protobuf.js';
import type { Batch } from './span.js';

export type { Encoding, Signal };

/**
 * Decodes one export request. An invalid span is dead-lettered; an invalid request throws UserError `invalid` or
 * `too_large`.
 */
export function decodeOtlp(body: Uint8Array, signal: Signal, encoding: Encoding): Batch {
  if (body.length > MAX_BODY_BYTES) throw createSizeLimitError(MAX_BODY_BYTES);
  if (body.length === 0) return createEmptyBatch();
  return encoding === 'protobuf' ? decodeProtobuf(body, signal) : decodeJson(body, signal);
}

function decodeJson(body: Uint8Array, signal: Signal): Batch {
  // Counts the values before parsing allocates them. A body of at most MAX_VALUES bytes cannot exceed the limit.
  if (body.length > MAX_VALUES) new JsonScanner(MAX_VALUES).scan(body);
  const request = parseJsonBytes(body);
  if (!isObject(request)) throw new UserError('invalid', 'an OTLP/JSON request must be one object');

  // Unknown fields are ignored, but accepting a request for the other signal would silently drop its data.
  const otherSignal = signal === 'traces' ? 'logs' : 'traces';
  if (getResourceGroups(request, signal) === undefined && getResourceGroups(request, otherSignal) !== undefined) {
    throw new UserError('invalid', `the request contains ${otherSignal}: send it to /v1/${otherSignal}`);
  }
  const builder = new BatchBuilder();
  try {
    readOtlpJson(request, signal, builder);
  } catch (caught) {
    throw new UserError('invalid', requireInvalidSpan(caught).reason);
  }
  return builder.batch;
}
