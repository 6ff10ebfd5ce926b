import { join } from 'node:path';
import { inject } from 'vitest';
import { generateHomePath } from './homes.js';

// No test may reach a real ledger, so each test file gets its own home instead of the user's or the default one.
for (const name of Object.keys(process.env)) {
  if (/^(DATABASE_URL$|SPANLEDGER_(URL|TOKEN)$|TEMPORAL_|AWS_|PG[A-Z]+$)/.test(name)) delete process.env[name];
}
process.env.SPANLEDGER_HOME = generateHomePath();
// On Linux, Temporal's default profile is under this directory.
process.env.XDG_CONFIG_HOME = join(inject('runHome'), 'config');
// The S3 client must not look for credentials at an instance metadata address.
process.env.AWS_EC2_METADATA_DISABLED = 'true';
