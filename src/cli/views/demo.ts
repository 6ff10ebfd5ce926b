import { formatCount, formatPlural } from '../../common/format.js';
import { createUsdFormatter, parseUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import type { ScenarioEvent } from '../../demo/scenario.js';
import type { Report } from '../../reporting/types.js';
import { formatHeading, renderFields, wrapText } from '../layout.js';
import type { Lines } from '../output.js';
import { bold, cyan, dim, formatCommand, green } from '../text.js';
import { renderPrincipalTotals } from './report.js';

type EventOfKind<Kind extends ScenarioEvent['kind']> = Extract<ScenarioEvent, { kind: Kind }>;

export interface DemoKey {
  role: 'operator' | 'principal' | 'collector';
  principal?: string | undefined;
  token: string;
}

/** The result of `demo --keep`. */
export interface RunningDemo extends Report {
  web: string;
  otlpHttp: string;
  otlpGrpc: string;
  temporalUi: string | undefined;
  keys: DemoKey[];
}

const MAX_CASES_PER_LINK = 3;

const formatAmount = createUsdFormatter('1');

const formatMonthName = (period: Period): string =>
  new Date(period).toLocaleDateString('en-US', { month: 'long', year: 'numeric', timeZone: 'UTC' });

export const renderSection = (title: string, text?: string): Lines => [
  '',
  formatHeading(title),
  text && wrapText(text, 3),
];

const renderPostedMonth = ({ period, report: { principals, spans, calls, usd } }: EventOfKind<'monthPosted'>): Lines =>
  renderSection(
    formatMonthName(period),
    `The agents of ${formatPlural(principals.length, 'team')} called one another and sent ${formatPlural(spans, 'span')}, generated for this ` +
      `demo. Temporal's workflows found ${formatPlural(calls, 'model call')} in them, and posted ${bold(formatAmount(usd.total))}.`,
  );

function renderBaselineClaim({ claim, copyCount }: EventOfKind<'baselineClaim'>): Lines {
  const { id, calls, heldUsd, claimUsd, excessTokens = 0 } = claim;
  return renderSection(
    '1. An inflated prompt',
    `The retriever's retry loop put ${copyCount} copies of its result into ${formatCount(calls)} of the writer's prompts. ` +
      'Those traces cost about as much as any other, so a dashboard would bill the writer. The spans have no text and ' +
      `declare nothing, but Spanledger has learned what this call normally takes, and traces the ${formatCount(excessTokens)} extra tokens upstream: case ${id} holds ${formatAmount(heldUsd)}, and claims ${formatAmount(claimUsd)} of it from the retriever.`,
  );
}

const renderInferredClaim = ({ claim: { id, calls, claimUsd } }: EventOfKind<'inferredClaim'>): Lines =>
  renderSection(
    '2. A disputed claim',
    `${formatPlural(calls, 'call')} by analytics took far more input than declared. No span shows where it came from, so it ` +
      `is only inferred that the caller, support, sent it. Case ${id} claims ${formatAmount(claimUsd)}.`,
  );

function renderDecision(actor: string, text: string): Lines {
  const [firstLine = '', ...otherLines] = wrapText(`${bold(actor)} ${text}`, 5);
  return [`   ${cyan('→')} ${firstLine.trimStart()}`, otherLines];
}

function renderSettlement({ caseId, payments }: EventOfKind<'settled'>): Lines {
  const clauses = payments.map(({ principal, amount }) => `${principal} pays ${bold(formatAmount(amount))}`);
  return `   ${green('✓')} ${caseId} is settled: ${clauses.join(', and ')}.`;
}

function renderCredentialLeak({ finding, origin }: EventOfKind<'credentialLeak'>): Lines {
  const { causalSpanId, principal, echoes, spanIds } = origin;
  const width = Math.max(principal.length, ...echoes.map((echo) => echo.principal.length));
  return [
    renderSection(
      '3. One leak, several spans',
      `A retrieved runbook contained a secret key, and later calls repeated it. A scanner would raise ${spanIds.length} alerts, ` +
        `most of them against the writer. This is ${bold(formatPlural(finding.severity ?? 0, 'event'))}, and no text was stored to find it.`,
    ),
    `   ${cyan('●')}   ${principal.padEnd(width)}  span ${causalSpanId}  ${bold('the cause')}`,
    echoes.map(
      (echo, index) =>
        `   ${cyan(index === echoes.length - 1 ? '└──' : '├──')} ${echo.principal.padEnd(width)}  span ${echo.spanId}  an echo`,
    ),
  ];
}

export function renderScenarioEvent(event: ScenarioEvent): Lines {
  switch (event.kind) {
    case 'monthPosted':
      return renderPostedMonth(event);
    case 'baselineClaim':
      return renderBaselineClaim(event);
    case 'inferredClaim':
      return renderInferredClaim(event);
    case 'accepted':
      return renderDecision(event.principal, "accepts, by a signal to the case's Temporal workflow.");
    case 'disputed':
      return renderDecision(event.principal, `disputes: "${event.reason}"`);
    case 'ruled':
      return renderDecision('The operator', `rules: "${event.reason}"`);
    case 'settled':
      return renderSettlement(event);
    case 'credentialLeak':
      return renderCredentialLeak(event);
  }
}

export function renderScenarioSummary(report: Report): Lines {
  const { usd, cases, unpricedCalls } = report;
  const unsettledCount = cases.filter(({ state }) => state !== 'settled').length;
  const unsettledAmount = formatAmount(parseUsd(usd.held) + parseUsd(usd.quarantined));
  return [
    renderSection('Who pays what'),
    renderPrincipalTotals(report),
    '',
    wrapText(
      `${formatPlural(unsettledCount, 'more case holds', 'more cases hold')} ${unsettledAmount}, which is not billed until it is decided. ` +
        `${formatPlural(unpricedCalls, 'call')} to a model with no rate stay unpriced until a rate is set.`,
    ),
  ];
}

export const renderNextSteps = ({ usedSample }: { usedSample: boolean }): Lines => [
  renderSection('Next'),
  renderFields([
    ['Explore this ledger', usedSample && formatCommand('demo --keep')],
    ['Price your own spans', usedSample && formatCommand('check traces.jsonl')],
    ['Start a ledger', formatCommand('reconcile traces.jsonl')],
  ]),
];

/** Renders a key's sign-in link, with the cases that await its holder. */
function renderSignInLink({ principal, token }: DemoKey, { web, cases }: RunningDemo): Lines {
  const caseNames = cases
    .filter(({ state, respondent }) =>
      principal ? state === 'open' && respondent === principal : state === 'escalated',
    )
    .slice(0, MAX_CASES_PER_LINK)
    .map(({ id, kind }) => `${kind} ${id}`);
  const task = caseNames.length > 0 ? dim(`, to ${principal ? 'answer' : 'rule on'} ${caseNames.join(', ')}`) : '';
  return [`As ${principal ?? 'the operator'}${task}`, cyan(`  ${web}/sign-in#key=${token}`)];
}

export function renderRunningDemo(demo: RunningDemo): Lines {
  const { web, otlpHttp, otlpGrpc, temporalUi, keys } = demo;
  const getToken = (role: DemoKey['role']) => keys.find((key) => key.role === role)?.token;
  return [
    renderSection('Sign in to the portal'),
    keys.filter(({ role }) => role !== 'collector').map((key) => renderSignInLink(key, demo)),
    renderSection('Or use the command line, in another terminal'),
    cyan(`  export SPANLEDGER_URL=${web}`),
    cyan(`  export SPANLEDGER_TOKEN=${getToken('operator')}`),
    `  ${formatCommand('cases list')}`,
    renderSection('Addresses'),
    renderFields([
      ['Portal and API', web],
      ['Temporal UI', temporalUi],
      ['OTLP over HTTP', otlpHttp],
      ['OTLP over gRPC', otlpGrpc],
      ['Collector key', getToken('collector')],
    ]),
    '',
    'Ctrl-C stops it, and deletes the ledger.',
  ];
}
