import { MIB } from '../formats/limits.js';
import type { DigestedBatch } from '../ingest/digest.js';
import type { DigestedPage, StoredObject } from './connector.js';
import type { TimeRange } from './time-ranges.js';

const MAX_BUFFERED_BYTES = 2 * MIB;

/** Collects the pages of a window until they are committed together. */
export class PageBuffer {
  #pages: DigestedPage[] = [];
  #byteCount = 0;
  #completedObjects: (StoredObject & { excludedRange: TimeRange | undefined })[] = [];
  /** The state of the object that is being read, whose pages may span several commits. */
  #object = { excludedRange: undefined as TimeRange | undefined, hasProblem: false };

  add(page: DigestedPage): void {
    this.#pages.push(page);
    for (const { encodedSpans } of page.batch?.encodedTraces ?? []) this.#byteCount += encodedSpans.length;
    if (page.object) this.#trackObject(page.object, page);
  }

  isFull(): boolean {
    return this.#byteCount >= MAX_BUFFERED_BYTES;
  }

  drain() {
    const pages = this.#pages.splice(0);
    this.#byteCount = 0;
    const batches = pages.flatMap((page) => page.batch ?? []);
    const batch: DigestedBatch = {
      encodedTraces: batches.flatMap(({ encodedTraces }) => encodedTraces),
      deadLetters: batches.flatMap(({ deadLetters }) => deadLetters),
      recordCount: batches.reduce((total, { recordCount }) => total + recordCount, 0),
      spanCount: batches.reduce((total, { spanCount }) => total + spanCount, 0),
    };
    const firstSpanUs = batch.encodedTraces.reduce((first, { startUs }) => Math.min(first, startUs), Infinity);
    const progress = {
      cursor: pages.findLast((page) => page.cursor !== undefined)?.cursor ?? null,
      problem: pages.find((page) => page.problem !== undefined)?.problem ?? null,
      spanCount: batch.spanCount,
      deadLetterCount: batch.deadLetters.length,
      firstSpanMs: firstSpanUs === Infinity ? null : Math.floor(firstSpanUs / 1000),
    };
    return { batch, progress, objects: this.#completedObjects.splice(0) };
  }

  /** An object with a problem is not recorded, so that the next sync reads it again. */
  #trackObject(object: StoredObject, { batch, problem, cursor }: DigestedPage): void {
    const state = this.#object;
    state.hasProblem ||= problem !== undefined;
    if (batch?.excludedRange) {
      const { fromMs, toMs } = state.excludedRange ?? batch.excludedRange;
      state.excludedRange = {
        fromMs: Math.min(fromMs, batch.excludedRange.fromMs),
        toMs: Math.max(toMs, batch.excludedRange.toMs),
      };
    }
    if (cursor === undefined) return;
    if (!state.hasProblem) this.#completedObjects.push({ ...object, excludedRange: state.excludedRange });
    this.#object = { excludedRange: undefined, hasProblem: false };
  }
}
