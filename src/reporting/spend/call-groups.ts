import { UserError } from '../../common/errors.js';
import type { Money } from '../../common/money.js';
import type { CostLine } from '../../traces/records.js';
import {
  LINE_COLUMN,
  MONEY_BASE,
  type MoneyColumn,
  REPLACED_COLUMN,
  TRACE_COLUMN,
} from '../../traces/segment-codec.js';
import type { CallIndex, CallSet, Segment } from './call-index.js';

// The loops here run once per call, over millions of calls, so they use typed arrays and allocate nothing.

/** In a segment of daily totals, the number of calls that each row stands for. */
export const CALL_COUNT_COLUMN = 'calls';

/** The group of the calls that a filter excludes. Its sums are computed and ignored, which saves a branch per call. */
const EXCLUDED = 0;
/** Up to this many combinations of group and value, an array replaces a hash table. */
const MAX_DENSE_KEYS = 2 ** 23;

/** An exact amount for each group. */
export class MoneySums {
  constructor(
    readonly high: Float64Array,
    readonly low: Float64Array,
  ) {
    const base = Number(MONEY_BASE);
    for (let group = 1; group < high.length; group++) {
      const carry = Math.floor((low[group] as number) / base);
      low[group] = (low[group] as number) - carry * base;
      high[group] = (high[group] as number) + carry;
      if (!Number.isSafeInteger(high[group])) throw new UserError('too_large', 'A group costs more than $900 billion.');
    }
  }

  get(group: number): Money {
    return BigInt(this.high[group] as number) * MONEY_BASE + BigInt(this.low[group] as number);
  }

  /** Orders groups by descending amount. */
  compare(a: number, b: number): number {
    const { high, low } = this;
    return (high[b] as number) - (high[a] as number) || (low[b] as number) - (low[a] as number);
  }
}

/** One `split`: for each new group, the group that it came from and its value. */
interface Split {
  labels: readonly (string | null)[];
  parents: number[];
  codes: number[];
}

/** Assigns each call to a group, and aggregates columns by group. Groups are numbered from 1 to `groupCount`. */
export class CallGroups {
  groupCount = 0;
  readonly #index: CallIndex;
  readonly #parts: { segment: Segment; groups: Int32Array }[];
  readonly #lines: CostLine[] = [];
  readonly #splits: Split[] = [];
  readonly #sums = new Map<string, Float64Array>();
  #zeros: Int32Array | undefined;
  #rowCounts: Float64Array | undefined;

  /** Groups by `getLineKey`, which returns undefined to exclude a line. Replaced revisions of traces are excluded. */
  constructor({ index, segments }: CallSet, getLineKey: (line: CostLine) => string | undefined) {
    this.#index = index;
    const allGroups = new Int32Array(segments.reduce((total, segment) => total + segment.callCount, 0));
    let end = 0;
    this.#parts = segments.map((segment) => {
      end += segment.callCount;
      return { segment, groups: allGroups.subarray(end - segment.callCount, end) };
    });
    this.#groupByLine(getLineKey);
    this.#excludeReplaced();
  }

  /** Excludes the calls whose value in `column` is not one of `values`. Call it before any aggregation. */
  filter(column: string, values: readonly (string | null)[]): this {
    const dictionary = this.#index.getDictionary(column);
    const isAllowed = new Uint8Array(dictionary.labels.length);
    for (const code of values.map((value) => dictionary.findCode(value))) if (code !== undefined) isAllowed[code] = 1;
    for (const { segment, groups } of this.#parts) {
      const codes = this.#getCodes(segment, column);
      for (let row = 0; row < groups.length; row++) if (isAllowed[codes[row] as number] === 0) groups[row] = EXCLUDED;
    }
    return this;
  }

  /** Divides each group by the values of `column`. Call it before any aggregation. */
  split(column: string): this {
    const { labels } = this.#index.getDictionary(column);
    const valueCount = labels.length;
    const keyCount = (this.groupCount + 1) * valueCount;
    const dense = keyCount <= MAX_DENSE_KEYS ? new Int32Array(keyCount) : undefined;
    const sparse = new Map<number, number>();
    const split: Split = { labels, parents: [EXCLUDED], codes: [0] };
    for (const { segment, groups } of this.#parts) {
      const codes = this.#getCodes(segment, column);
      for (let row = 0; row < groups.length; row++) {
        const parent = groups[row] as number;
        if (parent === EXCLUDED) continue;
        const key = parent * valueCount + (codes[row] as number);
        let group = dense ? dense[key] : sparse.get(key);
        if (!group) {
          group = split.parents.push(parent) - 1;
          split.codes.push(codes[row] as number);
          if (dense) dense[key] = group;
          else sparse.set(key, group);
        }
        groups[row] = group;
      }
    }
    this.#splits.push(split);
    this.groupCount = split.parents.length - 1;
    return this;
  }

  /** Returns a line that has the group's line key, and the group's value in each column that was split. */
  describe(group: number): { line: CostLine; values: (string | null)[] } {
    const values: (string | null)[] = [];
    let current = group;
    for (let level = this.#splits.length - 1; level >= 0; level--) {
      const { labels, parents, codes } = this.#splits[level] as Split;
      values.unshift(labels[codes[current] as number] ?? null);
      current = parents[current] as number;
    }
    return { line: this.#lines[current - 1] as CostLine, values };
  }

  countCalls(): Float64Array {
    const hasCounts = this.#parts.some(({ segment }) => segment.numbers.has(CALL_COUNT_COLUMN));
    return hasCounts ? this.sum(CALL_COUNT_COLUMN) : this.#countRows();
  }

  sum(column: string): Float64Array {
    return this.#sums.getOrInsertComputed(column, () => {
      const sums = new Float64Array(this.groupCount + 1);
      for (const { segment, groups } of this.#parts) {
        const values = segment.numbers.get(column);
        if (values) addByKey(sums, groups, values);
      }
      return sums;
    });
  }

  sumMoney([high, low]: MoneyColumn): MoneySums {
    return new MoneySums(this.sum(high), this.sum(low));
  }

  /** Sums only the calls that have no value in `column`. */
  sumMoneyWithout([high, low]: MoneyColumn, column: string): MoneySums {
    const sums = [high, low].map((name) => ({ name, totals: new Float64Array(this.groupCount + 1) }));
    for (const { segment, groups } of this.#parts) {
      const codes = this.#getCodes(segment, column);
      if (!codes.includes(0)) continue;
      for (const { name, totals } of sums) {
        const values = segment.numbers.get(name) ?? [];
        for (let row = 0; row < values.length; row++) {
          if (codes[row] === 0) (totals[groups[row] as number] as number) += values[row] as number;
        }
      }
    }
    return new MoneySums(...(sums.map(({ totals }) => totals) as [Float64Array, Float64Array]));
  }

  /** Sums over all groups for each value of `column`. The result is indexed by 1 + the value's code. */
  sumMoneyByValue([high, low]: MoneyColumn, column: string): MoneySums {
    const size = this.#index.getDictionary(column).labels.length + 1;
    const sumColumn = (name: string): Float64Array => {
      const totals = new Float64Array(size);
      for (const { segment, groups } of this.#parts) {
        const values = segment.numbers.get(name);
        if (values) addByCode(totals, groups, this.#getCodes(segment, column), values);
      }
      return totals;
    };
    return new MoneySums(sumColumn(high), sumColumn(low));
  }

  /** Counts the distinct values of `column` in each group, and in all groups together. */
  countDistinct(column: string): { counts: Int32Array; total: number } {
    // A counting sort by group, after which a value is new to a group unless that group was the last to have it.
    const rowCounts = this.#countRows();
    const starts = new Int32Array(this.groupCount + 2);
    for (let group = 1; group <= this.groupCount; group++)
      starts[group + 1] = (starts[group] as number) + (rowCounts[group] as number);
    const ends = starts.slice();
    const sorted = new Int32Array(starts.at(-1) as number);
    const previousCodes = new Int32Array(this.groupCount + 1);
    for (const { segment, groups } of this.#parts) {
      const codes = segment.codes.get(column);
      if (!codes) continue;
      for (let row = 0; row < groups.length; row++) {
        const group = groups[row] as number;
        const code = codes[row] as number;
        if (group === EXCLUDED || code === 0 || previousCodes[group] === code) continue;
        previousCodes[group] = code;
        sorted[(ends[group] as number)++] = code;
      }
    }
    const lastGroups = new Int32Array(this.#index.getDictionary(column).labels.length);
    const counts = new Int32Array(this.groupCount + 1);
    let total = 0;
    for (let group = 1; group <= this.groupCount; group++) {
      for (let position = starts[group] as number; position < (ends[group] as number); position++) {
        const code = sorted[position] as number;
        if (lastGroups[code] === group) continue;
        if (lastGroups[code] === 0) total += 1;
        lastGroups[code] = group;
        (counts[group] as number) += 1;
      }
    }
    return { counts, total };
  }

  /** Returns the line of each of `requested`'s costliest call, compared by the high part of `cost`. */
  findCostliestLines([high]: MoneyColumn, requested: readonly number[]): CostLine[] {
    const maxCosts = new Float64Array(this.groupCount + 1).fill(Infinity);
    for (const group of requested) maxCosts[group] = -1;
    const lineCodes = new Map<number, number>();
    for (const { segment, groups } of this.#parts) {
      const [costs, codes] = [segment.numbers.get(high), this.#getCodes(segment, LINE_COLUMN)];
      for (let row = 0; row < groups.length; row++) {
        const group = groups[row] as number;
        if (maxCosts[group] === Infinity || (costs?.[row] ?? 0) <= (maxCosts[group] as number)) continue;
        maxCosts[group] = costs?.[row] ?? 0;
        lineCodes.set(group, codes[row] as number);
      }
    }
    return requested.map((group) => this.#index.getLine(lineCodes.get(group) as number));
  }

  #countRows(): Float64Array {
    if (this.#rowCounts) return this.#rowCounts;
    const counts = new Int32Array(this.groupCount + 1);
    for (const { groups } of this.#parts) {
      for (let row = 0; row < groups.length; row++) (counts[groups[row] as number] as number) += 1;
    }
    this.#rowCounts = new Float64Array(counts);
    return this.#rowCounts;
  }

  /** The result may be longer than the segment. */
  #getCodes(segment: Segment, column: string): Int32Array {
    const codes = segment.codes.get(column);
    if (codes) return codes;
    if (!this.#zeros || this.#zeros.length < segment.callCount) this.#zeros = new Int32Array(segment.callCount);
    return this.#zeros;
  }

  #groupByLine(getLineKey: (line: CostLine) => string | undefined): void {
    const groupsByKey = new Map<string, number>();
    const groupsByCode = new Int32Array(this.#index.getDictionary(LINE_COLUMN).labels.length).fill(-1);
    const assignGroup = (code: number): number => {
      const line = this.#index.getLine(code);
      const key = getLineKey(line);
      const group = key === undefined ? EXCLUDED : groupsByKey.getOrInsertComputed(key, () => this.#lines.push(line));
      groupsByCode[code] = group;
      return group;
    };
    for (const { segment, groups } of this.#parts) {
      const codes = this.#getCodes(segment, LINE_COLUMN);
      for (let row = 0; row < groups.length; row++) {
        const group = groupsByCode[codes[row] as number] as number;
        groups[row] = group < 0 ? assignGroup(codes[row] as number) : group;
      }
    }
    this.groupCount = this.#lines.length;
  }

  #excludeReplaced(): void {
    if (!this.#parts.some(({ segment }) => segment.codes.has(REPLACED_COLUMN))) return;
    const isReplaced = new Uint8Array(this.#index.getDictionary(TRACE_COLUMN).labels.length);
    for (const dayParts of Map.groupBy(this.#parts, ({ segment }) => segment.day).values()) {
      const replacedLists: Int32Array[] = [];
      for (const { segment, groups } of dayParts.reverse()) {
        if (replacedLists.length > 0) {
          const codes = this.#getCodes(segment, TRACE_COLUMN);
          for (let row = 0; row < groups.length; row++) if (isReplaced[codes[row] as number]) groups[row] = EXCLUDED;
        }
        const replaced = segment.codes.get(REPLACED_COLUMN);
        if (!replaced) continue;
        replacedLists.push(replaced);
        for (const code of replaced) isReplaced[code] = 1;
      }
      for (const replaced of replacedLists) for (const code of replaced) isReplaced[code] = 0;
    }
  }
}

function addByKey(totals: Float64Array, keys: Int32Array, values: Float64Array): void {
  for (let row = 0; row < values.length; row++) (totals[keys[row] as number] as number) += values[row] as number;
}

function addByCode(totals: Float64Array, groups: Int32Array, codes: Int32Array, values: Float64Array): void {
  for (let row = 0; row < values.length; row++) {
    if (groups[row] !== EXCLUDED) (totals[(codes[row] as number) + 1] as number) += values[row] as number;
  }
}
