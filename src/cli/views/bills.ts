import type { OperationOutput } from '../../api/operations/index.js';
import { formatCount, formatPlural } from '../../common/format.js';
import { createUsdFormatter, formatExactUsd, formatUsd } from '../../common/money.js';
import { UNIT_NAMES } from '../../common/price-units.js';
import type { Unit } from '../../pricing/types.js';
import { formatHeading, renderTable, wrapText } from '../layout.js';
import { joinBlocks, type Lines } from '../output.js';
import { bold, dim, formatCommand, yellow } from '../text.js';

type Comparison = OperationOutput<'compareBills'>;
type GapRow = Comparison['byDay'][number] & { settledUsd?: string };

export const GAP_BREAKDOWNS = ['model', 'day', 'token-type'] as const;

export const renderBills = (bills: OperationOutput<'listBills'>['items']): Lines =>
  bills.length === 0
    ? 'No bills have been imported.'
    : renderTable(bills, [
        { title: 'Bill', cell: (bill) => String(bill.id) },
        { title: 'Provider', cell: (bill) => bill.provider },
        { title: 'Kind', cell: (bill) => [bill.kind, bill.part].filter(Boolean).join(', ') },
        { title: 'Account', cell: (bill) => bill.account ?? '' },
        { title: 'Days', cell: (bill) => `${bill.firstDay} to ${bill.lastDay}` },
        { title: 'Lines', cell: (bill) => formatCount(bill.lines), alignRight: true },
        { title: 'Warning', cell: (bill) => (bill.warnings.length > 0 ? 'check its provider and account' : '') },
        { title: 'Amount', cell: (bill) => (bill.usd === null ? '' : formatExactUsd(bill.usd)), alignRight: true },
      ]);

export const renderBillImport = ({ bills, replaced, notes }: OperationOutput<'importBills'>): Lines =>
  joinBlocks(
    renderBills(bills),
    replaced.map(
      ({ id, days, usd }) =>
        `Replaced ${formatPlural(days, 'day')} of bill ${id}${usd ? `, for ${formatExactUsd(usd)}` : ''}.`,
    ),
    notes.map((note) => wrapText(note)),
    bills[0] && `Next: ${formatCommand(`bills compare --period ${bills[0].lastDay.slice(0, 7)}`)}`,
  );

const renderMissingBills = (providers: Comparison['withoutBill']): Lines =>
  providers.map(({ provider, ledgerUsd }) =>
    wrapText(yellow(`No cost report from ${provider} has been imported, so its ${formatUsd(ledgerUsd)} is excluded.`)),
  );

export function renderBillComparison(comparison: Comparison, by: readonly (typeof GAP_BREAKDOWNS)[number][]): Lines {
  const { period, providers, causes, gapUsd } = comparison;
  if (providers.length === 0) {
    const advice = `There is no cost report for ${period}. Run: ${formatCommand('bills import FILE')}`;
    return joinBlocks(advice, renderMissingBills(comparison.withoutBill));
  }
  const formatAmount = createUsdFormatter(comparison.providerUsd);
  function renderGaps(title: string, rows: GapRow[]): Lines {
    const createAmountColumn = (name: string, field: Exclude<keyof GapRow, 'name'>, showZero = false) => ({
      title: name,
      cell: (row: GapRow) => ((row[field] ?? '0') === '0' && !showZero ? '' : formatAmount(row[field] ?? '0')),
      alignRight: true,
    });
    return renderTable(rows, [
      { title, cell: (row) => row.name ?? '(not split)' },
      createAmountColumn('Billed', 'providerUsd', true),
      createAmountColumn('Ledger', 'ledgerUsd', true),
      createAmountColumn('Gap', 'gapUsd', true),
      createAmountColumn('Rate', 'rateUsd'),
      createAmountColumn('Quantity', 'quantityUsd'),
      createAmountColumn('Untraced', 'untracedUsd'),
      createAmountColumn('Unsplit', 'unsplitUsd'),
      createAmountColumn('Settled', 'settledUsd'),
    ]);
  }
  const tokenTypeRows = comparison.byTokenType.map((row) => ({
    ...row,
    name: row.name && UNIT_NAMES[row.name as Unit],
  }));
  const breakdowns = {
    model: () => renderGaps('Model', comparison.byModel),
    day: () => renderGaps('Day', comparison.byDay),
    'token-type': () => renderGaps('Token type', tokenTypeRows),
  };
  return joinBlocks(
    formatHeading(`${period}: the bills minus the ledger equal ${formatExactUsd(gapUsd)}`),
    renderGaps(
      'Provider',
      providers.map((row) => ({ ...row, name: row.provider })),
    ),
    renderMissingBills(comparison.withoutBill),
    ...causes.map((cause) => [
      bold(`${formatAmount(cause.usd)} ${cause.part}`),
      wrapText(cause.problem, 2),
      wrapText(cause.fix, 2).map(dim),
    ]),
    ...by.map((name) => breakdowns[name]()),
    gapUsd !== '0' && `To book the gap: ${formatCommand(`bills settle --period ${period}`)}`,
  );
}

export function renderGapSettlement(settlement: OperationOutput<'settleBills'>): Lines {
  const { period, bookedIn, providerRules, transaction, bookedUsd, prepaidUsd, shares } = settlement;
  const rule = [...new Set(Object.values(providerRules))].join('", "') || settlement.rule;
  const periodText = bookedIn === period ? `in ${period}` : `in ${bookedIn}, as a correction to ${period}`;
  return joinBlocks(
    shares.length === 0
      ? `There is nothing to book: the ledger equals the bills of ${period}.`
      : wrapText(
          `${transaction ? 'Booked' : 'Would book'} ${formatExactUsd(bookedUsd)} ${periodText}, by the rule "${rule}".`,
        ),
    renderTable(shares, [
      { title: 'Provider', cell: (share) => share.provider },
      { title: 'Principal', cell: (share) => share.principal },
      { title: 'Amount', cell: (share) => formatExactUsd(share.usd), alignRight: true },
    ]),
    prepaidUsd !== '0' &&
      `The prepaid accounts ${transaction ? 'changed' : 'would change'} by ${formatExactUsd(prepaidUsd)}.`,
    renderMissingBills(settlement.withoutBill),
  );
}
