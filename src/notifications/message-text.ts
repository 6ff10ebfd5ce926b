import { formatPlural } from '../common/format.js';
import { OPERATOR } from '../common/operator.js';
import type { LedgerEvent } from './events.js';
import { type EventData, type Message, toArray } from './message.js';

const MAX_DIGEST_ENTRIES = 50;

/** How a channel writes text that principals control. */
export interface TextStyle {
  escapeText(value: unknown): string;
  formatName(value: unknown): string;
}

type Formatters = Record<LedgerEvent['type'] | 'Test', (data: EventData) => string>;

function createFormatters({ escapeText, formatName }: TextStyle): Formatters {
  const formatNames = (values: unknown): string => toArray(values).map(formatName).join(', ');
  const formatAmount = (value: unknown): string => `$${escapeText(value)}`;
  const formatTimestamp = (time: unknown): string => `${escapeText(time).slice(0, 16).replace('T', ' ')} UTC`;

  const formatPayers = (payers: unknown): string =>
    toArray(payers)
      .map(
        (payer) =>
          ` ${payer.principal === OPERATOR ? 'The operator' : formatName(payer.principal)} pays ${formatAmount(payer.usd)}.`,
      )
      .join('');

  function formatCase({ id, kind, emitter, respondent, period }: EventData): string {
    const against = kind === 'quarantine' ? '' : ` against ${formatName(respondent)}`;
    return `Case ${escapeText(id)} (${escapeText(kind)} of ${formatName(emitter)}${against}, ${escapeText(period)})`;
  }

  const formatBudgetOwner = ({ principal, where }: EventData): string =>
    formatName(principal) + (where ? ` with ${formatNames(where)}` : '');

  return {
    CrossPrincipalCostAnomaly: (data) =>
      `${formatName(data.respondent)} added ${escapeText(data.excessTokens)} tokens to a call of ${formatName(data.emitter)} ` +
      `(${escapeText(data.evidence)}). ${formatAmount(data.claimUsd)} is claimed in case ${escapeText(data.caseId)}.`,
    CaseOpened: (data) =>
      `${formatCase(data)} holds ${formatAmount(data.heldUsd)}${data.claimUsd === data.heldUsd ? '' : `, of which ${formatAmount(data.claimUsd)} is claimed`}. Its deadline is ${formatTimestamp(data.deadline)}.`,
    CaseOffered: (data) =>
      `${formatCase(data)} has an offer${data.offerUsd ? ` of ${formatAmount(data.offerUsd)}` : ''}, which ${formatName(data.emitter)} can accept or refuse by ${formatTimestamp(data.deadline)}.`,
    CaseEscalated: (data) => `${formatCase(data)} needs the operator's ruling on ${formatAmount(data.heldUsd)}.`,
    CaseReminded: (data) =>
      `${formatCase(data)} needs an answer on ${formatAmount(data.claimUsd)} by ${formatTimestamp(data.deadline)}.`,
    CaseSettled: (data) =>
      `${formatCase(data)} is settled: it was ${escapeText(data.outcome)}.${formatPayers(data.payers)}`,
    FindingRaised: (data) =>
      `Finding ${escapeText(data.id)}: ${escapeText(data.kind).replace('_', ' ')} ${data.tool ? `of ${formatName(data.tool)} ` : ''}` +
      `in trace ${escapeText(data.traceId)}, involving ${formatNames(data.principals)}.`,
    StatementIssued: (data) =>
      `The ${escapeText(data.period)} statement of ${formatName(data.principal)} is issued, for ${formatAmount(data.dueUsd ?? data.totalUsd)}.`,
    PrincipalSilent: (data) =>
      `${formatName(data.principal)} has sent no span since ${formatTimestamp(data.lastSeenAt)}.`,
    BudgetThresholdReached: (data) =>
      `${formatBudgetOwner(data)} has reached ${escapeText(data.threshold)}% of its ${formatAmount(data.budgetUsd)} budget for ${escapeText(data.period)}: it has spent ${formatAmount(data.spentUsd)}.`,
    BudgetForecastExceeded: (data) =>
      `${formatBudgetOwner(data)} is forecast to spend ${formatAmount(data.forecastUsd)} in ${escapeText(data.period)}, over its ${formatAmount(data.budgetUsd)} budget.`,
    SpendSpike: (data) =>
      `${data.service ? `${formatName(data.service)} of ` : ''}${formatName(data.principal)} spent ${formatAmount(data.usd)} on ` +
      `${escapeText(data.day)}, ${escapeText(data.ratio)} times its usual ${formatAmount(data.expectedUsd)}.`,
    VerificationFailed: () => 'The ledger fails verification. Run `spanledger verify`.',
    Test: (data) => `This is a test of Spanledger destination ${escapeText(data.webhookId)}.`,
  };
}

export const toSingleLine = (value: unknown): string => String(value).replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ');

/** A newer process on the same database may emit a type that has no formatter here. */
export function formatSentence({ type, data }: Pick<Message, 'type' | 'data'>, style: TextStyle): string {
  const formatters = createFormatters(style);
  return Object.hasOwn(formatters, type)
    ? formatters[type as keyof Formatters](data)
    : `Event ${style.formatName(type)}.`;
}

/** Returns one entry per message. A long burst is cut short, after its per-call events are moved to the end. */
export function formatDigestEntries(messages: readonly Message[], formatEntry: (message: Message) => string): string[] {
  const isPerCall = ({ type }: Message) => Number(type === 'CrossPrincipalCostAnomaly');
  const sortedMessages = messages.toSorted((a, b) => isPerCall(a) - isPerCall(b));
  const omittedByType = Map.groupBy(sortedMessages.slice(MAX_DIGEST_ENTRIES), ({ type }) => type);
  return [
    ...sortedMessages.slice(0, MAX_DIGEST_ENTRIES).map(formatEntry),
    ...[...omittedByType].map(([type, { length }]) => `And ${formatPlural(length, `more ${type} event`)}.`),
  ];
}
