import type { OperationOutput } from '../../api/operations/index.js';
import { formatCount, formatPartyName, formatPlural, formatPriceUnit } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import { applyIndent, formatHeading, renderFields, renderTable, renderTruncatedList, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { bold, dim, formatCommand, formatTimestamp, yellow } from '../text.js';
import { renderCallBaseline } from './baseline.js';

type Explanation = Omit<OperationOutput<'explainTrace'>, 'next'>;
type Call = Explanation['calls'][number];
type Posting = Call['postings'][number];

const MAX_CALLS_SHOWN = 20;

const EXPECTED_SOURCE_LABELS = {
  manifest: 'by its signed manifest',
  declared: 'as declared',
  template: 'by its template',
  baseline: 'by its learned baseline',
  messages: 'by its recorded messages',
};

export function describeInput({
  observedTokens,
  expected,
  ratio,
}: Pick<Call, 'observedTokens' | 'expected' | 'ratio'>) {
  if (observedTokens === undefined) return '';
  const observedText = `It took ${formatPlural(observedTokens, 'input token')}`;
  if (!expected) return `${observedText}, and has no expected input.`;
  const ratioText = ratio === undefined ? '' : `, ${ratio.toFixed(1)} times`;
  return `${observedText}${ratioText} the ${formatCount(expected.tokens)} expected ${EXPECTED_SOURCE_LABELS[expected.from]}.`;
}

function describeInputSplit({ split }: Call): string | undefined {
  if (!split) return undefined;
  const parts: [number, string][] = [
    [split.own, 'own'],
    ...split.inherited.flatMap(({ supplier, tokens, excess }): [number, string][] => [
      [tokens, `inherited from ${supplier || 'others'}`],
      [excess, `excess from ${supplier || 'others'}`],
    ]),
    [split.excess, 'excess'],
    [split.shared, 'shared'],
    [split.unexplained, 'unexplained'],
  ];
  return parts.flatMap(([tokens, name]) => (tokens > 0 ? `${formatCount(tokens)} ${name}` : [])).join(' + ');
}

function renderCostCalculation({ arithmetic: lines, usage, unpriced, gatewayExcessUsd, costUsd = '0' }: Call): Lines {
  if (unpriced) {
    const usageParts = Object.entries(usage ?? {}).flatMap(([unit, tokens]) =>
      tokens > 0 ? `${formatCount(tokens)} ${unit}` : [],
    );
    return [
      wrapText(`${yellow('Unpriced.')} ${unpriced.problem} ${unpriced.fix}`, 2),
      usageParts.length > 0 && wrapText(`It used ${usageParts.join(', ')}.`, 2),
    ];
  }
  const rows = lines.map(({ unit, count: used, priceUsd, listPriceUsd = priceUsd, per, usd }) => ({
    name: unit as string,
    used: formatCount(used),
    price: `× ${formatExactUsd(priceUsd)} ${formatPriceUnit(per)}`,
    list: listPriceUsd === priceUsd ? '' : formatExactUsd(listPriceUsd),
    usd,
  }));
  const createTotalRow = (name: string, usd: string) => ({ name, used: '', price: '', list: '', usd });
  if (gatewayExcessUsd) rows.push(createTotalRow("gateway's excess", gatewayExcessUsd));
  return applyIndent(
    renderTable(
      [...rows, createTotalRow(bold('cost'), costUsd)],
      [
        { title: 'Bucket', cell: (row) => row.name },
        { title: 'Count', cell: (row) => row.used, alignRight: true },
        { title: 'Price', cell: (row) => row.price, alignRight: true },
        { title: 'List', cell: (row) => row.list, alignRight: true },
        { title: 'Cost', cell: (row) => formatExactUsd(row.usd) },
      ],
      2,
    ),
  );
}

function describeItem({ item, counterparty = '', caseId }: Call['shares'][number]): string {
  const counterpartyName = formatPartyName(counterparty);
  const descriptions: Partial<Record<typeof item, string>> = {
    own: 'own payload',
    inherited: `inherited from ${counterpartyName}`,
    share: `standing share for ${counterpartyName}`,
    hold: `case ${caseId}`,
    case: `case ${caseId}`,
    recovered: `recovered from ${counterpartyName} in ${caseId}`,
    claim: `claim of ${counterpartyName} in ${caseId}`,
  };
  return descriptions[item] ?? item;
}

/** Renders the postings and reversals, then the amounts that are currently held. */
const renderPostings = (postings: (Call['shares'][number] & Partial<Posting>)[]): Lines =>
  applyIndent(
    renderTable(
      postings,
      [
        { title: 'Posting', cell: (row) => (row.seq === undefined ? (row.transaction ?? '') : `#${row.seq}`) },
        { title: 'Booked', cell: (row) => row.period ?? '' },
        { title: 'Account', cell: (row) => `${row.account}: ${formatPartyName(row.party)}` },
        { title: 'For', cell: describeItem },
        { title: 'Amount', cell: (row) => formatExactUsd(row.usd) },
      ],
      2,
    ),
  );

function renderCall(call: Call): Lines {
  const { spans, rate, holds, notes, earlier: previousRevisions } = call;
  const tier = rate && [`${rate.tier} tier`, rate.aboveTokens > 0 && `above ${formatCount(rate.aboveTokens)} tokens`];
  const describeHold = (hold: Call['holds'][number]) =>
    `${hold.settled ? 'Settled. It held' : 'It holds'} ${formatExactUsd(hold.heldUsd)}` +
    `${hold.kind === 'quarantine' ? '' : `, of which ${formatExactUsd(hold.claimUsd)} against ${formatPartyName(hold.respondent)}`}. ${hold.why}`;
  const pairs: Parameters<typeof renderFields>[0] = [
    ...spans.map(({ spanId, name }, index) => [index === 0 ? 'Span' : 'Merged', `${spanId} ${name ?? ''}`] as const),
    ['Also in', [...new Set(spans.flatMap(({ otherTraces = [] }) => otherTraces))].join(', ') || undefined],
    ['Template', spans.find(({ template }) => template)?.template],
    ['Started', formatTimestamp(call.startUs / 1000)],
    ['Rate', rate && [rate.source, ...(tier ?? [])].filter(Boolean).join(', ')],
    ['Class', call.class && `${call.class}. ${describeInput(call)}`],
    ['Input', describeInputSplit(call)],
    ...holds.map((hold) => [`Case ${hold.caseId}`, describeHold(hold)] as const),
    ...notes.map((note) => ['Note', `${note.problem} ${note.fix}`] as const),
    ...previousRevisions.map(
      ({ revision, model, costUsd }) =>
        [`Revision ${revision}`, `${model}, ${costUsd === undefined ? 'unpriced' : formatExactUsd(costUsd)}`] as const,
    ),
  ];
  return joinBlocks(
    [
      formatHeading(
        `${call.principal} (${call.service}) called ${call.model || 'a model'}${call.provider && ` at ${call.provider}`}`,
      ),
      applyIndent(renderFields(pairs, 2)),
    ],
    renderCallBaseline(call.baseline),
    renderCostCalculation(call),
    renderPostings([...call.postings, ...call.shares.filter((share) => share.account !== 'billed')]),
    holds.filter((hold) => !hold.settled).map((hold) => `  ${formatCommand(`cases show ${hold.caseId}`)}`),
  );
}

function describeOutlierScore({ score, agent }: Explanation): string | undefined {
  if (!score) return undefined;
  const { z, outlier, baseline } = score;
  const peers =
    baseline && `${formatPlural(baseline.traces, 'trace')} of ${baseline.of === 'agent' ? agent : 'the fleet'}`;
  return `Its cost is ${outlier ? 'an outlier' : 'ordinary'}: z = ${z.toFixed(1)}${peers ? ` among ${peers}` : ''}.`;
}

export function renderExplanation(trace: Explanation): Lines {
  const { traceId, day, spanCount, callCount, unpricedCalls, costUsd, partial, calls, formerCalls, billedElsewhere } =
    trace;
  const sentences = [
    `${bold(formatExactUsd(costUsd))} for ${formatPlural(callCount - unpricedCalls, 'call')} in ${formatPlural(spanCount, 'span')}, on ${day}.`,
    unpricedCalls > 0 && `That excludes ${formatPlural(unpricedCalls, 'unpriced call')}.`,
    describeOutlierScore(trace),
    partial && 'It also has spans of other principals, which this key cannot see.',
  ];
  const renderFormerCall = ({ spanId, principal, postings }: Explanation['formerCalls'][number]) => [
    formatHeading(`Span ${spanId} of ${principal} was posted as a call, and has been reversed`),
    renderPostings(postings),
  ];
  const renderDuplicateCall = ({ spanId, principal, otherTraces = [] }: Explanation['billedElsewhere'][number]) => [
    wrapText(`Span ${spanId} of ${principal} reports a call that is billed in its client's trace.`),
    otherTraces.map((id) => `  ${formatCommand(`explain ${id}`)}`),
  ];
  return joinBlocks(
    [formatHeading(`Trace ${traceId}`), wrapText(sentences.filter(Boolean).join(' '))],
    renderTruncatedList(
      calls,
      MAX_CALLS_SHOWN,
      (visibleItems) => joinBlocks(...visibleItems.map(renderCall)),
      '--span or --json',
    ),
    renderTruncatedList(formerCalls, MAX_CALLS_SHOWN, (visibleItems) =>
      joinBlocks(...visibleItems.map(renderFormerCall)),
    ),
    renderTruncatedList(billedElsewhere, MAX_CALLS_SHOWN, (visibleItems) =>
      joinBlocks(...visibleItems.map(renderDuplicateCall)),
    ),
    calls.length + formerCalls.length + billedElsewhere.length === 0 && dim('There is no model call to explain.'),
  );
}
