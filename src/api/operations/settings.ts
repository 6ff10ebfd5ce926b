import { z } from 'zod';
import type { Db } from '../../database/connection.js';
import { updateSettings } from '../../reconciliation/rule-change-service.js';
import { applySettingsChange, settingsChangeSchema, settingsSchema } from '../../settings/settings-change.js';
import { findSettings } from '../../settings/settings-repository.js';
import { DEFAULT_SETTINGS } from '../../settings/settings-schema.js';
import { defineOperation } from '../operation.js';
import { emptyInputSchema, timestampSchema } from '../schemas.js';

const activeSettingsSchema = z.object({
  version: z.int(),
  changedAt: timestampSchema,
  changedBy: z.string(),
  settings: settingsSchema,
  defaults: settingsSchema,
});

async function loadActiveSettings(db: Db): Promise<z.output<typeof activeSettingsSchema>> {
  const { version, settings, actor, createdAt } = await findSettings(db);
  return { version, changedAt: createdAt.toISOString(), changedBy: actor, settings, defaults: DEFAULT_SETTINGS };
}

export const getSettings = defineOperation({
  method: 'GET',
  path: '/settings',
  summary: 'The active settings',
  access: 'operator',
  input: emptyInputSchema,
  output: activeSettingsSchema,
  run: ({ db }) => loadActiveSettings(db),
});

export const changeSettings = defineOperation({
  method: 'PATCH',
  path: '/settings',
  summary: 'Change the given settings. A trace that is already evaluated keeps its settings version',
  access: 'operator',
  input: settingsChangeSchema,
  output: activeSettingsSchema,
  async run({ db, caller }, change) {
    await updateSettings(db, (settings) => applySettingsChange(settings, change), caller.actor);
    return loadActiveSettings(db);
  },
});
