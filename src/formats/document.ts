import { UserError } from '../common/errors.js';
import { BatchBuilder, requireInvalidSpan } from './batch.js';
import { createUnknownFormatError, type Document } from './framing.js';
import { isJaegerTrace, readJaegerTrace } from './jaeger.js';
import { isObject, type JsonObject, parseJsonBytes } from './json.js';
import { isObservation, readObservations } from './langfuse.js';
import { getResourceGroups, readOtlpJson } from './otlp-json.js';
import { decodeProtobuf } from './otlp-protobuf.js';
import type { Batch } from './span.js';

/** Decodes one document of a file. Unlike an OTLP request, it does not state its signal or its source product. */
export function decodeDocument({ encoding, bytes }: Document): Batch {
  if (encoding === 'protobuf') return decodeEitherSignal(bytes);
  const builder = new BatchBuilder();
  try {
    readExport(parseJsonBytes(bytes) as JsonObject, builder);
  } catch (caught) {
    throw new UserError('invalid', requireInvalidSpan(caught).reason);
  }
  return builder.batch;
}

/** Spans and log records give the same field numbers different wire types, so neither decodes as the other. */
function decodeEitherSignal(bytes: Buffer): Batch {
  try {
    return decodeProtobuf(bytes, 'traces');
  } catch (error) {
    if (error instanceof UserError && error.code === 'invalid') return decodeProtobuf(bytes, 'logs');
    throw error;
  }
}

function readExport(document: JsonObject, builder: BatchBuilder): void {
  // Jaeger's API v3 wraps OTLP in `result`, and Tempo's API v2 in `trace`.
  const request = [document, document.result, document.trace]
    .filter(isObject)
    .find((inner) => getResourceGroups(inner, 'traces') ?? getResourceGroups(inner, 'logs'));
  if (request) {
    readOtlpJson(request, 'traces', builder);
    readOtlpJson(request, 'logs', builder);
    if (document.status === 'PARTIAL') builder.addDeadLetter('', '', 'Tempo left some spans out of this export');
  } else if (Array.isArray(document.data)) {
    // The query APIs of both Jaeger and Langfuse return a page of items in `data`.
    for (const item of document.data) readItem(isObject(item) ? item : {}, builder);
  } else if (Object.keys(document).length > 0) {
    readItem(document, builder);
  }
}

function readItem(item: JsonObject, builder: BatchBuilder): void {
  if (isJaegerTrace(item)) readJaegerTrace(item, builder);
  else if (isObservation(item)) readObservations([item], {}, builder);
  else if (Array.isArray(item.observations)) {
    if (typeof item.observations[0] === 'string') {
      throw new UserError(
        'invalid',
        'the file lists Langfuse traces with only the ids of their observations: export the observations',
      );
    }
    readObservations(item.observations, isObject(item.trace) ? item.trace : item, builder);
  } else throw createUnknownFormatError();
}
