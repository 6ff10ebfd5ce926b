import { addDays, type Day, toPeriod } from '../../common/time.js';
import type { Db } from '../../database/connection.js';
import { emitEvents } from '../../notifications/event-repository.js';
import { findSettings } from '../../settings/settings-repository.js';
import { takeUncheckedDays } from '../../traces/segment-repository.js';
import type { DayRange } from './day-range.js';
import { insertSpikes, sumServiceDays } from './spend-query-repository.js';
import { findSpikes, SPIKE_HISTORY_DAYS, type SpendSpike } from './spikes.js';

/** Evaluates the days of `range` on the current totals, so a spike that a correction removed is not listed. */
export async function listSpikes(db: Db, range: DayRange, principal?: string): Promise<SpendSpike[]> {
  const { spikes: settings } = (await findSettings(db)).settings;
  if (settings.ratio === 0) return [];
  const costs = await sumServiceDays(db, { ...range, from: addDays(range.from, -SPIKE_HISTORY_DAYS) }, principal);
  const days = new Set(costs.map(({ day }) => day).filter((day) => day >= range.from));
  return findSpikes(costs, [...days], settings);
}

/** Emits one event for each new spike on a day that gained calls. Safe to call repeatedly and concurrently. */
export function emitSpikeEvents(db: Db): Promise<void> {
  return db.transaction().execute(async (trx) => {
    for (const days of Map.groupBy(await takeUncheckedDays(trx), toPeriod).values()) {
      const range = { from: days[0], until: addDays(days.at(-1) as Day, 1) };
      const spikes = (await listSpikes(trx, range)).filter(({ day }) => days.includes(day)).reverse();
      const getKey = ({ day, principal, service }: Pick<SpendSpike, 'day' | 'principal' | 'service'>) =>
        JSON.stringify([day, principal, service ?? '']);
      const newKeys = new Set((await insertSpikes(trx, spikes)).map(getKey));
      const newSpikes = spikes.filter((spike) => newKeys.has(getKey(spike)));
      await emitEvents(
        trx,
        newSpikes.map((spike) => ({ type: 'SpendSpike', data: { ...spike } })),
      );
    }
  });
}
