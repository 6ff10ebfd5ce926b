import { type Money, parseUsd, roundToCents, sumMoney, toCentsUsd, toUsd } from '../../common/money.js';
import { addDays, getPeriodRange, type Period } from '../../common/time.js';
import { convertAmounts, type ExchangeRate } from '../currencies/conversion.js';
import { calculateAmountsDue } from '../statements/amounts-due.js';
import { indexStatements } from '../statements/statement-builder.js';
import type { StatementSummary } from '../statements/statement-schema.js';
import { type CsvRow, createCsvTable, toNumericCell } from './csv-table.js';

// biome-ignore format: one name per line would hide the row layout
export const JOURNAL_TABLE = createCsvTable([
  'date', 'journal', 'status', 'account', 'party', 'cost_centre', 'statement', 'corrects', 'description',
  'currency', 'debit', 'credit', 'exact_usd', 'department', 'usd_per_unit',
]);
type JournalRow = CsvRow<typeof JOURNAL_TABLE>;

const ACCOUNT_DESCRIPTIONS = {
  billed: 'Model costs charged to',
  held: 'Held in open cases for',
  quarantined: 'Quarantined for',
  prepaid: 'Prepaid for',
  provider: 'Owed to',
};

export const JOURNAL_ACCOUNT_ORDER = Object.keys(ACCOUNT_DESCRIPTIONS);

export interface JournalBalance {
  account: keyof typeof ACCOUNT_DESCRIPTIONS;
  party: string;
  usagePeriod: Period;
  department: string | null;
  amount: Money;
}

export interface JournalInput {
  period: Period;
  /** Set for a principal's own journal. */
  principal: string | undefined;
  /** All of the period's statements, because the operator's amount due depends on the others. */
  statements: readonly StatementSummary[];
  balances: readonly JournalBalance[];
  /** Converts the debits and credits. */
  rate?: ExchangeRate | undefined;
  /** One line per department in place of one per principal. */
  byDepartment?: boolean;
}

type JournalLine = JournalBalance & { rounded: Money };

const createAmountColumns = (rounded: Money, exact: Money): JournalRow => ({
  debit: toNumericCell(rounded >= 0n ? toCentsUsd(rounded) : null),
  credit: toNumericCell(rounded < 0n ? toCentsUsd(-rounded) : null),
  exact_usd: toNumericCell(toUsd(exact)),
});

/** Rounds each balance to cents. An account's last line takes the remainder, so a `billed` account sums to its amount due. */
function roundBalances({ statements, balances, rate }: JournalInput): JournalLine[] {
  const amountsDue = calculateAmountsDue(
    statements.map(({ principal, totalUsd }) => ({ principal, total: parseUsd(totalUsd) })),
  );
  const dueByPrincipal = new Map(statements.map(({ principal }, index) => [principal, amountsDue[index]]));
  return [...Map.groupBy(balances, (row) => row.account + row.party).values()]
    .flatMap((accountRows) => {
      const [{ account, party }] = accountRows;
      const total = roundToCents(sumMoney(accountRows.map((row) => row.amount)));
      const due = account === 'billed' ? (dueByPrincipal.get(party) ?? total) : total;
      const remainder = due - sumMoney(accountRows.slice(0, -1).map((row) => roundToCents(row.amount)));
      const amounts = accountRows.map((row) => (row === accountRows.at(-1) ? remainder : roundToCents(row.amount)));
      const rounded = rate ? convertAmounts(amounts, rate) : amounts;
      return accountRows.map((row, index) => ({ ...row, rounded: rounded[index] as Money }));
    })
    .filter(({ amount, rounded }) => amount !== 0n || rounded !== 0n);
}

/** Sums the lines of each department's members. A principal in no department keeps its own lines. */
function rollUpDepartments(lines: readonly JournalLine[]): JournalLine[] {
  const departmentLines = lines.map((line) => (line.department === null ? line : { ...line, party: '' }));
  const getKey = (line: JournalLine) => JSON.stringify([line.account, line.party, line.department, line.usagePeriod]);
  return [...Map.groupBy(departmentLines, getKey).values()].map((group) => ({
    ...group[0],
    amount: sumMoney(group.map((line) => line.amount)),
    rounded: sumMoney(group.map((line) => line.rounded)),
  }));
}

/** Creates one balanced entry in cents, which debits each principal its statement's amount due. */
export function createJournalRows(input: JournalInput): JournalRow[] {
  const { period, principal, statements } = input;
  const statementsByPrincipal = indexStatements(statements);
  const entryColumns = {
    date: addDays(getPeriodRange(period).until, -1),
    journal: `SL-${period}`,
    status: statements[0]?.status,
    currency: input.rate?.currency ?? 'USD',
    usd_per_unit: toNumericCell(input.rate?.usdPerUnit),
  };
  const lines = input.byDepartment ? rollUpDepartments(roundBalances(input)) : roundBalances(input);
  const rows = lines.map(({ account, party, usagePeriod, department, amount, rounded }): JournalRow => {
    const statement = account === 'provider' || account === 'prepaid' ? undefined : statementsByPrincipal.get(party);
    return {
      ...entryColumns,
      account,
      party,
      department,
      cost_centre: statement?.costCentre,
      statement: account === 'billed' ? statement?.number : null,
      corrects: usagePeriod === period ? null : usagePeriod,
      description: `${ACCOUNT_DESCRIPTIONS[account]} ${party || department}, ${usagePeriod}`,
      ...createAmountColumns(rounded, amount),
    };
  });

  const roundedTotal = sumMoney(lines.map((line) => line.rounded));
  const exactTotal = sumMoney(lines.map((line) => line.amount));
  if (roundedTotal === 0n && exactTotal === 0n) return rows;
  const balancingAccount =
    principal === undefined
      ? { account: 'rounding', description: 'Rounding to cents' }
      : { account: 'clearing', description: 'Owed to the operator of the ledger' };
  return [...rows, { ...entryColumns, ...balancingAccount, ...createAmountColumns(-roundedTotal, -exactTotal) }];
}
