import { UserError } from '../common/errors.js';
import type { Day } from '../common/time.js';
import type { Trx } from '../database/connection.js';
import {
  copyPrincipalAssignments,
  findFirstOpenDay,
  hasPrincipal,
  markMerged,
  upsertMembership,
} from './organisation-repository.js';
import { requirePrincipalName } from './principal-name.js';
import {
  ensurePrincipal,
  getPrincipalRow,
  insertPrincipalChange,
  type PrincipalRow,
  updatePrincipalRow,
} from './principal-repository.js';

// Each function requires the ledger lock, so that a close sees either all of a change or none of it.

export async function getUnmergedPrincipal(trx: Trx, name: string): Promise<PrincipalRow> {
  const row = await getPrincipalRow(trx, name);
  if (row.mergedInto !== null)
    throw new UserError('conflict', `${name} is merged into ${row.mergedInto}. Use that name.`);
  return row;
}

const pickBillingTerms = ({ acceptsQuarantine, acceptsClaimsUpTo, paysProvider }: PrincipalRow) => ({
  acceptsQuarantine,
  acceptsClaimsUpTo,
  paysProvider,
});

/** Bills `source` to `target` in every period that is not closed. Its spans and ledger entries keep their name. */
export async function mergePrincipal(trx: Trx, source: string, target: string, actor: string): Promise<void> {
  if (source === target) throw new UserError('invalid', `Cannot merge ${source} into itself.`);
  const [sourceRow, targetRow] = [await getUnmergedPrincipal(trx, source), await getUnmergedPrincipal(trx, target)];
  if (sourceRow.paysProvider !== targetRow.paysProvider) {
    throw new UserError('conflict', `paysProvider differs between ${source} and ${target}. Make it equal first.`);
  }
  await markMerged(trx, source, target, await findFirstOpenDay(trx));
  await updatePrincipalRow(trx, target, pickBillingTerms(targetRow));
  await insertPrincipalChange(trx, source, actor, { mergedInto: target });
  await insertPrincipalChange(trx, target, actor, { merged: source });
}

/** A rename is a merge into a new principal with the same settings. */
export async function renamePrincipal(trx: Trx, source: string, target: string, actor: string): Promise<void> {
  const sourceRow = await getUnmergedPrincipal(trx, source);
  if (await hasPrincipal(trx, requirePrincipalName(target))) {
    throw new UserError('conflict', `${target} already exists. To combine the two, merge ${source} into it.`);
  }
  await ensurePrincipal(trx, target);
  await updatePrincipalRow(trx, target, { ...pickBillingTerms(sourceRow), costCentre: sourceRow.costCentre });
  await copyPrincipalAssignments(trx, source, target);
  await mergePrincipal(trx, source, target, actor);
}

export async function assignDepartment(
  trx: Trx,
  membership: { principal: string; fromDay: Day; department: string | null },
  actor: string,
): Promise<void> {
  const { principal, fromDay, department } = membership;
  await getUnmergedPrincipal(trx, principal);
  const firstOpenDay = await findFirstOpenDay(trx);
  if (fromDay < firstOpenDay) {
    throw new UserError(
      'conflict',
      `from (${fromDay}) must be on or after ${firstOpenDay}, because a closed period's journal never changes.`,
    );
  }
  await upsertMembership(trx, membership);
  await insertPrincipalChange(trx, principal, actor, { department, from: fromDay });
}
