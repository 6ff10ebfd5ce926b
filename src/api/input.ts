import type { z } from 'zod';
import { UserError } from '../common/errors.js';

const UNSTORABLE_CHARACTER = /[\0\p{Surrogate}]/u;
const MAX_DEPTH = 32;
const MAX_REPORTED_ISSUES = 5;

/** Postgres cannot store NUL or a lone surrogate, so they are rejected in any key or value. */
function requireStorable(value: unknown, depth = 0): void {
  if (typeof value === 'string' && UNSTORABLE_CHARACTER.test(value)) {
    throw new UserError('invalid', 'Text must not contain NUL or a lone surrogate.');
  }
  if (typeof value !== 'object' || value === null) return;
  if (depth > MAX_DEPTH) throw new UserError('invalid', `The input is nested more than ${MAX_DEPTH} levels deep.`);
  for (const [key, child] of Object.entries(value)) {
    requireStorable(key);
    requireStorable(child, depth + 1);
  }
}

/** Throws a `UserError` that names each invalid field. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  requireStorable(input);
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const violations = parsed.error.issues
    .slice(0, MAX_REPORTED_ISSUES)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message).slice(0, 300));
  throw new UserError('invalid', violations.join('; '));
}
