import { UserError } from '../../common/errors.js';
import { toCentsUsd, toUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import type { Period } from '../../common/time.js';
import { type Db, withSnapshot } from '../../database/connection.js';
import { findPeriodClose } from '../../ledger/period-repository.js';
import type { ChargeTotal } from '../../ledger/totals.js';
import { listPrincipalNames } from '../../principals/organisation-repository.js';
import { convertStatement, type ExchangeRate } from '../currencies/conversion.js';
import { findReportingRate } from '../currencies/exchange-rate-service.js';
import { findUnbookedCharges } from '../settlement/settlement-service.js';
import { type BilledRow, buildDraftStatement } from './statement-builder.js';
import {
  findBilledRows,
  findIssuedStatement,
  findIssuedSummaries,
  findPayerDetails,
  findPayerTotals,
  findStatementCases,
  findStatementUsage,
  insertStatementAcceptance,
} from './statement-repository.js';
import type { Statement, StatementSummary } from './statement-schema.js';

/** Returns the rows of a statement. On a draft they include the `unbooked` charges. */
export async function loadBilledRows(
  db: Db,
  period: Period,
  principal: string,
  unbooked: readonly ChargeTotal[],
): Promise<BilledRow[]> {
  const unbookedRows = unbooked.filter(({ account, party }) => account === 'billed' && party === principal);
  return [...(await findBilledRows(db, period, [principal])), ...unbookedRows];
}

export const addConversion = (statement: Statement, rate: ExchangeRate | undefined): Statement =>
  rate ? { ...statement, converted: convertStatement(statement, rate) } : statement;

export async function loadDraftStatement(
  db: Db,
  period: Period,
  principal: string,
  unbooked: readonly ChargeTotal[] = [],
): Promise<Statement> {
  const names = await listPrincipalNames(db, principal);
  const resolveName = (name: string) => (names.includes(name) ? principal : name);
  const cases = await findStatementCases(db, period, names);
  return buildDraftStatement({
    principal,
    period,
    billed: await loadBilledRows(db, period, principal, unbooked),
    usage: await findStatementUsage(db, period, names),
    cases: cases.map((row) => ({ ...row, emitter: resolveName(row.emitter), respondent: resolveName(row.respondent) })),
    costCentre: (await findPayerDetails(db, principal))?.costCentre ?? null,
  });
}

/** Throws unless `principal` is a known principal or the operator. */
export async function requirePayer(db: Db, principal: string): Promise<void> {
  if (principal === OPERATOR || (await findPayerDetails(db, principal))) return;
  throw new UserError('not_found', `There is no principal named ${principal}.`);
}

/** Returns the stored statement if it has been issued, or else a draft from the current totals. */
export function findStatement(db: Db, period: Period, principal: string, currency?: string): Promise<Statement> {
  return withSnapshot(db, async (snapshot) => {
    const issued = await findIssuedStatement(snapshot, period, principal);
    const rate = issued && currency === undefined ? undefined : await findReportingRate(snapshot, period, currency);
    if (issued) return addConversion(JSON.parse(issued.document), rate);
    await requirePayer(snapshot, principal);
    const close = await findPeriodClose(snapshot, period);
    if (!close) {
      return addConversion(
        await loadDraftStatement(snapshot, period, principal, await findUnbookedCharges(snapshot, period)),
        rate,
      );
    }
    // The principal had no activity at the close, so its calls of that period are corrections in a later one.
    const empty = buildDraftStatement({ principal, period, costCentre: null, billed: [], usage: [], cases: [] });
    return { ...empty, status: 'issued', issuedAt: close.closedAt.toISOString(), roundingUsd: '0', dueUsd: '0.00' };
  });
}

async function listDraftSummaries(db: Db, period: Period): Promise<StatementSummary[]> {
  const payers = await findPayerTotals(db, period, await findUnbookedCharges(db, period));
  return payers.map(({ principal, costCentre, total }) => ({
    principal,
    period,
    status: 'draft',
    number: null,
    costCentre,
    totalUsd: toUsd(total),
    dueUsd: null,
    acceptedAt: null,
    acceptedBy: null,
  }));
}

async function listIssuedSummaries(db: Db, period: Period): Promise<StatementSummary[]> {
  return (await findIssuedSummaries(db, period)).map(({ principal, number, costCentre, total, due, at, actor }) => ({
    principal,
    period,
    status: 'issued',
    number,
    costCentre,
    totalUsd: toUsd(total),
    dueUsd: toCentsUsd(due),
    acceptedAt: at?.toISOString() ?? null,
    acceptedBy: actor,
  }));
}

/** Lists the period's statements without their lines: all of them, or only that of `principal`. */
export function listStatements(db: Db, period: Period, principal?: string): Promise<StatementSummary[]> {
  return withSnapshot(db, async (snapshot) => {
    const listSummaries = (await findPeriodClose(snapshot, period)) ? listIssuedSummaries : listDraftSummaries;
    const summaries = await listSummaries(snapshot, period);
    return summaries.filter((summary) => principal === undefined || summary.principal === principal);
  });
}

/** Records that `principal` accepts its issued statement. A repeated acceptance has no effect. */
export async function acceptStatement(db: Db, period: Period, principal: string, actor: string) {
  await requirePayer(db, principal);
  const [statement] = await listStatements(db, period, principal);
  if (!statement) throw new UserError('not_found', `${principal} was issued no statement for ${period}.`);
  if (statement.number === null) {
    throw new UserError('conflict', `The statement for ${period} is a draft. It can be accepted once it is issued.`);
  }
  await insertStatementAcceptance(db, statement.number, actor);
  return (await listStatements(db, period, principal))[0] as StatementSummary;
}
