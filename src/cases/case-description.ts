import { toUsd } from '../common/money.js';
import { decodePayers } from './payers.js';
import { summarizeCase } from './summary.js';
import type { CaseRecord } from './types.js';

// The Temporal UI renders these strings as Markdown, where two dollar signs enclose a formula. Principal names are
// untrusted, so they are formatted as inline code.
const formatInlineCode = (text: string): string => `\`${text.replaceAll('`', "'")}\``;

export function formatCaseTitle({ id, kind, period, emitter, respondent }: CaseRecord): string {
  const against = kind === 'quarantine' ? '' : ` against ${formatInlineCode(respondent)}`;
  return `Case ${id}: ${kind} of ${formatInlineCode(emitter)}${against}, ${period}`;
}

function describeCaseState(caseRow: CaseRecord): string {
  const { emitter, respondent, offer, outcome } = caseRow;
  const deadlineText = `until ${caseRow.deadline.toISOString().slice(0, 16).replace('T', ' ')} UTC`;
  if (outcome === 'released') return 'Released: there is no longer a reason to hold its calls.';
  if (outcome) {
    const payers = decodePayers(caseRow.payers ?? []).map(
      (payer) => `${formatInlineCode(payer.principal)} pays ${toUsd(payer.amount)} USD`,
    );
    return `It was ${outcome}: ${payers.join(', and ')}.`;
  }
  if (offer !== null)
    return `${formatInlineCode(respondent)} offers ${toUsd(offer)} USD. ${formatInlineCode(emitter)} has ${deadlineText} to reply.`;
  if (caseRow.answered) return "Escalated: it waits for the operator's `rule` signal.";
  return `${formatInlineCode(respondent)} has ${deadlineText} to \`accept\` or \`dispute\`.`;
}

/** A short Markdown summary of a case, for its workflow's current details. */
export function formatCaseDetails(caseRow: CaseRecord, ignoredSignal?: string | null): string {
  const { revision, calls, heldUsd, claimUsd, excessTokens, evidence, advice } = summarizeCase(caseRow);
  const claim = evidence ? `, and ${claimUsd} USD is claimed for ${excessTokens} excess tokens (${evidence})` : '';
  const held = `Revision ${revision}: ${heldUsd} USD for ${calls} ${calls === 1 ? 'call' : 'calls'}${claim}.`;
  const ignored = ignoredSignal && `The last signal was ignored: ${formatInlineCode(ignoredSignal)}`;
  return [held, advice?.why, describeCaseState(caseRow), ignored].filter(Boolean).join('\n\n');
}
