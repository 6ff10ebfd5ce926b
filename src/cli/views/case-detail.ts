import type { OperationOutput } from '../../api/operations/index.js';
import { formatCount, formatPartyName, formatPlural } from '../../common/format.js';
import { createUsdFormatter, formatExactUsd, parseUsd, sumMoney, toUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { formatHeading, renderFields, renderTable, renderTruncatedList, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { bold, dim, formatCommand, formatIdentifier, formatList, formatTimestamp } from '../text.js';
import { renderCallBaseline } from './baseline.js';
import { describeInput } from './call.js';
import { describeCaseParties, fillAdvicePlaceholders, formatAsOption, formatCaseState } from './case-summary.js';

type Case = OperationOutput<'getCase'>;
type CaseRow = OperationOutput<'listCases'>['items'][number];
type CaseCall = OperationOutput<'listCaseCalls'>['items'][number];

const MAX_CAUSES_SHOWN = 5;
const MAX_STEPS_SHOWN = 20;

export function renderCases(cases: CaseRow[]): Lines {
  const exampleCase = cases.find(({ state }) => state !== 'settled') ?? cases[0];
  const format = createUsdFormatter(toUsd(sumMoney(cases.map(({ heldUsd }) => parseUsd(heldUsd)))));
  return [
    renderTable(cases, [
      { title: 'Case', cell: (row) => row.id },
      { title: 'Kind', cell: (row) => row.kind },
      { title: 'State', cell: (row) => (row.offerUsd && !row.outcome ? 'offered' : formatCaseState(row)) },
      { title: 'Period', cell: (row) => row.period, optional: true },
      { title: 'Emitter', cell: (row) => row.emitter },
      { title: 'Respondent', cell: (row) => row.respondent },
      { title: 'Calls', cell: (row) => formatCount(row.calls), alignRight: true, optional: true },
      { title: 'Held', cell: (row) => format(row.heldUsd), alignRight: true },
      { title: 'Claim', cell: (row) => format(row.claimUsd), alignRight: true },
      { title: 'Due', cell: (row) => (row.state === 'open' ? row.deadline.slice(0, 10) : ''), optional: true },
    ]),
    exampleCase && ['', `For details: ${formatCommand(`cases show ${exampleCase.id}`)}`],
  ];
}

export const renderCaseCalls = (calls: CaseCall[]): Lines =>
  renderTable(calls, [
    { title: 'Trace', cell: (call) => call.traceId },
    { title: 'Span', cell: (call) => call.spanId, optional: true },
    { title: 'Day', cell: (call) => call.day },
    { title: 'Model', cell: (call) => call.model, optional: true },
    { title: 'Excess', cell: (call) => (call.excessTokens ? formatCount(call.excessTokens) : ''), alignRight: true },
    { title: 'Held', cell: (call) => createUsdFormatter(calls[0]?.heldUsd ?? '0')(call.heldUsd), alignRight: true },
    { title: 'Claim', cell: (call) => createUsdFormatter(calls[0]?.heldUsd ?? '0')(call.claimUsd), alignRight: true },
  ]);

/** Describes a case's status in one sentence. */
export function describeCaseStatus(caseDetail: Case): string {
  const { id, state, outcome, payers = [], offerUsd, emitter, respondent, deadline } = caseDetail;
  const payments = payers.map(
    ({ principal, usd }) => `${formatPartyName(principal)} pays ${bold(formatExactUsd(usd))}`,
  );
  const paymentsText = payments.length > 0 ? `: ${formatList(payments)}` : '';
  if (state === 'settled') return `${id} was ${outcome}, and is settled${paymentsText}.`;
  if (outcome) return `${id} was ${outcome}${paymentsText}. It is settled as soon as a worker processes the decision.`;
  if (offerUsd)
    return `${respondent} offers ${formatExactUsd(offerUsd)}, and ${emitter} has until ${formatTimestamp(deadline)} to reply.`;
  if (state === 'escalated') return `${id} is escalated, and waits for the operator's ruling.`;
  return `${id} is open, and ${formatPartyName(respondent)} has until ${formatTimestamp(deadline)} to answer.`;
}

/**
 * Renders the commands that `viewer` may run. The operator (an undefined `viewer`) may act for the party whose turn it
 * is.
 */
export function renderCaseCommands(caseDetail: Case, viewer: string | undefined): Lines {
  const { id, revision, state, kind, emitter, offerUsd, claimUsd, outcome, waitingFor = '', actions } = caseDetail;
  const canActOnBehalf = viewer === undefined && !outcome && (state === 'open' || offerUsd !== undefined);
  const isAllowed = (action: Case['actions'][number]) =>
    actions.includes(action) || (canActOnBehalf && action !== 'rule');
  const formatAs = (party: string) => formatAsOption(party, viewer);
  const caseArguments = `${id} --revision ${revision}`;
  const lines = [
    isAllowed('accept') && `cases accept ${caseArguments}${formatAs(waitingFor)}`,
    isAllowed('accept') &&
      !offerUsd &&
      kind !== 'quarantine' &&
      `cases accept ${caseArguments}${formatAs(waitingFor)} --part USD`,
    isAllowed('dispute') && `cases dispute ${caseArguments}${formatAs(waitingFor)} --reason TEXT`,
    isAllowed('withdraw') && kind !== 'quarantine' && `cases withdraw ${caseArguments}${formatAs(emitter)}`,
    isAllowed('withdraw') &&
      kind !== 'quarantine' &&
      caseDetail.largestCall?.baseline &&
      `cases withdraw ${caseArguments}${formatAs(emitter)} --accept-as-normal`,
    isAllowed('rule') && `cases rule ${caseArguments} --respondent-pays ${claimUsd} --reason TEXT`,
  ];
  return lines.map((line) => line && `  ${formatCommand(line)}`);
}

function renderLargestCall({ largestCall: call }: Case): Lines {
  if (!call) return false;
  const callText = `${call.model}, called by ${call.service} on ${call.day}, cost ${formatExactUsd(call.costUsd)}.`;
  const excessText = call.excessTokens ? ` Its excess cost ${formatExactUsd(call.claimUsd)} of that.` : '';
  return [
    formatHeading('The largest call'),
    wrapText(`${callText} ${describeInput(call)}${excessText}`),
    renderCallBaseline(call.baseline),
    `  ${formatCommand(`explain ${call.traceId}`)}`,
  ];
}

const renderCauses = ({ causes = [], kind }: Case): Lines =>
  causes.length > 0 && [
    formatHeading(formatPlural(causes.length, kind === 'quarantine' ? 'exposing span' : 'independent cause')),
    renderTruncatedList(causes, MAX_CAUSES_SHOWN, (visibleItems) =>
      renderTable(visibleItems, [
        { title: 'Trace', cell: (cause) => cause.traceId },
        { title: 'Span', cell: (cause) => cause.spanId },
        { title: 'Calls', cell: (cause) => formatCount(cause.calls), alignRight: true },
        {
          title: kind === 'quarantine' ? 'Held' : 'Claim',
          cell: (cause) => createUsdFormatter(causes[0]?.usd ?? '0')(cause.usd),
          alignRight: true,
        },
      ]),
    ),
  ];

function renderHistory({ history }: Case): Lines {
  const describeStep = ({ step, actor, onBehalfOf, usd, reason }: Case['history'][number]) => {
    const party = onBehalfOf && onBehalfOf !== actor && onBehalfOf !== OPERATOR ? ` for ${onBehalfOf}` : '';
    return `${formatIdentifier(step)}${usd ? ` ${formatExactUsd(usd)}` : ''}, by ${actor}${party}${reason ? `: ${reason}` : ''}`;
  };
  const omittedCount = history.length - MAX_STEPS_SHOWN;
  return [
    formatHeading('History'),
    omittedCount > 0 && dim(`… ${formatPlural(omittedCount, 'earlier step')}: see --json`),
    renderFields(history.slice(-MAX_STEPS_SHOWN).map((step) => [formatTimestamp(step.at), describeStep(step)])),
  ];
}

export function renderCase(caseDetail: Case & { workflowId?: string }, viewer: string | undefined): Lines {
  const { id, state, period, revision, calls, heldUsd, claimUsd, evidence, reasons, outcome } = caseDetail;
  const advice = reasons.map(({ why, next, calls }) =>
    wrapText(
      `${reasons.length > 1 ? `${formatPlural(calls, 'call')}: ` : ''}${why}${state === 'open' ? ` ${fillAdvicePlaceholders(next, caseDetail.emitter)}` : ''}`,
    ),
  );
  return joinBlocks(
    [`${bold(id)}  ${describeCaseParties(caseDetail)}: ${formatCaseState(caseDetail)}`, wrapText(caseDetail.statement)],
    renderFields([
      ['Calls', `${formatCount(calls)} of ${period}`],
      [state === 'settled' ? 'Was held' : 'Held', formatExactUsd(heldUsd)],
      ['Claim', evidence && `${formatExactUsd(claimUsd)}, ${evidence}`],
      ['Revision', String(revision)],
      ['Workflow', caseDetail.temporalUrl ?? caseDetail.workflowId],
    ]),
    !outcome && reasons.length > 0 && [formatHeading('Why it is held'), advice],
    renderLargestCall(caseDetail),
    renderCauses(caseDetail),
    renderHistory(caseDetail),
    [wrapText(describeCaseStatus(caseDetail)), renderCaseCommands(caseDetail, viewer)],
  );
}
