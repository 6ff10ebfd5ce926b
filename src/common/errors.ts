/** Stable codes: callers match on these, never on the message. */
export type ErrorCode =
  | 'invalid'
  | 'too_large'
  | 'unauthenticated'
  | 'forbidden'
  | 'not_found'
  | 'conflict'
  | 'stale_revision'
  | 'already_decided'
  | 'rate_limited'
  | 'unavailable';

/** An expected failure. Its message names the cause, is safe to show, and never quotes a span's text. */
export class UserError extends Error {
  override readonly name = 'UserError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
