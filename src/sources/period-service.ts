import { UserError } from '../common/errors.js';
import { getPeriodRange, type Period } from '../common/time.js';
import { formatRange } from '../common/time-format.js';
import type { Db } from '../database/connection.js';
import { findPeriodClose } from '../ledger/period-repository.js';
import { findGaps, type SourceCompleteness } from './completeness.js';
import { getSource, insertWaiver, listPeriodSources, listWaivers, type Waiver } from './source-repository.js';

export async function listSourceCompleteness(db: Db, period: Period): Promise<SourceCompleteness[]> {
  const sources = await listPeriodSources(db, period);
  const waivers = sources.length > 0 ? await listWaivers(db) : [];
  return sources.map(({ id, name, config, coverage }) => ({
    name,
    gaps: findGaps(config, coverage, period),
    waiver: waivers.find((waiver) => waiver.sourceId === id && waiver.period === period),
  }));
}

/** Returns why `period` cannot close, if a source is neither complete for it nor waived. */
export async function findSourceBlocker(db: Db, period: Period): Promise<string | undefined> {
  const blocking = (await listSourceCompleteness(db, period)).filter(({ gaps, waiver }) => gaps[0] && !waiver);
  if (!blocking[0]) return undefined;
  const { from, until } = getPeriodRange(period);
  const { name } = blocking[0];
  const causes = blocking.flatMap(({ name, gaps: [gap] }) =>
    gap ? `${name} is not complete from ${formatRange(gap)}` : [],
  );
  return (
    `${period} cannot close: source ${causes.join(', and source ')}. ` +
    `Run \`spanledger sources sync ${name} --from ${from} --to ${until}\`, ` +
    `or \`spanledger sources waive ${name} --period ${period} --reason TEXT\`.`
  );
}

export async function requireCompleteSources(db: Db, period: Period): Promise<void> {
  const blocker = await findSourceBlocker(db, period);
  if (blocker) throw new UserError('conflict', blocker);
}

export async function waiveSource(db: Db, name: string, waiver: Omit<Waiver, 'sourceId' | 'at'>): Promise<Waiver> {
  const { id: sourceId } = await getSource(db, name);
  if (await findPeriodClose(db, waiver.period)) throw new UserError('conflict', `${waiver.period} is already closed.`);
  const inserted = await insertWaiver(db, { ...waiver, sourceId });
  if (inserted) return inserted;
  throw new UserError('conflict', `Source ${name} is already waived for ${waiver.period}.`);
}
