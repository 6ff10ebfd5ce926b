import { sql } from 'kysely';
import type { Db } from '../database/connection.js';
import { fillStoredSettings } from './setting-definition.js';
import { type IngestSettings, SETTINGS_SCHEMA, type Settings } from './settings-schema.js';

export interface SettingsVersion {
  version: number;
  settings: Settings;
  actor: string;
  createdAt: Date;
}

/** Returns the given settings version, or the latest one. */
export async function findSettings(db: Db, version?: number): Promise<SettingsVersion> {
  const { value, ...metadata } = await db
    .selectFrom('settings')
    .select(['version', 'value', 'actor', 'createdAt'])
    .$if(version !== undefined, (query) => query.where('version', '=', version ?? 0))
    .orderBy('version', 'desc')
    .limit(1)
    .executeTakeFirstOrThrow();
  return { ...metadata, settings: fillStoredSettings(SETTINGS_SCHEMA, value) as Settings };
}

/** Returns the latest settings for ingest. `mappingVersion` is the last version that named principals differently. */
export async function findIngestSettings(db: Db): Promise<IngestSettings> {
  const { version, settings } = await findSettings(db);
  const { principals, dimensions } = settings;
  const { rows } = await sql<{ version: number | null }>`
    select max(version) as version from settings
    where version < ${version}
      and (value #>> '{principals,attribute}' is distinct from ${principals.attribute ?? null}::text
        or coalesce(value #> '{principals,services}', '{}') <> ${JSON.stringify(principals.services)}::text::jsonb)`.execute(
    db,
  );
  return { principals, dimensions, mappingVersion: rows[0]?.version ?? undefined };
}

/** Stores every value, including defaults, so that changing a default does not affect existing versions. */
export async function insertSettings(db: Db, settings: Settings, actor: string): Promise<void> {
  await db
    .insertInto('settings')
    .values({ value: JSON.stringify(settings), actor })
    .execute();
}
