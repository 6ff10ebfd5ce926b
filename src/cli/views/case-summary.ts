import type { CaseSummary } from '../../cases/types.js';
import { formatCount, formatPartyName, formatPlural } from '../../common/format.js';
import { createUsdFormatter, parseUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { wrapText } from '../layout.js';
import type { Lines } from '../output.js';
import { bold, formatCommand, green, quoteShellArgument, red, yellow } from '../text.js';

const STATE_STYLES = { open: yellow, escalated: red, settled: green };

export const formatCaseState = ({ state }: Pick<CaseSummary, 'state'>): string => STATE_STYLES[state](state);

export const describeCaseParties = ({ kind, emitter, respondent }: CaseSummary): string =>
  kind === 'quarantine'
    ? `quarantine of calls by ${emitter}`
    : `${kind} by ${emitter} against ${formatPartyName(respondent)}`;

export const compareByHeldDescending = (a: CaseSummary, b: CaseSummary): number =>
  Number(parseUsd(b.heldUsd) - parseUsd(a.heldUsd));

export function describeCaseAmounts({
  kind,
  calls,
  heldUsd,
  claimUsd,
  excessTokens,
  evidence,
  period,
}: CaseSummary): string {
  const format = createUsdFormatter(heldUsd);
  const holdLabel = kind === 'quarantine' ? 'quarantined' : 'held';
  const held = `${format(heldUsd)} is ${holdLabel} for ${formatPlural(calls, 'call')} of ${period}`;
  if (excessTokens === undefined) return `${held}.`;
  return `${held}, and ${format(claimUsd)} of it is claimed for ${formatCount(excessTokens)} excess tokens (${evidence}).`;
}

/** Fills in the placeholder `P` in advice with the principal, and explains the placeholder `NAME`. */
export const fillAdvicePlaceholders = (advice: string, principal: string): string =>
  advice.replace('--principal P', () => `--principal ${quoteShellArgument(principal)}`) +
  (advice.includes(' NAME ') ? ' `explain` shows the name on each call.' : '');

/** Only the operator needs `--as`. */
export const formatAsOption = (party: string, viewer: string | undefined): string =>
  viewer === undefined && party !== OPERATOR ? ` --as ${quoteShellArgument(party)}` : '';

/** Returns the most likely next commands. `cases show` prints all of them. */
function getNextCommands({ id, state, respondent, claimUsd }: CaseSummary, viewer: string | undefined): string[] {
  if (viewer !== undefined && (viewer !== respondent || state === 'escalated')) return [`cases show ${id}`];
  if (state === 'escalated') return [`cases rule ${id} --respondent-pays ${claimUsd} --reason TEXT`];
  const asOption = formatAsOption(respondent, viewer);
  return [`cases accept ${id}${asOption}`, `cases dispute ${id}${asOption} --reason TEXT`];
}

export interface ViewContext {
  /** False for the output of `check`, whose cases and findings cannot be looked up or decided. */
  stored: boolean;
  /** The viewing principal, or undefined for the operator. */
  viewer?: string | undefined;
  /** The ids of cases in which an offer awaits the emitter's decision. */
  offered?: ReadonlySet<string>;
}

/** Renders an unsettled case: its amounts, its reason and the next commands. */
export function renderUnsettledCase(caseSummary: CaseSummary, { stored, viewer, offered }: ViewContext): Lines {
  const { id, state, emitter, advice } = caseSummary;
  const [next, commands] = offered?.has(id)
    ? [`A part has been offered, and ${emitter} has to reply.`, [`cases show ${id}`]]
    : [
        state === 'escalated'
          ? "It waits for the operator's ruling."
          : fillAdvicePlaceholders(advice?.next ?? '', emitter),
        getNextCommands(caseSummary, viewer),
      ];
  return [
    `${stored ? `${bold(id)}  ` : ''}${describeCaseParties(caseSummary)}: ${formatCaseState(caseSummary)}`,
    wrapText(`${describeCaseAmounts(caseSummary)} ${advice?.why ?? ''} ${next}`, 2),
    stored && commands.map((line) => `    ${formatCommand(line)}`),
  ];
}
