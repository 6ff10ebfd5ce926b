import { appendFileSync, createReadStream, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { compareText } from '../common/compare.js';
import { DAY_MS } from '../common/time.js';
import type { EncodedTrace } from '../traces/span-codec.js';

const DEFAULT_MEMORY_BYTES = 128 * 2 ** 20;
/** The memory that an entry takes in addition to its encoded text. */
const OVERHEAD_BYTES_PER_ENTRY = 400;
export const ID_DIGITS = 32;
/** A day, 15 minutes, 10 seconds, 100 milliseconds and 1 millisecond. */
const BUCKET_WIDTHS_US = [DAY_MS * 1000, 900e6, 10e6, 100e3, 1e3];

export type TraceEntries = [EncodedTrace, ...EncodedTrace[]];

const getMemoryBytes = (entry: EncodedTrace): number => entry.encodedSpans.length + OVERHEAD_BYTES_PER_ENTRY;

const getStartUs = (entries: TraceEntries): number =>
  entries.reduce((first, entry) => Math.min(first, entry.startUs), Infinity);

async function* readLines<T>(file: string): AsyncGenerator<T> {
  for await (const line of createInterface({ input: createReadStream(file) })) yield JSON.parse(line) as T;
}

function appendLines<T>(directory: string, items: Iterable<T>, getFileName: (item: T) => string): void {
  for (const [file, group] of Map.groupBy(items, getFileName)) {
    appendFileSync(join(directory, file), group.map((item) => `${JSON.stringify(item)}\n`).join(''));
  }
}

const sortTraces = (traces: TraceEntries[]): TraceEntries[] =>
  traces
    .map((entries) => ({ entries, startUs: getStartUs(entries) }))
    .sort((a, b) => a.startUs - b.startUs || compareText(a.entries[0].traceId, b.entries[0].traceId))
    .map(({ entries }) => entries);

/** Reads a file of traces in chunks of about `maxBytes`. */
async function* readTraceChunks(file: string, maxBytes: number): AsyncGenerator<TraceEntries[]> {
  let chunk: TraceEntries[] = [];
  let bytes = 0;
  for await (const entries of readLines<TraceEntries>(file)) {
    chunk.push(entries);
    for (const entry of entries) bytes += getMemoryBytes(entry);
    if (bytes < maxBytes) continue;
    yield chunk;
    chunk = [];
    bytes = 0;
  }
  yield chunk;
}

/** A bucket sort on start time. A bucket that does not fit in memory is partitioned again at the next level. */
async function* sortOnDisk(
  chunks: AsyncIterable<TraceEntries[]>,
  parentDirectory: string,
  memoryBytes: number,
  level = 0,
): AsyncGenerator<TraceEntries[]> {
  const widthUs = BUCKET_WIDTHS_US[level];
  if (widthUs === undefined) {
    // More than `memoryBytes` of traces start in one millisecond. The memory bound takes priority over their order.
    for await (const traces of chunks) yield sortTraces(traces);
    return;
  }
  const directory = mkdtempSync(join(parentDirectory, '.buckets-'));
  for await (const traces of chunks) {
    appendLines(directory, traces, (entries) => `${Math.floor(getStartUs(entries) / widthUs)}`);
  }
  for (const bucket of readdirSync(directory).sort((a, b) => Number(a) - Number(b))) {
    const file = join(directory, bucket);
    // Parsed entries take up to twice their size on disk.
    if (2 * statSync(file).size <= memoryBytes) yield sortTraces(await Array.fromAsync(readLines<TraceEntries>(file)));
    else yield* sortOnDisk(readTraceChunks(file, memoryBytes / 8), directory, memoryBytes, level + 1);
    rmSync(file);
  }
}

/**
 * Groups entries by id in bounded memory. Above `memoryBytes` it partitions them into temporary files by two digits of
 * the id, and then spools each file recursively by the next two.
 */
export class Spool {
  #entries: EncodedTrace[] = [];
  #bytes = 0;
  #directory: string | undefined;

  constructor(
    private readonly memoryBytes = DEFAULT_MEMORY_BYTES,
    /** 32 hex digits. */
    private readonly getId = (entry: EncodedTrace): string => entry.traceId,
    private readonly digitsUsed = 0,
    /** The directory of the parent spool. */
    private readonly parentDirectory?: string,
  ) {}

  add(entries: readonly EncodedTrace[]): void {
    for (const entry of entries) {
      this.#entries.push(entry);
      this.#bytes += getMemoryBytes(entry);
    }
    if (this.#bytes > this.memoryBytes && this.digitsUsed < ID_DIGITS) this.#spill();
  }

  /** Yields every entry added so far, unordered, without removing any. */
  async *readEntries(): AsyncGenerator<EncodedTrace[]> {
    yield this.#entries;
    for (const file of this.#listFiles()) for await (const entry of readLines<EncodedTrace>(file)) yield [entry];
  }

  /** Drains the spool, yielding the traces in order of start time and then id, as a ledger orders them. */
  async *drainTraces(): AsyncGenerator<TraceEntries[]> {
    if (this.#directory) yield* sortOnDisk(this.drainGroups(), this.#directory, this.memoryBytes);
    else yield sortTraces(this.#drainMemory());
  }

  readonly [Symbol.dispose] = (): void => {
    process.off('exit', this[Symbol.dispose]);
    if (this.#directory) rmSync(this.#directory, { recursive: true, force: true });
  };

  #drainMemory(): TraceEntries[] {
    return [...Map.groupBy(this.#entries.splice(0), this.getId).values()];
  }

  /** Drains the spool, yielding the entries grouped by id, unordered. */
  async *drainGroups(): AsyncGenerator<TraceEntries[]> {
    if (!this.#directory) {
      yield this.#drainMemory();
      return;
    }
    this.#spill();
    for (const file of this.#listFiles()) {
      using part = new Spool(this.memoryBytes, this.getId, this.digitsUsed + 2, this.#directory);
      for await (const entry of readLines<EncodedTrace>(file)) part.add([entry]);
      rmSync(file);
      yield* part.drainGroups();
    }
  }

  #listFiles(): string[] {
    const directory = this.#directory;
    const names = directory ? readdirSync(directory).filter((name) => !name.startsWith('.')) : [];
    return names.sort().map((name) => join(directory as string, name));
  }

  #spill(): void {
    if (!this.#directory) {
      this.#directory = mkdtempSync(
        this.parentDirectory ? join(this.parentDirectory, '.part-') : join(tmpdir(), 'spanledger-check-'),
      );
      if (!this.parentDirectory) process.once('exit', this[Symbol.dispose]);
    }
    // The last digits are random even in ids that begin with a time.
    const end = ID_DIGITS - this.digitsUsed;
    appendLines(this.#directory, this.#entries.splice(0), (entry) => this.getId(entry).slice(end - 2, end));
    this.#bytes = 0;
  }
}
