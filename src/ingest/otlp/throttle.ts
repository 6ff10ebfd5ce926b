import { UserError } from '../../common/errors.js';
import { createRateLimiter, type RateLimiter } from '../../common/rate-limit.js';
import { MIB } from '../../formats/limits.js';

export interface ThrottleLimits {
  /** The total for all requests that are being read or committed. One key gets at most half. */
  bytesInFlight: number;
  /** Per key. */
  requestsPerSecond: number;
}

export const DEFAULT_THROTTLE_LIMITS: ThrottleLimits = { bytesInFlight: 192 * MIB, requestsPerSecond: 50_000 };

/** The minimum reservation, which bounds the number of tiny requests in flight. */
const MIN_REQUEST_BYTES = 16 * 1024;

/** The memory reserved for one request. */
export interface Reservation {
  /** Throws UserError `rate_limited` when the memory limit would be exceeded. */
  growTo(bytes: number): void;
  release(): void;
}

export class Throttle {
  private readonly bytesByKey = new Map<string, number>();
  private readonly countRequest: RateLimiter;
  private totalBytes = 0;

  constructor(private readonly limits: ThrottleLimits) {
    this.countRequest = createRateLimiter({ perSecond: limits.requestsPerSecond });
  }

  /** Rejects with UserError `rate_limited` when `keyId` exceeds its request rate or memory limit. */
  async admit(keyId: string): Promise<Reservation> {
    await this.countRequest(keyId);
    const getKeyBytes = () => this.bytesByKey.get(keyId) ?? 0;
    let reservedBytes = 0;
    const adjustReservation = (deltaBytes: number): void => {
      reservedBytes += deltaBytes;
      this.bytesByKey.set(keyId, getKeyBytes() + deltaBytes);
      this.totalBytes += deltaBytes;
    };
    const growTo = (bytes: number): void => {
      const additionalBytes = bytes - reservedBytes;
      if (additionalBytes <= 0) return;
      // A key never reserves more than it leaves free, so an idle key is admitted however busy the others are.
      if (getKeyBytes() + additionalBytes > this.limits.bytesInFlight - this.totalBytes - additionalBytes) {
        throw new UserError('rate_limited', 'too much data from this key is waiting to be stored');
      }
      adjustReservation(additionalBytes);
    };
    growTo(MIN_REQUEST_BYTES);
    return { growTo, release: () => adjustReservation(-reservedBytes) };
  }
}
