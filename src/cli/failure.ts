import { toUnavailableError } from '../api/availability.js';
import { UserError } from '../common/errors.js';

const TEMPORAL_ERRORS = new Set(['ServiceError', 'TransportError', 'WorkflowFailedError', 'NamespaceNotFoundError']);

/** Returns the message of the innermost error in the `cause` chain. */
export function getRootCauseMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const inner = error instanceof AggregateError ? error.errors[0] : error.cause;
  return inner instanceof Error ? getRootCauseMessage(inner) : error.message;
}

function describeExpectedError(error: unknown): string | undefined {
  if (error instanceof UserError) return error.message;
  if (!(error instanceof Error)) return undefined;
  const outage = toUnavailableError(error);
  if (outage) return `${outage.message} (${getRootCauseMessage(error)})`;
  if (error.name === 'WorkflowFailedError') return getRootCauseMessage(error);
  if (TEMPORAL_ERRORS.has(error.name)) return `Temporal failed: ${getRootCauseMessage(error)}`;
  return 'syscall' in error ? error.message : undefined;
}

const redactPasswords = (text: string): string => text.replace(/(:\/\/[^\s:/@]*):\S*@/g, '$1:***@');

/**
 * Returns the lines to print. The last line is always the cause. Only an unexpected error has a stack trace before it.
 */
export function describeFailure(error: unknown): string[] {
  const expectedMessage = describeExpectedError(error);
  const stack = expectedMessage === undefined && error instanceof Error ? (error.stack?.split('\n') ?? []) : [];
  return [...stack, `error: ${expectedMessage ?? getRootCauseMessage(error)}`].map(redactPasswords);
}
