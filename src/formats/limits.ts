import { UserError } from '../common/errors.js';
import { formatCount } from '../common/format.js';

export const MIB = 1024 * 1024;

/** One request, after decompression: the size that the OTLP specification recommends. */
export const MAX_BODY_BYTES = 64 * MIB;
/** One JSON value or protobuf message of a file. A file may hold any number of them. */
export const MAX_DOCUMENT_BYTES = 256 * MIB;

// Two bytes can encode an object that takes a hundred in memory, so a size limit alone does not bound memory.
/** Resources, scopes, spans, log records, events and links in one request or document. */
export const MAX_RECORDS = 1_000_000;
/** Attribute values in one protobuf message. In a JSON request it limits objects and arrays, and separately commas. */
export const MAX_VALUES = 4_000_000;
/** Beyond MAX_VALUES objects and arrays, a file's JSON value may have one for each this many bytes. */
export const MIN_BYTES_PER_CONTAINER = MAX_BODY_BYTES / MAX_VALUES;
export const MAX_DOCUMENT_JSON_VALUES = MAX_VALUES * (MAX_DOCUMENT_BYTES / MAX_BODY_BYTES);

/** Attributes, events or links of one span, each counted separately. */
export const MAX_ITEMS = 100_000;
/** Nesting depth of arrays and maps in an attribute. */
export const MAX_NESTING = 64;

// Fixed bounds, so that a span decodes the same way on any day. They also catch times in the wrong unit.
export const MIN_TIME_US = Date.UTC(2000, 0) * 1000;
export const MAX_TIME_US = Date.UTC(2100, 0) * 1000;

export const createSizeLimitError = (limit: number): UserError =>
  new UserError('too_large', `a message is larger than the limit of ${limit / MIB} MiB`);

export const createCountLimitError = (limit: number, itemName: string): UserError =>
  new UserError('too_large', `a message contains more than the limit of ${formatCount(limit)} ${itemName}`);
