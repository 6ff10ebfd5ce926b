import { BUCKETS } from '../calls/usage.js';
import type { Money } from '../common/money.js';
import type { Day } from '../common/time.js';
import { StringTable } from './codec-primitives.js';
import { type CallRecord, type CostLine, getTotalCost, type TraceRecord } from './records.js';

// A segment holds the calls of one window and one day, column by column, for spend queries. It is immutable: a later
// segment of the same day names the traces that it replaces. This is a stored format, and a change needs a migration.

/** A column of strings: its distinct values, and each row's index into them. Index 0 means no value. */
export type LabelColumn = [labels: (string | 0)[], refs: number[]];

export interface EncodedSegment {
  day: Day;
  callCount: number;
  /** The JSON of each column, by name. A column with no values, or only zeros, is omitted. */
  columns: Map<string, string>;
}

export const LINE_COLUMN = 'line';
export const TRACE_COLUMN = 'trace';
/** Lists the traces whose rows in earlier segments of the day are obsolete. It is unrelated to this segment's rows. */
export const REPLACED_COLUMN = 'replaced';
export const UNPRICED_COLUMN = 'unpriced';
export const DIMENSION_PREFIX = 'dimension:';

/** An amount is stored as two integers, its quotient and remainder by this, whose sums stay below 2^53. */
export const MONEY_BASE = 10n ** 8n;
export type MoneyColumn = readonly [high: string, low: string];
/** The total cost, which includes the gateway excess. */
export const COST_COLUMNS: MoneyColumn = ['costHigh', 'costLow'];
export const EXCESS_COLUMNS: MoneyColumn = ['excessHigh', 'excessLow'];

export const encodeCostLine = ({ day, principal, service, provider, model, rateId }: CostLine): string =>
  JSON.stringify([day, principal, service, provider, model, rateId]);

export function decodeCostLine(label: string): CostLine {
  const [day, principal, service, provider, model, rateId] = JSON.parse(label);
  return { day, principal, service, provider, model, rateId };
}

/** Encodes sparse columns: a row that is not set has no value, or 0. */
export class ColumnWriter {
  rowCount = 0;
  readonly #values = new Map<string, number[]>();
  readonly #labels = new Map<string, StringTable>();

  /** Sets a value in the last row. */
  setNumber(name: string, value: number): void {
    if (value === 0) return;
    const values = this.#values.get(name) ?? this.#values.getOrInsert(name, []);
    while (values.length < this.rowCount - 1) values.push(0);
    values.push(value);
  }

  setMoney([high, low]: MoneyColumn, amount: Money): void {
    if (amount === 0n) return;
    this.setNumber(high, Number(amount / MONEY_BASE));
    this.setNumber(low, Number(amount % MONEY_BASE));
  }

  /** Returns the label's index, which `setNumber` accepts in its place. */
  setLabel(name: string, label: string): number {
    const ref = (this.#labels.get(name) ?? this.#labels.getOrInsert(name, new StringTable())).ref(label);
    this.setNumber(name, ref);
    return ref;
  }

  encode(): Map<string, string> {
    return new Map(
      this.#values.entries().map(([name, values]) => {
        const labels = this.#labels.get(name)?.strings;
        return [name, JSON.stringify(labels ? [labels, values] : values)];
      }),
    );
  }
}

interface DayWriter {
  columns: ColumnWriter;
  lineRefs: Map<string, number>;
  replacedTraceIds: Set<string>;
}

/** Collects a window's traces into one segment per day. */
export class SegmentWriter {
  readonly #days = new Map<Day, DayWriter>();
  readonly #dimensionColumns = new Map<string, string>();

  /** `previous` is the revision that `record` replaces. */
  add(record: TraceRecord, previous?: TraceRecord): void {
    for (const { day } of previous?.calls ?? []) this.#getDay(day).replacedTraceIds.add(record.traceId);
    for (const call of record.calls) this.#addCall(record.traceId, call);
  }

  encode(): EncodedSegment[] {
    return [...this.#days].map(([day, writer]) => {
      const columns = writer.columns.encode();
      if (writer.replacedTraceIds.size > 0) columns.set(REPLACED_COLUMN, JSON.stringify([...writer.replacedTraceIds]));
      return { day, callCount: writer.columns.rowCount, columns };
    });
  }

  #getDay(day: Day): DayWriter {
    return this.#days.getOrInsertComputed(day, createDayWriter);
  }

  #addCall(traceId: string, call: CallRecord): void {
    const { columns, lineRefs } = this.#getDay(call.day);
    const { principal, service, provider, model, rateId, usage, dimensions } = call;
    columns.rowCount += 1;
    // Cheaper to build than the line's label.
    const lineKey = `${principal}\0${service}\0${provider}\0${model}\0${rateId}`;
    const lineRef = lineRefs.get(lineKey);
    if (lineRef) columns.setNumber(LINE_COLUMN, lineRef);
    else lineRefs.set(lineKey, columns.setLabel(LINE_COLUMN, encodeCostLine(call)));
    columns.setLabel(TRACE_COLUMN, traceId);
    columns.setMoney(COST_COLUMNS, getTotalCost(call));
    columns.setMoney(EXCESS_COLUMNS, call.gatewayExcess);
    if (rateId === '') columns.setNumber(UNPRICED_COLUMN, 1);
    if (usage) for (const bucket of BUCKETS) columns.setNumber(bucket, usage[bucket]);
    for (const name in dimensions) {
      columns.setLabel(
        this.#dimensionColumns.getOrInsertComputed(name, getDimensionColumn),
        dimensions[name] as string,
      );
    }
  }
}

export const getDimensionColumn = (name: string): string => DIMENSION_PREFIX + name;

const createDayWriter = (): DayWriter => ({
  columns: new ColumnWriter(),
  lineRefs: new Map(),
  replacedTraceIds: new Set(),
});
