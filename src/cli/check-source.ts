import type { Command } from 'commander';
import { UserError } from '../common/errors.js';
import type { IngestSettings } from '../settings/settings-schema.js';
import type { SourceConfig } from '../sources/source-config.js';
import { openSession, requireLocalMode } from './session.js';
import { addAccessOptions, addAddressOptions, addRangeOptions } from './source-options.js';

export interface CheckSourceOptions extends Partial<SourceConfig> {
  source?: string;
  from?: string;
  to?: string;
}

export function addCheckSourceOptions(command: Command): Command {
  command
    .optionsGroup('Reading a store:')
    .option('--source <name>', 'a source of this ledger, in place of --type and --url');
  return addRangeOptions(addAccessOptions(addAddressOptions(command, false)), false);
}

async function loadStoredConfig(name: string): Promise<object> {
  // A server must not choose which of this machine's secrets is sent to which address.
  requireLocalMode('check --source');
  const source = (await (await openSession()).call('listSources', {})).items.find((item) => item.name === name);
  if (source) return source;
  throw new UserError('not_found', `There is no source named ${name}.`);
}

/** Returns a reader of the store that the options name, or undefined if `check` reads files. */
export async function resolveCheckSource(files: string[], options: CheckSourceOptions) {
  const { source, type, url, from, to } = options;
  if (files.length > 0) {
    const misplaced = (['source', 'type', 'url', 'from', 'to', 'principal'] as const).find((name) => options[name]);
    if (misplaced)
      throw new UserError('invalid', `--${misplaced} applies to a store, and must not be given with files.`);
    return undefined;
  }
  if (!(source ?? type ?? url)) throw new UserError('invalid', 'Give span files, or a store with --type and --url.');
  if (source && (type ?? url)) throw new UserError('invalid', 'Give either --source, or --type and --url.');
  if (!from || !to) throw new UserError('invalid', 'Give the range to read, with --from DAY and --to DAY.');

  const [
    { z },
    { parseInput },
    { sourceConfigSchema, sourceConfigShape, syncDaySchema },
    { toSyncRange },
    { digestSource },
  ] = await Promise.all([
    import('zod'),
    import('../api/input.js'),
    import('../sources/source-config.js'),
    import('../sources/sync-range.js'),
    import('../sources/direct-read-service.js'),
  ]);
  parseInput(z.object({ from: syncDaySchema, to: syncDaySchema }), { from, to });
  const range = toSyncRange(from, to);
  const fields = Object.entries({ ...(source && (await loadStoredConfig(source))), ...options });
  const config = parseInput(
    sourceConfigSchema,
    Object.fromEntries(fields.filter(([name]) => name in sourceConfigShape)),
  );
  return (onProgress: (done: number, total: number) => void) => (settings: IngestSettings, hashKey: Buffer) =>
    digestSource(config, range, settings, hashKey, onProgress);
}
