import type { Day } from '../../common/time.js';
import type { CostLine } from '../../traces/records.js';
import {
  decodeCostLine,
  type EncodedSegment,
  type LabelColumn,
  LINE_COLUMN,
  REPLACED_COLUMN,
  TRACE_COLUMN,
} from '../../traces/segment-codec.js';

/** Assigns each distinct value of a column a dense integer code. Code 0 means no value. */
export class Dictionary {
  readonly labels: (string | null)[] = [null];
  readonly #codes = new Map<string, number>();
  readonly #add = (label: string): number => this.labels.push(label) - 1;

  intern(label: string): number {
    return this.#codes.getOrInsertComputed(label, this.#add);
  }

  findCode(label: string | null): number | undefined {
    return label === null ? 0 : this.#codes.get(label);
  }
}

/** A decoded segment. A column of numbers may be shorter than `callCount`: its remaining rows are 0. */
export interface Segment {
  day: Day;
  callCount: number;
  codes: Map<string, Int32Array>;
  numbers: Map<string, Float64Array>;
}

export const createSegment = ({ day, callCount }: Pick<Segment, 'day' | 'callCount'>): Segment => ({
  day,
  callCount,
  codes: new Map(),
  numbers: new Map(),
});

/** Decodes segments against shared dictionaries, so that a query compares integers and never strings. */
export class CallIndex {
  readonly #dictionaries = new Map<string, Dictionary>();
  readonly #lines: CostLine[] = [];

  getDictionary(column: string): Dictionary {
    return this.#dictionaries.getOrInsertComputed(column, () => new Dictionary());
  }

  getLine(code: number): CostLine {
    this.#lines[code] ??= decodeCostLine(this.getDictionary(LINE_COLUMN).labels[code] as string);
    return this.#lines[code];
  }

  decodeColumn(segment: Segment, name: string, data: string): void {
    const column: number[] | string[] | LabelColumn = JSON.parse(data);
    if (name === REPLACED_COLUMN) {
      const traces = this.getDictionary(TRACE_COLUMN);
      segment.codes.set(name, new Int32Array((column as string[]).map((traceId) => traces.intern(traceId))));
    } else if (Array.isArray(column[0])) {
      const [labels, refs] = column as LabelColumn;
      const dictionary = this.getDictionary(name);
      const labelCodes = labels.map((label) => (label === 0 ? 0 : dictionary.intern(label)));
      const codes = new Int32Array(segment.callCount);
      for (let row = 0; row < refs.length; row++) codes[row] = labelCodes[refs[row] as number] as number;
      segment.codes.set(name, codes);
    } else {
      segment.numbers.set(name, new Float64Array(column as number[]));
    }
  }

  /** Decodes the columns `names`, or all of them. */
  decodeSegment(encoded: EncodedSegment, names?: readonly string[]): Segment {
    const segment = createSegment(encoded);
    for (const [name, data] of encoded.columns)
      if (names?.includes(name) ?? true) this.decodeColumn(segment, name, data);
    return segment;
  }
}

/** The calls of a range of days. `segments` are ordered by day, then by posting. */
export interface CallSet {
  index: CallIndex;
  segments: readonly Segment[];
}
