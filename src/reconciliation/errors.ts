import { UserError } from '../common/errors.js';
import { type DeadLetterEntry, REPROCESSING_MARKER } from '../traces/dead-letters.js';
import type { PendingRow } from './types.js';

/** Cardinality violation, data exception, integrity constraint violation, and program limit exceeded. */
const DATA_SQLSTATE = /^(21|22|235|54)/;
/** Syntax error or access rule violation. */
const PROGRAMMING_SQLSTATE = /^42/;
/** V8's errors for input that is too deep or too large. */
const SIZE_LIMIT_MESSAGE = /^(Maximum call stack size exceeded|Invalid string length|\w+ maximum size exceeded)/;
const PROGRAMMING_ERROR_CLASSES = [TypeError, RangeError, ReferenceError, SyntaxError];
const MAX_DESCRIPTION_LENGTH = 200;

/** An error that retrying the step would repeat. `type` is also the type of the activity's failure in Temporal. */
export class WindowError extends Error {
  override readonly name = 'WindowError';

  constructor(
    /** `Unprocessable` is bad data, and isolates a trace. `InternalError` is a bug, and leaves the window pending. */
    readonly type: 'Unprocessable' | 'InternalError',
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    if (options?.cause instanceof Error && options.cause.stack) this.stack = options.cause.stack;
  }
}

const getSqlState = (error: unknown): string =>
  error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : '';

const isDataError = (error: unknown): boolean =>
  (error instanceof UserError && (error.code === 'invalid' || error.code === 'too_large')) ||
  (error instanceof RangeError && SIZE_LIMIT_MESSAGE.test(error.message)) ||
  DATA_SQLSTATE.test(getSqlState(error));

const describeError = (error: unknown): string => String(error).slice(0, MAX_DESCRIPTION_LENGTH);

/** Classifies an error from code that does no I/O, so it cannot be transient. */
export function toWindowError(cause: unknown, traceId?: string): WindowError {
  if (cause instanceof WindowError) return cause;
  if (!isDataError(cause)) {
    const location = traceId === undefined ? '' : ` (trace ${traceId})`;
    return new WindowError('InternalError', describeError(cause) + location, { cause });
  }
  const reason =
    cause instanceof UserError ? cause.message : `the trace could not be processed: ${describeError(cause)}`;
  return new WindowError('Unprocessable', reason, { cause });
}

/** Classifies an error from code that does I/O. One that may be transient is returned unchanged. */
export function classifyStepError(error: unknown): unknown {
  const isPermanent =
    isDataError(error) ||
    PROGRAMMING_ERROR_CLASSES.some((errorClass) => error instanceof errorClass) ||
    PROGRAMMING_SQLSTATE.test(getSqlState(error));
  return isPermanent ? toWindowError(error) : error;
}

/**
 * Returns the dead letters for a trace that failed on bad data. Its previous postings are unaffected. Throws if `cause`
 * is any other error.
 */
export function isolateTrace(pending: readonly PendingRow[], cause: unknown): DeadLetterEntry[] {
  const error = toWindowError(cause, pending[0]?.traceId);
  if (error.type !== 'Unprocessable') throw error;
  return pending.map(({ traceId, spanCount, encodedSpans }) => ({
    principal: undefined,
    traceId,
    spanId: undefined,
    reason: error.message,
    spans: spanCount,
    pack: encodedSpans ?? REPROCESSING_MARKER,
  }));
}
