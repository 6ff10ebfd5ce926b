import { toStoredValue } from '../../calls/dimensions.js';
import { UserError } from '../../common/errors.js';
import { toPeriod } from '../../common/time.js';
import type { KeyedHash } from '../../content/keyed-hash.js';
import { type DimensionSettings, parseDimensionSource } from '../../settings/dimension-settings.js';
import type { CallRecord, CostLine } from '../../traces/records.js';
import { getDimensionColumn, TRACE_COLUMN } from '../../traces/segment-codec.js';
import { CallGroups } from './call-groups.js';
import type { CallSet } from './call-index.js';

export type LineGetter = (line: CostLine) => string | null;
export type LineKeys = ReadonlyMap<string, LineGetter>;

/** The keys that the daily totals have. `principal` is the emitter. */
export const LINE_KEYS: LineKeys = new Map<string, LineGetter>([
  ['principal', (line) => line.principal],
  ['service', (line) => line.service || null],
  ['provider', (line) => line.provider || null],
  ['model', (line) => line.model || null],
  ['day', (line) => line.day],
  ['month', (line) => toPeriod(line.day)],
]);

export const TRACE_KEY = 'trace';
export const CONVERSATION_KEY = 'conversation';

/** What one ledger's spend can be grouped and filtered by. */
export interface SpendKeys {
  lineKeys: LineKeys;
  /** The configured dimensions, and those that were removed but have stored values. */
  dimensions: readonly string[];
  sources: DimensionSettings;
  hashValue: KeyedHash;
}

export interface SpendFilter {
  keys: SpendKeys;
  /** The allowed values of each key. Null matches the calls that have no value. */
  values: ReadonlyMap<string, readonly (string | null)[]>;
  /** Only the calls that this principal emitted, whatever `values` says. */
  principal: string | undefined;
}

export function requireKeys({ lineKeys, dimensions }: SpendKeys, requested: readonly string[]): void {
  const known = [...lineKeys.keys(), TRACE_KEY, ...dimensions];
  for (const [index, key] of requested.entries()) {
    if (requested.indexOf(key) < index) throw new UserError('invalid', `The key ${key} is given twice.`);
    if (known.includes(key)) continue;
    throw new UserError(
      'invalid',
      `There is no key "${key}". The keys are ${known.join(', ')}. The setting dimensions.NAME=ATTRIBUTE adds one.`,
    );
  }
}

/** A hashed value matches by its hash, as results show it, or by the original. */
function listMatchingValues({ sources, hashValue }: SpendKeys, key: string, value: string): (string | null)[] {
  if (value === '') return [null];
  if (key === TRACE_KEY) return [value.toLowerCase()];
  if (!Object.hasOwn(sources, key)) return [value];
  return [value, toStoredValue(parseDimensionSource(sources[key] as string), value, hashValue)];
}

/**
 * Parses `KEY=VALUE` conditions. A call must match every key, and any of the values given for one key. No call has a
 * value for an unknown key, such as a dimension that has since been removed.
 */
export function parseStoredFilter(keys: SpendKeys, conditions: readonly string[], principal?: string): SpendFilter {
  const values = new Map<string, (string | null)[]>();
  for (const condition of conditions) {
    const separator = condition.indexOf('=');
    if (separator < 1) throw new UserError('invalid', `where must be KEY=VALUE, got "${condition}".`);
    const key = condition.slice(0, separator);
    values.getOrInsert(key, []).push(...listMatchingValues(keys, key, condition.slice(separator + 1)));
  }
  return { keys, values, principal };
}

/** Like `parseStoredFilter`, but rejects an unknown key. */
export function parseFilter(keys: SpendKeys, conditions: readonly string[], principal?: string): SpendFilter {
  const filter = parseStoredFilter(keys, conditions, principal);
  requireKeys(keys, [...filter.values.keys()]);
  return filter;
}

export const getKeyColumn = (key: string): string => (key === TRACE_KEY ? TRACE_COLUMN : getDimensionColumn(key));

/** Returns the label columns that a query by `by` needs, besides the line. */
export const listKeyColumns = ({ keys, values }: SpendFilter, by: readonly string[]): string[] =>
  [...by, ...values.keys()].filter((key) => !keys.lineKeys.has(key)).map(getKeyColumn);

export function matchesLine({ keys, values, principal }: SpendFilter, line: CostLine): boolean {
  if (principal !== undefined && principal !== line.principal) return false;
  return values.entries().every(([key, allowed]) => {
    const getValue = keys.lineKeys.get(key);
    return !getValue || allowed.includes(getValue(line));
  });
}

/** Tests the conditions on a call's trace and dimensions, which `matchesLine` leaves out. */
export const matchesCall = ({ keys, values }: SpendFilter, traceId: string, { dimensions }: CallRecord): boolean =>
  values
    .entries()
    .every(
      ([key, allowed]) =>
        keys.lineKeys.has(key) || allowed.includes(key === TRACE_KEY ? traceId : (dimensions?.[key] ?? null)),
    );

/** Groups the calls that match `filter` by `getLineKey`. */
export function selectCalls(calls: CallSet, filter: SpendFilter, getLineKey: (line: CostLine) => string): CallGroups {
  const { keys, values } = filter;
  const groups = new CallGroups(calls, (line) => (matchesLine(filter, line) ? getLineKey(line) : undefined));
  for (const [key, allowed] of values) if (!keys.lineKeys.has(key)) groups.filter(getKeyColumn(key), allowed);
  return groups;
}

/** Groups the calls that match `filter` by the keys `by`. `getValues` returns a group's value for each of them. */
export function groupCalls(calls: CallSet, filter: SpendFilter, by: readonly string[]) {
  const { lineKeys } = filter.keys;
  const lineGetters = by.flatMap((key) => lineKeys.get(key) ?? []);
  const groups = selectCalls(calls, filter, (line) => lineGetters.map((getValue) => getValue(line)).join('\0'));
  for (const key of by) if (!lineKeys.has(key)) groups.split(getKeyColumn(key));

  function getValues(group: number): (string | null)[] {
    const { line, values } = groups.describe(group);
    return by.map((key) => {
      const getValue = lineKeys.get(key);
      return getValue ? getValue(line) : (values.shift() as string | null);
    });
  }
  return { groups, getValues };
}
