import { computeSha256 } from '../../common/hash.js';
import { parseUsd, toUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import type { InvariantCheck } from '../../ledger/verification-service.js';
import type { ListedStatement } from './issue-service.js';
import {
  findBilledTotals,
  findIssuedStatement,
  findIssuedSummaries,
  findStatementLists,
} from './statement-repository.js';
import type { Statement } from './statement-schema.js';

async function* findPeriodViolations(db: Db, period: Period, list: ListedStatement[]): AsyncIterable<string> {
  const listedPrincipals = new Set(list.map(([principal]) => principal));
  for (const { principal } of await findIssuedSummaries(db, period)) {
    if (!listedPrincipals.has(principal))
      yield `A statement of ${principal} has been added to ${period} since it closed.`;
  }
  const billedTotals = await findBilledTotals(db, period);
  for (const [principal, number, hash] of list) {
    const name = `Statement ${number} (${principal})`;
    const row = await findIssuedStatement(db, period, principal);
    if (!row) {
      yield `${name} has been deleted.`;
      continue;
    }
    const issued = computeSha256(row.document) === hash ? (JSON.parse(row.document) as Statement) : undefined;
    const isUnchanged =
      issued?.number === row.number &&
      issued.costCentre === row.costCentre &&
      parseUsd(issued.totalUsd) === row.total &&
      parseUsd(issued.dueUsd ?? '0') === row.due;
    const total = billedTotals.get(principal) ?? 0n;
    if (!isUnchanged) yield `${name} has been changed since it was issued.`;
    else if (total !== row.total) yield `${name} is for $${toUsd(row.total)}, and the ledger bills $${toUsd(total)}.`;
  }
}

async function* findStatementViolations(db: Db): AsyncIterable<string> {
  for (const { period, hash, list } of await findStatementLists(db)) {
    if (hash === null) yield `Statements have been added to ${period}, which was never closed.`;
    else if (list === null || computeSha256(list) !== hash)
      yield `The list of the statements of ${period} has been changed.`;
    else yield* findPeriodViolations(db, period, JSON.parse(list));
  }
}

export const STATEMENT_CHECK: InvariantCheck = {
  name: 'Every issued statement is unchanged, and equals the ledger',
  findViolations: findStatementViolations,
};
