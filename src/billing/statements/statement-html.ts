import { formatCount } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { describeOpenCase, formatLineTitle } from './items.js';
import type { Statement, Subtotals } from './statement-schema.js';

/** Trusted markup. Any other value interpolated into `html` is escaped. */
class Markup {
  constructor(readonly text: string) {}
}
type Content = Markup | string | number | null | false | Content[];

function renderContent(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(renderContent).join('');
  if (content === null || content === false) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

const html = (parts: TemplateStringsArray, ...values: Content[]): Markup =>
  new Markup(String.raw({ raw: parts }, ...values.map(renderContent)));

const STYLE = new Markup(`
@page { margin: 16mm }
body { font: 14px/1.45 system-ui, sans-serif; color: #1b2028; background: #fff; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
header { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 1rem 2rem; border-bottom: 2px solid; padding-bottom: 1rem }
h1 { font-size: 1.7em; margin: 0 }
h1, td { overflow-wrap: anywhere }
h2 { font-size: 1.05em; margin: 1.8rem 0 .3rem; break-after: avoid }
p { margin: .2rem 0; color: #505a68 }
.due { text-align: right }
.due strong { font-size: 1.7em; color: #1b2028 }
table { width: 100%; border-collapse: collapse }
th, td { padding: .28rem .9rem .28rem 0; border-bottom: 1px solid #dde1e7; text-align: left; vertical-align: top }
th { font-size: .85em; color: #505a68 }
tr { break-inside: avoid }
tfoot { display: table-row-group; font-weight: 600 }
.figure { text-align: right; font-variant-numeric: tabular-nums }
.figure, time, code { white-space: nowrap }
td:last-child, th:last-child { padding-right: 0 }
.fine { color: #66707e; font-size: .85em; font-weight: 400 }
.pad { visibility: hidden }
.lines { font-size: .88em }
footer { margin-top: 2rem; font-size: .85em; overflow-wrap: anywhere }
@media print { body { font-size: 10pt; margin: 0; padding: 0; max-width: none } }
`);

interface Table {
  headings: string[];
  /** The number of trailing columns that are numeric. */
  numericColumnCount?: number;
  rows: Content[][];
  totals?: Content[][];
}

function renderTable({ headings, numericColumnCount = 1, rows, totals = [] }: Table): Markup {
  const getClassAttribute = (index: number) => index >= headings.length - numericColumnCount && html` class="figure"`;
  const renderRow = (cells: Content[]) =>
    html`<tr>${cells.map((cell, index) => html`<td${getClassAttribute(index)}>${cell}</td>`)}</tr>\n`;
  return html`<table><thead><tr>${headings.map((name, index) => html`<th scope="col"${getClassAttribute(index)}>${name}</th>`)}</tr></thead>
<tbody>${rows.map(renderRow)}</tbody>${totals.length > 0 && html`<tfoot>${totals.map(renderRow)}</tfoot>`}</table>`;
}

const renderSection = (title: string, content: Table, note?: string): Content =>
  content.rows.length + (content.totals?.length ?? 0) > 0 &&
  html`<h2>${title}</h2>${note ? html`<p>${note}</p>` : null}${renderTable(content)}\n`;

/** Renders every digit, with those below a cent in small print, padded so that decimal points align. */
function createMoneyRenderer({ lines, outside, totalUsd }: Statement): (usd: string) => Markup {
  const decimals = [totalUsd, ...[...lines, ...outside.cases].map(({ usd }) => usd)].reduce(
    (max, usd) => Math.max(max, usd.split('.')[1]?.length ?? 0),
    2,
  );
  return (usd) => {
    const [integerPart, fraction = ''] = formatExactUsd(usd).split('.');
    const padding = html`<span class="pad" aria-hidden="true">${'0'.repeat(Math.max(decimals - fraction.length, 0))}</span>`;
    return html`${integerPart ?? ''}.${fraction.slice(0, 2)}<span class="fine">${fraction.slice(2)}${padding}</span>`;
  };
}

const createUsageTable = (usage: Statement['usage']): Table => ({
  headings: ['Service', 'Model', 'Calls', 'Input', 'Cache read', 'Cache write', 'Output'],
  numericColumnCount: 5,
  rows: usage.map(({ service, provider, model, calls, tokens }) => [
    service,
    `${provider}/${model}`,
    ...[calls, tokens.input, tokens.cacheRead, tokens.cacheWrite, tokens.output].map(formatCount),
  ]),
});

/** Renders a self-contained page with no scripts. */
export function renderStatementHtml(statement: Statement): string {
  const { principal, period, number, issuedAt, chain, costCentre, totalUsd, roundingUsd, dueUsd, outside } = statement;
  const renderMoney = createMoneyRenderer(statement);
  const name = principal === OPERATOR ? 'The operator' : principal;
  const month = new Date(`${period}-01`).toLocaleString('en-US', { month: 'long', year: 'numeric', timeZone: 'UTC' });
  const createSubtotalTable = (heading: string, rows: Subtotals): Table => ({
    headings: [heading, 'Amount'],
    rows: rows.map((row) => [row.name, renderMoney(row.usd)]),
  });
  const totals: Content[][] = [['Total', renderMoney(totalUsd)]];
  if (roundingUsd !== null && dueUsd !== null) {
    totals.push(['Rounding to cents', renderMoney(roundingUsd)], ['Amount due', renderMoney(dueUsd)]);
  }
  const { converted } = statement;
  if (converted) {
    totals.push([`In ${converted.currency}, at ${converted.usdPerUnit} USD each`, converted.due ?? converted.total]);
  }
  const caseTable: Table = {
    headings: ['Case', 'Calls of', 'What', 'State', 'Amount'],
    rows: outside.cases.map((openCase) => [
      openCase.id,
      openCase.period,
      describeOpenCase(openCase, principal),
      openCase.state,
      renderMoney(openCase.usd),
    ]),
  };
  const lineTable: Table = {
    headings: ['Day', 'Service', 'Model', 'For', 'Line', 'Amount'],
    rows: statement.lines.map((line) => [
      html`<time>${line.day}</time>`,
      line.service,
      line.model ?? line.provider,
      formatLineTitle(line),
      html`<code class="fine">${line.id}</code>`,
      renderMoney(line.usd),
    ]),
  };

  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${number ?? `Statement for ${period}`}: ${name}</title><style>${STYLE}</style></head><body>
<header><div><h1>${name}</h1><p>Statement of model costs for ${month} (UTC)</p>
${costCentre !== null && html`<p>Cost centre ${costCentre}</p>`}</div>
<div class="due"><p>${dueUsd === null ? 'So far' : 'Amount due'} <strong>${formatExactUsd(dueUsd ?? totalUsd)}</strong></p>
<p>${issuedAt === null ? 'Draft: it can change until the period closes' : [number && `${number}, `, `issued ${issuedAt.slice(0, 10)}`]}</p></div></header>
<main>${[
    renderSection('Charges', { ...createSubtotalTable('For', statement.byItem), totals }),
    renderSection('Open cases', caseTable, 'No part of the total. Each is billed once it is decided.'),
    renderSection(
      'Unpriced calls',
      createUsageTable(outside.unpriced),
      'No part of the total. They are billed once they have a price.',
    ),
    renderSection('By service', createSubtotalTable('Service', statement.byService)),
    renderSection('By model', createSubtotalTable('Model', statement.byModel)),
    renderSection('By day', createSubtotalTable('Day', statement.byDay)),
    renderSection('Calls and tokens', createUsageTable(statement.usage)),
  ]}<div class="lines">${renderSection('Lines', lineTable)}</div></main>
<footer><p>Amounts are exact US dollars.${chain?.hash ? ` At the close, the ledger ended at transaction ${chain.seq}, with the hash ${chain.hash}.` : null}</p></footer>
</body></html>
`.text;
}
