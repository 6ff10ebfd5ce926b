import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { UserError } from '../../common/errors.js';
import { getErrorMessage } from '../../common/logger.js';
import type { Encoding, Signal } from '../../formats/batch.js';
import { type ExportRejection, GRPC_STATUS, toExportRejection } from './responses.js';
import type { Reservation, Throttle } from './throttle.js';
import type { ExportResult, IngestHandler, Sender } from './types.js';

export type ReceiverLogger = Pick<Logger, 'warn' | 'error'>;

/** A transport-independent export request. The body is read only after authentication. */
export interface IncomingExport {
  authorization: string | undefined;
  signal: Signal;
  encoding: Encoding;
  read(reservation: Reservation): Promise<Buffer>;
}

const BEARER = /^bearer +(\S+)$/i;
/** An outage fails thousands of requests per second, so each kind of log line is throttled. */
const LOG_INTERVAL_MS = 10_000;

/** Authenticates, throttles and stores an export from either transport. */
export class ExportProcessor {
  isClosing = false;
  private activeCount = 0;
  private onIdle: (() => void) | undefined;
  private readonly recentlyLogged = new LRUCache<string, true>({ max: 10_000, ttl: LOG_INTERVAL_MS });

  constructor(
    private readonly handler: IngestHandler,
    private readonly throttle: Throttle,
    private readonly logger: ReceiverLogger,
  ) {}

  /** Never rejects: a failure is returned as the rejection to send. */
  async receive(incoming: IncomingExport): Promise<ExportResult | ExportRejection> {
    const outcome = await this.store(incoming);
    if (outcome instanceof UserError) return this.countRejection(toExportRejection(outcome));
    this.handler.countRequest('stored');
    return outcome;
  }

  /** For a request whose path, method, content type or compression is not supported. */
  rejectUnsupported(httpStatus: number, message: string): ExportRejection {
    return this.countRejection({ result: 'unsupported', http: httpStatus, grpc: GRPC_STATUS.unimplemented, message });
  }

  private countRejection(rejection: ExportRejection): ExportRejection {
    this.handler.countRequest(rejection.result);
    return rejection;
  }

  private async store({ authorization, signal, encoding, read }: IncomingExport): Promise<ExportResult | UserError> {
    if (this.isClosing) return new UserError('unavailable', 'the service is shutting down');
    this.activeCount++;
    let sender: Sender | undefined;
    let reservation: Reservation | undefined;
    try {
      const token = BEARER.exec(authorization ?? '')?.[1];
      if (token === undefined) throw new UserError('unauthenticated', 'send a key as "Authorization: Bearer KEY"');
      sender = await this.handler.authenticate(token);
      if (sender === undefined) throw new UserError('unauthenticated', 'the key is unknown or revoked');
      reservation = await this.throttle.admit(sender.keyId);
      const body = await read(reservation);
      return await this.handler.accept({ body, signal, encoding, principal: sender.principal });
    } catch (error) {
      return this.toUserError(error, sender?.keyId);
    } finally {
      reservation?.release();
      if (--this.activeCount === 0) this.onIdle?.();
    }
  }

  /** Rejects new exports, and resolves when the in-flight ones have finished. */
  drain(): Promise<void> {
    this.isClosing = true;
    return new Promise((resolve) => {
      this.onIdle = resolve;
      if (this.activeCount === 0) resolve();
    });
  }

  private toUserError(error: unknown, keyId: string | undefined): UserError {
    if (error instanceof UserError) {
      const { code, message } = error;
      if (this.shouldLog(`${code} ${keyId}`))
        this.logger.warn({ keyId, code, reason: message }, 'Rejected an OTLP request');
      return error;
    }
    // Log only the message: a database error's other fields can contain the row.
    const reason = getErrorMessage(error);
    if (this.shouldLog('failure')) this.logger.error({ keyId, reason }, 'Could not store an OTLP request');
    return new UserError('unavailable', 'the request could not be stored; retry later');
  }

  private shouldLog(kind: string): boolean {
    if (this.recentlyLogged.has(kind)) return false;
    this.recentlyLogged.set(kind, true);
    return true;
  }
}
