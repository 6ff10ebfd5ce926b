import { UserError } from '../common/errors.js';
import type { Db } from '../database/connection.js';
import { listRolesOfGroups } from './group-repository.js';
import type { OidcClient, ProviderIdentity } from './oidc-client.js';
import { type Grant, toGrant } from './scope.js';
import { decryptText, encryptText, generateSecret } from './secrets.js';
import {
  createSession,
  deleteSession,
  findUserSession,
  lockUserSession,
  updateSession,
  upsertUser,
} from './session-repository.js';

/** A person who signed in through the provider, with the roles that their groups have now. */
export interface UserIdentity {
  actor: string;
  subject: string;
  grants: Grant[];
}

async function loadUserIdentity(
  db: Db,
  user: { id: string; name: string; issuer: string; subject: string; groups: string[] },
): Promise<UserIdentity> {
  const roles = await listRolesOfGroups(db, user.groups);
  return {
    // A name can change or be reused, so the user id is appended.
    actor: `${user.name} (user ${user.id})`,
    subject: `${user.issuer}#${user.subject}`,
    grants: roles.flatMap(({ role, principal }) => toGrant(role, principal) ?? []),
  };
}

const toSessionValues = (client: OidcClient, { groups, refreshToken }: ProviderIdentity, secret: string) => ({
  groups,
  groupsExpireAt: new Date(Date.now() + client.settings.recheckSeconds * 1000),
  refreshToken: refreshToken && encryptText(refreshToken, secret),
});

/** Returns undefined, and stores nothing, if none of the person's groups has a role. */
export async function createUserSession(db: Db, client: OidcClient, identity: ProviderIdentity) {
  const { issuer, subject, name, groups } = identity;
  if ((await listRolesOfGroups(db, groups)).length === 0) return undefined;
  const user = await upsertUser(db, { issuer, subject, name });
  const secret = generateSecret();
  await createSession(db, { userId: user.id, ...toSessionValues(client, identity, secret) }, secret);
  return { secret, user: await loadUserIdentity(db, { ...user, groups }) };
}

/** The row lock serializes concurrent requests, because a provider may accept each refresh token only once. */
function refreshGroups(db: Db, client: OidcClient, secret: string) {
  return db.transaction().execute(async (trx) => {
    const session = await lockUserSession(trx, secret);
    if (!session?.areGroupsExpired) return session;
    const identity =
      session.refreshToken &&
      (await client.refreshIdentity(decryptText(session.refreshToken, secret), session.subject).catch((cause) => {
        throw new UserError('unavailable', 'The identity provider cannot be reached to confirm your groups.', {
          cause,
        });
      }));
    if (!identity) {
      await deleteSession(trx, secret);
      return undefined;
    }
    await updateSession(trx, secret, toSessionValues(client, identity, secret));
    return { ...session, groups: identity.groups };
  });
}

/** Returns the function that resolves a session secret. Groups older than `recheckSeconds` are refreshed first. */
export function createUserAuthenticator(db: Db, client: OidcClient) {
  // A page sends several requests at once. They share one refresh, and so one database connection.
  const pendingRefreshes = new Map<string, ReturnType<typeof refreshGroups>>();
  return async (secret: string): Promise<UserIdentity | undefined> => {
    let session = await findUserSession(db, secret);
    if (session?.areGroupsExpired) {
      session = await pendingRefreshes.getOrInsertComputed(secret, () =>
        refreshGroups(db, client, secret).finally(() => pendingRefreshes.delete(secret)),
      );
    }
    return session && loadUserIdentity(db, session);
  };
}
