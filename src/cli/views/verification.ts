import { UserError } from '../../common/errors.js';
import { formatPlural } from '../../common/format.js';
import type { Verification } from '../../ledger/verification-service.js';
import { wrapText } from '../layout.js';
import type { Lines } from '../output.js';
import { dim, green, red } from '../text.js';

export const renderVerification = ({ checks, head }: Verification): Lines => [
  checks.map(({ name, faults }) => [
    `${faults.length === 0 ? green('✓') : red('✗')} ${name}`,
    faults.map((violation) => wrapText(violation, 4)),
  ]),
  head.seq > 0 && [dim(`The chain has ${formatPlural(head.seq, 'transaction')}, and ends in`), dim(`  ${head.hash}`)],
];

export function requireVerified({ checks }: Verification): void {
  const [firstViolation] = checks.flatMap(({ faults }) => faults);
  if (firstViolation) throw new UserError('conflict', `The ledger fails verification. ${firstViolation}`);
}
