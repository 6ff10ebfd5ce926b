import type { Generated } from 'kysely';
import type { Period } from '../common/time.js';
import type { Json } from './tables.js';

export const KEY_ROLES = ['principal', 'send-only', 'collector', 'viewer', 'operator'] as const;
export type KeyRole = (typeof KEY_ROLES)[number];

export const GROUP_ROLES = ['principal', 'viewer', 'operator'] as const;

export interface AuthTables {
  keys: {
    id: Generated<string>;
    hash: string;
    /** The token's last characters, used to tell keys apart. */
    hint: string;
    role: KeyRole;
    principal: string | null;
    label: string | null;
    createdAt: Generated<Date>;
    createdBy: string;
    lastUsedAt: Date | null;
    endsAt: Date | null;
    endedBy: string | null;
  };
  /** A session belongs to a key or to a user. */
  sessions: {
    hash: string;
    keyId: string | null;
    userId: string | null;
    groups: string[] | null;
    groupsExpireAt: Date | null;
    refreshToken: string | null;
    endsAt: Date;
  };
  users: { id: Generated<string>; issuer: string; subject: string; name: string };
  groupRoles: {
    id: Generated<number>;
    groupName: string;
    role: (typeof GROUP_ROLES)[number];
    principal: string | null;
    createdAt: Generated<Date>;
    createdBy: string;
  };
  auditEntries: {
    id: Generated<number>;
    at: Generated<Date>;
    subject: string;
    actor: string;
    role: string | null;
    principal: string | null;
    address: string | null;
    action: string;
    details: Json<Record<string, unknown>>;
  };
  backfills: { period: Period; actor: string; at: Generated<Date> };
  principalChanges: {
    id: Generated<number>;
    principal: string;
    at: Generated<Date>;
    actor: string;
    change: Json<Record<string, unknown>>;
  };
}
