import type { CaseParties } from '../../ledger/holds.js';
import type { ChargeItem } from '../../ledger/shares.js';

/** The billable items, in statement order. */
export const STATEMENT_ITEMS = [
  'own',
  'inherited',
  'share',
  'case',
  'recovered',
  'claim',
  'pool',
  'covered',
  'direct',
  'gap',
  'transfer',
] as const satisfies ChargeItem[];

export const formatLineTitle = ({ corrects, description }: { corrects: string | null; description: string }): string =>
  corrects ? `Correction to ${corrects}: ${description}` : description;

export function describeOpenCase({ kind, emitter, respondent }: CaseParties, principal: string): string {
  if (emitter !== principal) return `Claimed from you by ${emitter}`;
  return kind === 'quarantine' ? 'Quarantined' : `Held in a ${kind} against ${respondent}`;
}
