import { randomBytes } from 'node:crypto';
import { inject } from 'vitest';

/**
 * Returns a SPANLEDGER_HOME that does not exist yet. It shares the prefix of the run's home, so teardown stops its
 * servers and deletes it.
 */
export const generateHomePath = (): string => inject('runHome') + randomBytes(5).toString('hex');
