import type { OperationOutput } from '../../api/operations/index.js';
import { describeMeasuredCall, describeNormal } from '../../common/baseline-text.js';
import { formatCount } from '../../common/format.js';
import { applyIndent, formatHeading, renderFields, renderTable, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { bold, cyan, dim, formatCommand, formatTimestamp, yellow } from '../text.js';

type Baseline = OperationOutput<'listBaselines'>['items'][number];
type Distribution = NonNullable<Baseline['current']>;
type CallBaseline = OperationOutput<'explainTrace'>['calls'][number]['baseline'];

const BAR_WIDTH = 30;
const MAX_DAYS_SHOWN = 14;

/** Draws one row per bucket, with rows for the limit and for `call` in their places. */
function renderDistribution({ buckets, limit }: Distribution, call?: NonNullable<CallBaseline>): string[] {
  const maxCount = Math.max(...buckets.map(({ count }) => count));
  const rows = buckets.map(({ from, to, count }) => ({
    position: from,
    label: from === to ? formatCount(to) : `${formatCount(from)} to ${formatCount(to)}`,
    bar: `${cyan('█'.repeat(Math.ceil((BAR_WIDTH * count) / maxCount)))} ${dim(formatCount(count))}`,
  }));
  rows.push({ position: limit + 0.5, label: formatCount(limit), bar: dim(`${'┄'.repeat(BAR_WIDTH)} limit`) });
  if (call) {
    const marker = yellow(`◀ ${call.originSpanId ? 'the earlier call' : 'this call'}`);
    rows.push({ position: call.value, label: formatCount(call.value), bar: marker });
  }
  const labelWidth = Math.max(...rows.map(({ label }) => label.length));
  return rows.sort((a, b) => a.position - b.position).map(({ label, bar }) => `${label.padStart(labelWidth)}  ${bar}`);
}

export const renderCallBaseline = (baseline: CallBaseline): Lines =>
  baseline && [
    wrapText(`${describeNormal(baseline.measure, baseline)} ${describeMeasuredCall(baseline)}`, 2),
    applyIndent(renderDistribution(baseline, baseline)),
    dim(`  Baseline ${baseline.id}, version ${baseline.versionId}`),
  ];

const formatMeasure = ({ measure, after }: Baseline): string => (after ? `growth after ${after}` : measure);
const formatOptionalCount = (count: number | undefined): string => (count === undefined ? '' : formatCount(count));

export const renderBaselines = (baselines: Baseline[]): Lines => [
  renderTable(baselines, [
    { title: 'Id', cell: ({ id }) => id },
    { title: 'Principal', cell: ({ principal }) => principal },
    { title: 'Site', cell: ({ name, service }) => name ?? service },
    { title: 'Model', cell: ({ model }) => model ?? '', optional: true },
    { title: 'Caller', cell: ({ caller }) => caller ?? '', optional: true },
    { title: 'Measure', cell: formatMeasure },
    {
      title: 'Calls',
      cell: ({ current }) => formatOptionalCount(current?.sampleCount),
      alignRight: true,
      optional: true,
    },
    { title: 'Expected', cell: ({ current }) => formatOptionalCount(current?.expected), alignRight: true },
    { title: 'Limit', cell: ({ current }) => formatOptionalCount(current?.limit), alignRight: true, optional: true },
    { title: 'State', cell: ({ state }) => state },
  ]),
  baselines[0] && ['', `For details: ${formatCommand(`baselines show ${baselines[0].id}`)}`],
];

export function renderBaseline(baseline: OperationOutput<'getBaseline'>): Lines {
  const { id, measure, principal, service, name, caller, model, template, state, current, days, resets } = baseline;
  return joinBlocks(
    `${bold(id)}  ${state}`,
    renderFields([
      ['Principal', principal],
      ['Service', service],
      ['Site', name],
      ['Caller', caller],
      ['Model', model],
      ['Template', template],
      ['Measure', formatMeasure(baseline)],
      ...resets.map(
        ({ fromDay, actor, at }) => ['Reset', `from ${fromDay}, by ${actor} at ${formatTimestamp(at)}`] as const,
      ),
    ]),
    current
      ? [wrapText(describeNormal(measure, current)), applyIndent(renderDistribution(current))]
      : 'It has too few calls for a baseline.',
    days.length > 0 && [
      formatHeading('Latest days, with anomalous calls'),
      renderTable(days.slice(-MAX_DAYS_SHOWN), [
        { title: 'Day', cell: ({ day }) => day },
        { title: 'Calls', cell: ({ count }) => formatCount(count), alignRight: true },
        { title: 'Median', cell: ({ median }) => formatCount(median), alignRight: true },
        { title: 'Largest', cell: ({ max }) => formatCount(max), alignRight: true },
      ]),
    ],
    state === 'shifted' && `To accept the new size as normal: ${formatCommand(`baselines reset ${id}`)}`,
  );
}
