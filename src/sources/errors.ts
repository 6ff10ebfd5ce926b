import { UserError } from '../common/errors.js';

// A `TransientSourceError` is retried. Any other `UserError` is a wrong address or credential, and stops the sync. No
// message quotes a response body, which may echo a credential or a span's text.

export class TransientSourceError extends UserError {
  constructor(
    message: string,
    readonly retryAfterMs?: number | undefined,
  ) {
    super('unavailable', message);
  }
}

/** The store did not respond. At the start of a sync that means a wrong address, and later an outage. */
export class UnreachableSourceError extends TransientSourceError {}

/** This process lacks the source's secret. Another worker may have it. */
export class MissingSecretError extends UserError {
  constructor(message: string) {
    super('invalid', message);
  }
}

const MAX_RETRY_AFTER_MS = 600_000;

function parseRetryAfterMs(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const delayMs = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return delayMs > 0 ? Math.min(delayMs, MAX_RETRY_AFTER_MS) : undefined;
}

/** `detail` is an error code of the store, or the path that was requested. */
export function createStatusError(status: number, detail: string, retryAfter?: string | null): UserError {
  const response = `HTTP ${status} (${detail})`;
  if (status === 408 || status === 429 || (status >= 500 && status !== 501)) {
    return new TransientSourceError(`the store responded with ${response}`, parseRetryAfterMs(retryAfter));
  }
  if (status === 401 || status === 403)
    return new UserError('invalid', `the store rejected the credentials: ${response}`);
  return new UserError('invalid', `the store responded with ${response}: check the source's address and type`);
}

/** Converts an error that has no HTTP status, such as a refused connection or a timeout. */
export function createNetworkError(error: unknown): UserError {
  if (error instanceof UserError) return error;
  let code: unknown;
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    const causeCode = (cause as { code?: unknown }).code;
    code =
      typeof causeCode === 'string' ? causeCode : /timed? ?out/i.test(cause.name + cause.message) ? 'timeout' : code;
  }
  return new UnreachableSourceError(`the store is unreachable: ${code ?? 'the connection failed'}`);
}
