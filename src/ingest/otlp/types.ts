import type { Encoding, Signal } from '../../formats/batch.js';

export interface Sender {
  keyId: string;
  /** Undefined for a collector key, which may send spans for any principal. */
  principal: string | undefined;
}

export interface ExportRequest {
  /** Already decompressed. */
  body: Uint8Array;
  signal: Signal;
  encoding: Encoding;
  principal: string | undefined;
}

export interface ExportResult {
  accepted: number;
  rejected: number;
  /** Why some items were rejected. It is returned to the client. */
  reason?: string;
}

export const REQUEST_OUTCOMES = ['stored', 'refused', 'unauthenticated', 'throttled', 'unsupported', 'failed'] as const;
/** The `result` label of the request counter. */
export type RequestOutcome = (typeof REQUEST_OUTCOMES)[number];

/** What the receivers need from the rest of the service. */
export interface IngestHandler {
  authenticate(token: string): Promise<Sender | undefined>;
  /**
   * Resolves once the spans are committed. A UserError is returned to the client; any other error is reported as
   * retryable.
   */
  accept(request: ExportRequest): Promise<ExportResult>;
  /** Called once per request, including requests rejected before authentication. */
  countRequest(result: RequestOutcome): void;
}
