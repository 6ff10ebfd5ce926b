import { UserError } from '../common/errors.js';
import { sanitizeLabel } from '../common/label.js';
import { OPERATOR } from '../common/operator.js';

/** Rejects a name that ingest would normalize, because spans and keys would then name different principals. */
export function requirePrincipalName(name: string): string {
  if (name === OPERATOR) throw new UserError('invalid', `The name ${OPERATOR} is reserved for the operator.`);
  if (name === '' || name.trim() !== name || sanitizeLabel(name) !== name) {
    throw new UserError(
      'invalid',
      "A principal's name must have 1 to 256 printable characters, no leading or trailing space, and nothing that resembles a credential.",
    );
  }
  return name;
}
