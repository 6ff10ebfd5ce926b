import { BurstyRateLimiter, RateLimiterMemory, RateLimiterRes } from 'rate-limiter-flexible';
import { UserError } from './errors.js';
import { formatCount } from './format.js';

const BURST_WINDOW_SECONDS = 600;

export interface RateLimit {
  perSecond: number;
  /** Requests that a key may make beyond `perSecond` in each BURST_WINDOW_SECONDS. */
  burst?: number;
}

/** Counts one request of `keyId`, and rejects with UserError `rate_limited` when the key is over its limit. */
export type RateLimiter = (keyId: string) => Promise<void>;

/** Counts one event for `key`. Returns the milliseconds until the next is allowed if `key` is over its limit. */
export async function tryConsume(
  limiter: RateLimiterMemory | BurstyRateLimiter,
  key: string,
): Promise<number | undefined> {
  try {
    await limiter.consume(key);
    return undefined;
  } catch (rejection) {
    if (rejection instanceof RateLimiterRes) return rejection.msBeforeNext;
    throw rejection;
  }
}

export function createRateLimiter({ perSecond, burst }: RateLimit): RateLimiter {
  const steadyLimiter = new RateLimiterMemory({ points: perSecond, duration: 1 });
  const limiter = burst
    ? new BurstyRateLimiter(steadyLimiter, new RateLimiterMemory({ points: burst, duration: BURST_WINDOW_SECONDS }))
    : steadyLimiter;
  return async (keyId) => {
    if ((await tryConsume(limiter, keyId)) === undefined) return;
    throw new UserError('rate_limited', `This key has made more than ${formatCount(perSecond)} requests a second.`);
  };
}
