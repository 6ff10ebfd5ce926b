import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import { UserError } from './errors.js';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

/** Returns a one-line description of `error`. An AggregateError from a failed connection has a code but no message. */
export function getErrorMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.message || ((error as NodeJS.ErrnoException).code ?? error.name);
}

/** Omits the error's other fields, which can contain a row, a request or an address. */
const serializeError = (error: unknown) =>
  error instanceof Error ? { type: error.name, message: getErrorMessage(error), stack: error.stack } : String(error);

/** Writes one JSON object per line to standard error. */
export function createLogger(level = process.env.SPANLEDGER_LOG_LEVEL?.trim().toLowerCase() || 'info'): Logger {
  if (!LOG_LEVELS.includes(level)) {
    throw new UserError('invalid', `SPANLEDGER_LOG_LEVEL must be one of ${LOG_LEVELS.join(', ')}, got ${level}.`);
  }
  const options = {
    level,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
    serializers: { err: serializeError },
  };
  return pino(options, destination({ fd: 2, sync: true }));
}

/** Logs when a repeated operation starts failing and when it recovers, instead of logging every attempt. */
export class OutageLogger {
  private lastErrorKey: string | undefined;

  constructor(
    private readonly logger: Logger,
    private readonly messages: { began: string; ended: string },
  ) {}

  recordFailure(error: unknown): void {
    const reason = getErrorMessage(error);
    // Digits are removed because repeats of one error differ in their timestamps and durations.
    const errorKey = reason.replace(/\d/g, '');
    if (errorKey !== this.lastErrorKey) this.logger.warn({ reason }, this.messages.began);
    this.lastErrorKey = errorKey;
  }

  recordSuccess(): void {
    if (this.lastErrorKey !== undefined) this.logger.info(this.messages.ended);
    this.lastErrorKey = undefined;
  }
}
