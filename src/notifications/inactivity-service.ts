import type { Db } from '../database/connection.js';
import { markInactivePrincipals } from '../principals/principal-repository.js';
import { findSettings } from '../settings/settings-repository.js';
import { emitEvents } from './event-repository.js';

/** Emits PrincipalSilent for each principal whose spans have stopped, once per period of inactivity. */
export async function reportInactivePrincipals(db: Db): Promise<void> {
  const { hours } = (await findSettings(db)).settings.silence;
  if (hours === 0) return;
  await db.transaction().execute(async (trx) => {
    const inactivePrincipals = await markInactivePrincipals(trx, hours);
    await emitEvents(
      trx,
      inactivePrincipals.map(({ name, lastSeenAt }) => ({
        type: 'PrincipalSilent',
        data: { principal: name, lastSeenAt: lastSeenAt.toISOString(), hours },
      })),
    );
  });
}
