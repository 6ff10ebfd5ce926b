import { getTokenTotals, type Usage } from '../../calls/usage.js';
import { describeItem, isCallItem } from '../../common/charge-items.js';
import { compareText } from '../../common/compare.js';
import { computeRowId } from '../../common/hash.js';
import { type Money, parseUsd, sumMoney, toUsd } from '../../common/money.js';
import { type Period, toPeriod } from '../../common/time.js';
import type { CostShare } from '../../ledger/shares.js';
import { compareAmountsDescending } from '../../reporting/report.js';
import type { CostLine } from '../../traces/records.js';
import { formatLineTitle, STATEMENT_ITEMS } from './items.js';
import type { Statement, StatementLine, StatementSummary, Subtotals } from './statement-schema.js';

export type BilledRow = Omit<CostLine, 'rateId'> & Omit<CostShare, 'account'>;
export type ModelUsage = Usage & { service: string; provider: string; model: string; priced: boolean; calls: number };

export type UnsettledCase = Omit<Statement['outside']['cases'][number], 'usd'> & { held: Money; claim: Money };

export interface StatementInput {
  principal: string;
  period: Period;
  costCentre: string | null;
  billed: readonly BilledRow[];
  usage: readonly ModelUsage[];
  /** Unsettled cases to which the principal is a party. */
  cases: readonly UnsettledCase[];
}

/** A principal that pays for another's call sees the model, which determines the price, but not the service. */
export const getVisibleService = (row: Pick<BilledRow, 'principal' | 'party' | 'service'>): string =>
  row.principal === row.party ? row.service : '';

const getLineKey = (row: BilledRow): string =>
  [
    row.day,
    getVisibleService(row),
    row.provider,
    row.model,
    STATEMENT_ITEMS.indexOf(row.item as StatementLine['item']),
    row.counterparty,
    row.caseId,
  ].join('\0');

export const getStatementLineId = (row: BilledRow): string => computeRowId(getLineKey(row)).slice(0, 12);

/** Converts a row to the line that its payer may see. */
export const toStatementLine = (row: BilledRow, period: Period, amount: Money = row.amount): StatementLine => ({
  id: getStatementLineId(row),
  day: row.day,
  service: getVisibleService(row) || null,
  provider: row.provider,
  model: row.model || null,
  item: row.item as StatementLine['item'],
  counterparty: row.counterparty || null,
  caseId: row.caseId || null,
  corrects: toPeriod(row.day) === period ? null : toPeriod(row.day),
  description: describeItem(row),
  usd: toUsd(amount),
});

const buildLines = ({ billed, period }: StatementInput): StatementLine[] =>
  [...Map.groupBy(billed, getLineKey)]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, rows]) => toStatementLine(rows[0], period, sumMoney(rows.map((row) => row.amount))))
    .filter((line) => line.usd !== '0');

const calculateTotal = (lines: readonly { usd: string }[]): Money => sumMoney(lines.map((line) => parseUsd(line.usd)));

const calculateSubtotals = (lines: readonly StatementLine[], getName: (line: StatementLine) => string): Subtotals =>
  [...Map.groupBy(lines, getName)].map(([name, group]) => ({ name, usd: toUsd(calculateTotal(group)) }));

const sortByAmountDescending = (rows: Subtotals): Subtotals =>
  rows.sort((a, b) => compareAmountsDescending(parseUsd(a.usd), parseUsd(b.usd)) || compareText(a.name, b.name));

const compareByItem = (a: StatementLine, b: StatementLine): number =>
  compareText(a.corrects ?? '', b.corrects ?? '') ||
  STATEMENT_ITEMS.indexOf(a.item) - STATEMENT_ITEMS.indexOf(b.item) ||
  compareText(a.description, b.description);

const getServiceLabel = ({ service, item }: StatementLine): string =>
  service ??
  (item === 'gap' ? "(gap to providers' bills)" : isCallItem(item) ? "(other principals' calls)" : '(no service)');

const getModelLabel = ({ provider, model, item }: StatementLine): string =>
  model ? `${provider}/${model}` : `${provider} (${item})`;

function summarizeUsage({ usage }: StatementInput, priced: boolean): Statement['usage'] {
  const getSortKey = (modelUsage: ModelUsage) => [modelUsage.service, modelUsage.provider, modelUsage.model].join('\0');
  return usage
    .filter((modelUsage) => modelUsage.priced === priced && modelUsage.calls > 0)
    .sort((a, b) => compareText(getSortKey(a), getSortKey(b)))
    .map((modelUsage) => {
      const { service, provider, model, calls } = modelUsage;
      return { service, provider, model, calls, tokens: getTokenTotals(modelUsage) };
    });
}

function summarizeUnbilled(input: StatementInput): Statement['outside'] {
  const cases = input.cases.map(({ id, kind, state, period, emitter, respondent, held, claim }) => ({
    id,
    kind,
    state,
    period,
    emitter,
    respondent,
    usd: toUsd(emitter === input.principal ? held : claim),
  }));
  const ownCases = cases.filter(({ emitter }) => emitter === input.principal);
  const unpriced = summarizeUsage(input, false);
  return {
    heldUsd: toUsd(calculateTotal(ownCases.filter(({ kind }) => kind !== 'quarantine'))),
    quarantinedUsd: toUsd(calculateTotal(ownCases.filter(({ kind }) => kind === 'quarantine'))),
    claimedUsd: toUsd(calculateTotal(cases) - calculateTotal(ownCases)),
    cases,
    unpricedCalls: unpriced.reduce((total, modelUsage) => total + modelUsage.calls, 0),
    unpriced,
  };
}

export function buildDraftStatement(input: StatementInput): Statement {
  const lines = buildLines(input);
  return {
    principal: input.principal,
    period: input.period,
    status: 'draft',
    number: null,
    issuedAt: null,
    chain: null,
    costCentre: input.costCentre,
    totalUsd: toUsd(calculateTotal(lines)),
    roundingUsd: null,
    dueUsd: null,
    byItem: calculateSubtotals(lines.toSorted(compareByItem), formatLineTitle),
    byService: sortByAmountDescending(calculateSubtotals(lines, getServiceLabel)),
    byModel: sortByAmountDescending(calculateSubtotals(lines, getModelLabel)),
    byDay: calculateSubtotals(lines, (line) => line.day),
    lines,
    usage: summarizeUsage(input, true),
    outside: summarizeUnbilled(input),
  };
}

export type StatementsByPrincipal = ReadonlyMap<string, StatementSummary>;

export const indexStatements = (statements: readonly StatementSummary[]): StatementsByPrincipal =>
  new Map(statements.map((statement) => [statement.principal, statement]));
