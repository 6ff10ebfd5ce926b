import { formatCount, formatPlural } from '../common/format.js';
import { formatUsd } from '../common/money.js';
import type { Report } from '../reporting/types.js';
import { renderTable, wrapText } from './layout.js';
import { joinBlocks, type Lines, printDiagnostic, printResult, sanitizeStrings } from './output.js';
import { type LedgerSession, openSession } from './session.js';

interface RuleChange {
  tracesToRework: number;
  warnings?: string[];
}

const COMPARED_FIGURES: [name: string, of: (report: Report) => string, format: (figure: string) => string][] = [
  ['Total', ({ usd }) => usd.total, formatUsd],
  ['Billed', ({ usd }) => usd.billed, formatUsd],
  ['Held', ({ usd }) => usd.held, formatUsd],
  ['Quarantined', ({ usd }) => usd.quarantined, formatUsd],
  ['Unpriced calls', ({ unpricedCalls }) => String(unpricedCalls), (calls) => formatCount(Number(calls))],
];

function renderReportDiff(before: Report, after: Report): Lines {
  const getBilledByPrincipal = (report: Report) =>
    new Map(report.principals.map((row) => [row.principal, row.billedUsd]));
  const [billedBefore, billedAfter] = [getBilledByPrincipal(before), getBilledByPrincipal(after)];
  const totals = COMPARED_FIGURES.map(([name, getValue, format]) => ({
    name,
    from: getValue(before),
    to: getValue(after),
    format,
  }));
  const principals = [...new Set([...billedBefore.keys(), ...billedAfter.keys()])].map((name) => ({
    name: `Billed to ${name}`,
    from: billedBefore.get(name) ?? '0',
    to: billedAfter.get(name) ?? '0',
    format: formatUsd,
  }));
  const changed = [...totals, ...principals].filter(({ from, to }) => from !== to);
  if (changed.length === 0) return 'No amount changed.';
  return renderTable(changed, [
    { title: '', cell: (row) => row.name },
    { title: 'Before', cell: (row) => row.format(row.from), alignRight: true },
    { title: 'After', cell: (row) => row.format(row.to), alignRight: true },
  ]);
}

/**
 * Applies a rule change. On a local ledger, it also reprocesses the affected traces and prints the amounts before and
 * after.
 */
export async function applyRuleChange<Change extends RuleChange>(
  change: (call: LedgerSession['call']) => Promise<Change>,
  describe: (change: Change) => string,
): Promise<void> {
  const { call, ledger } = await openSession();
  const changeResult = await change(call);
  for (const warning of changeResult.warnings ?? []) printDiagnostic(`warning: ${warning}`);
  const traceCountText = formatPlural(changeResult.tracesToRework, 'trace');
  if (!ledger || changeResult.tracesToRework === 0) {
    const reprocessingNote =
      changeResult.tracesToRework > 0 ? ` The next reconcile run reprocesses ${traceCountText}.` : '';
    return printResult({ ...changeResult, reconciled: false }, (result) =>
      wrapText(describe(result) + reprocessingNote),
    );
  }
  const before = await call('getReport', {});
  await (await import('./reconcile.js')).reconcilePending(ledger);
  const after = await call('getReport', {});
  await printResult({ ...changeResult, reconciled: true }, (result) =>
    joinBlocks(
      wrapText(`${describe(result)} Reprocessed ${traceCountText}.`),
      renderReportDiff(sanitizeStrings(before), sanitizeStrings(after)),
    ),
  );
}
