import { z } from 'zod';
import { UserError } from '../../common/errors.js';
import { toJson } from '../../database/bulk.js';
import { type Db, withTransaction } from '../../database/connection.js';
import * as periods from '../../sources/period-service.js';
import { requireSharedSecret } from '../../sources/secret.js';
import {
  type SourceConfig,
  sourceConfigSchema,
  sourceConfigShape,
  sourceOptionsSchema,
  syncDaySchema,
} from '../../sources/source-config.js';
import * as repository from '../../sources/source-repository.js';
import { toSyncRange } from '../../sources/sync-range.js';
import { listUnfinishedSyncs } from '../../sources/sync-repository.js';
import { type TimeRange, toIsoTime } from '../../sources/time-ranges.js';
import { requireTemporal } from '../availability.js';
import { parseInput } from '../input.js';
import { type Caller, defineOperation, LOCAL_OPERATOR } from '../operation.js';
import { emptyInputSchema, periodSchema, reasonSchema, timestampSchema } from '../schemas.js';

const TEST_TIMEOUT_MS = 30_000;

const nameSchema = z
  .string()
  .regex(/^[A-Za-z\d][\w.-]{0,62}$/, 'expected 1 to 63 letters, digits, dots, hyphens or underscores');
const nameInputSchema = z.strictObject({ name: nameSchema });
const rangeSchema = z.object({ from: timestampSchema, to: timestampSchema });
const waiverSchema = z.object({ period: z.string(), actor: z.string(), reason: z.string(), at: timestampSchema });

const sourceSchema = z.object({
  name: z.string(),
  ...sourceConfigShape,
  createdAt: timestampSchema,
  createdBy: z.string(),
  lagSeconds: z.int().optional().describe('The time since the latest instant that a sync has read'),
  lastError: z.object({ message: z.string(), at: timestampSchema }).optional().describe('Cleared by a complete sync'),
  complete: z.array(rangeSchema).describe('The ranges that syncs have proved complete'),
  syncs: z
    .array(rangeSchema.extend({ tail: z.boolean(), windows: z.int(), windowsDone: z.int(), spans: z.int() }))
    .describe('The syncs that are running or were interrupted'),
  waivers: z.array(waiverSchema),
});

const serializeRange = ({ fromMs, toMs }: TimeRange) => ({ from: toIsoTime(fromMs), to: toIsoTime(toMs) });

const serializeWaiver = ({ period, actor, reason, at }: repository.Waiver) => ({
  period,
  actor,
  reason,
  at: at.toISOString(),
});

async function createSourceSerializer(db: Db) {
  const [syncs, waivers] = await Promise.all([listUnfinishedSyncs(db), repository.listWaivers(db)]);
  return (source: repository.Source): z.output<typeof sourceSchema> => {
    const { id, name, config, readToMs, lastError, lastErrorAt } = source;
    return {
      name,
      ...config,
      createdAt: source.createdAt.toISOString(),
      createdBy: source.createdBy,
      lagSeconds: readToMs === null ? undefined : Math.max(0, Math.round((Date.now() - readToMs) / 1000)),
      lastError: lastError && lastErrorAt ? { message: lastError, at: lastErrorAt.toISOString() } : undefined,
      complete: source.coverage.map(serializeRange),
      syncs: syncs
        .filter(({ sourceId }) => sourceId === id)
        .map((sync) => ({
          ...serializeRange(sync),
          tail: sync.isTail,
          windows: sync.windowCount,
          windowsDone: sync.doneWindowCount,
          spans: sync.spanCount,
        })),
      waivers: waivers.filter(({ sourceId }) => sourceId === id).map(serializeWaiver),
    };
  };
}

function requireSecretAccess(caller: Caller, options: Pick<SourceConfig, 'secretEnv' | 'secretFile'>): void {
  if (caller !== LOCAL_OPERATOR) requireSharedSecret(options);
}

export const listSources = defineOperation({
  method: 'GET',
  path: '/sources',
  summary: 'Pull connectors, with their lag, last error and complete ranges',
  access: 'operator',
  input: emptyInputSchema,
  output: z.object({ items: z.array(sourceSchema) }),
  run: async ({ db }) => ({ items: (await repository.listActiveSources(db)).map(await createSourceSerializer(db)) }),
});

export const addSource = defineOperation({
  method: 'POST',
  path: '/sources',
  summary: 'Add a pull connector. Periods then close only when it is complete or waived',
  access: 'operator',
  input: nameInputSchema.extend(sourceConfigShape),
  output: sourceSchema,
  async run({ db, caller }, { name, ...fields }) {
    const config = parseInput(sourceConfigSchema, fields);
    requireSecretAccess(caller, config);
    return (await createSourceSerializer(db))(await repository.insertSource(db, name, config, caller.actor));
  },
});

export const updateSource = defineOperation({
  method: 'PATCH',
  path: '/sources/{name}',
  summary: "Change a source's credentials, retention or tail",
  access: 'operator',
  input: nameInputSchema.extend(sourceOptionsSchema.shape),
  output: sourceSchema,
  async run({ db, caller }, { name, ...fields }) {
    const changes = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
    if (Object.keys(changes).length === 0) throw new UserError('invalid', 'Give at least one option to change.');
    requireSecretAccess(caller, fields);
    const clearedSecret = (fields.secretEnv ?? fields.secretFile) && { secretEnv: undefined, secretFile: undefined };
    await withTransaction(db, async (trx) => {
      const { id, config } = await repository.lockSource(trx, (await repository.getSource(trx, name)).id);
      const changed = parseInput(sourceConfigSchema, { ...config, ...clearedSecret, ...changes });
      await repository.updateSource(trx, id, { config: toJson(changed) });
    });
    return (await createSourceSerializer(db))(await repository.getSource(db, name));
  },
});

export const removeSource = defineOperation({
  method: 'DELETE',
  path: '/sources/{name}',
  summary: 'Remove a source. The spans that it fetched stay in the ledger',
  access: 'operator',
  input: nameInputSchema,
  output: z.object({ name: z.string() }),
  async run({ db, caller }, { name }) {
    const { id } = await repository.getSource(db, name);
    await withTransaction(db, (trx) => repository.markSourceRemoved(trx, id, caller.actor));
    return { name };
  },
});

export const testSource = defineOperation({
  method: 'POST',
  path: '/sources/{name}/test',
  summary: "Check a source's address and credentials, storing nothing",
  access: 'operator',
  input: nameInputSchema,
  output: z.object({
    name: z.string(),
    retentionHours: z.number().optional().describe('How long the store keeps spans, if it reports that'),
  }),
  async run({ db }, { name }) {
    const { config } = await repository.getSource(db, name);
    const { openConnector } = await import('../../sources/connector-service.js');
    try {
      await using connector = await openConnector(config, AbortSignal.timeout(TEST_TIMEOUT_MS));
      const { retentionMs } = await connector.probe();
      return { name, retentionHours: retentionMs && retentionMs / 3_600_000 };
    } catch (error) {
      throw error instanceof UserError
        ? new UserError('conflict', `Cannot read source ${name}: ${error.message}.`)
        : error;
    }
  },
});

export const syncSource = defineOperation({
  method: 'POST',
  path: '/sources/{name}/sync',
  summary: 'Fetch a half-open range of days from a source, and post everything that is pending',
  access: 'operator',
  input: nameInputSchema.extend({
    from: syncDaySchema,
    to: syncDaySchema,
    wait: z.boolean().default(true).describe('Respond only when the sync has finished'),
  }),
  output: z.object({
    workflowId: z.string(),
    windows: z.int().optional(),
    spans: z.int().optional().describe('The spans that were read, including those that the ledger already had'),
    setAside: z.int().optional(),
    firstSpanAt: timestampSchema.optional(),
  }),
  async run(context, { name, from, to, wait }) {
    const range = toSyncRange(from, to);
    await repository.getSource(context.db, name);
    const { startSourceSync } = await import('../../workers/source-syncs.js');
    const { workflowId, waitForResult } = await startSourceSync(await requireTemporal(context), name, range);
    return { workflowId, ...(wait && (await waitForResult())) };
  },
});

export const waiveSource = defineOperation({
  method: 'POST',
  path: '/sources/{name}/waivers',
  summary: 'Let a period close although a source is not complete for it. The waiver is recorded',
  access: 'operator',
  input: nameInputSchema.extend({ period: periodSchema, reason: reasonSchema }),
  output: waiverSchema,
  run: async ({ db, caller }, { name, ...waiver }) =>
    serializeWaiver(await periods.waiveSource(db, name, { ...waiver, actor: caller.actor })),
});
