import { computeSha256 } from '../../common/hash.js';
import { type Money, toCentsUsd, toUsd } from '../../common/money.js';
import { emitEvents } from '../../notifications/event-repository.js';
import { findReportingRate } from '../currencies/exchange-rate-service.js';
import type { IssueStatements } from '../period-close-service.js';
import { calculateAmountsDue } from './amounts-due.js';
import { findPayerTotals, insertStatement, insertStatementList } from './statement-repository.js';
import type { Statement } from './statement-schema.js';
import { addConversion, loadDraftStatement } from './statement-service.js';

/** One entry of `statement_lists.list`. */
export type ListedStatement = [principal: string, number: string, hash: string];

/** Stores every payer's statement in the close's transaction, and returns the hash of their list. */
export const issueStatements: IssueStatements = async ({ trx, now, head }, period) => {
  const payers = await findPayerTotals(trx, period);
  const amountsDue = calculateAmountsDue(payers);
  const reportingRate = await findReportingRate(trx, period);
  // Only the period's own rate is frozen.
  const rate = reportingRate?.ratePeriod === period ? reportingRate : undefined;
  const listedStatements: ListedStatement[] = [];
  for (const [index, { principal, total }] of payers.entries()) {
    const due = amountsDue[index] as Money;
    const number = `SL-${period}-${String(index + 1).padStart(3, '0')}`;
    const statement: Statement = {
      ...(await loadDraftStatement(trx, period, principal)),
      status: 'issued',
      number,
      issuedAt: now.toISOString(),
      chain: head,
      roundingUsd: toUsd(due - total),
      dueUsd: toCentsUsd(due),
    };
    const { costCentre, totalUsd, dueUsd } = statement;
    const document = JSON.stringify(addConversion(statement, rate));
    await insertStatement(trx, { period, principal, number, costCentre, total, due, document });
    await emitEvents(trx, [{ type: 'StatementIssued', data: { principal, period, number, totalUsd, dueUsd } }]);
    listedStatements.push([principal, number, computeSha256(document)]);
  }
  const list = JSON.stringify(listedStatements);
  await insertStatementList(trx, period, list);
  return computeSha256(list);
};
