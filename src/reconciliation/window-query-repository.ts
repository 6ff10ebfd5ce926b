import type { Db } from '../database/connection.js';

export async function findLastPostedAt(db: Db): Promise<Date | undefined> {
  const window = await db
    .selectFrom('windows')
    .select('postedAt')
    .where('postedAt', 'is not', null)
    .orderBy('id', 'desc')
    .limit(1)
    .executeTakeFirst();
  return window?.postedAt ?? undefined;
}

/** Maps each period that was already closed when the window was posted to the period in which it was booked. */
export async function findBookingPeriods(db: Db, windowId: number) {
  const window = await db.selectFrom('windows').select('bookedIn').where('id', '=', windowId).executeTakeFirst();
  return window?.bookedIn ?? {};
}
