import { computeRowId } from '../common/hash.js';
import type { Db } from '../database/connection.js';
import { insertDeadLetters } from '../traces/dead-letter-repository.js';
import { insertPendingSpans } from '../traces/pending-repository.js';
import type { EncodedTrace } from '../traces/span-codec.js';
import type { DigestedBatch } from './digest.js';

const WRITE_CONCURRENCY = 2;
const MAX_GROUP_BYTES = 4 * 2 ** 20;

interface QueuedWrite {
  encodedTraces: EncodedTrace[];
  resolve: () => void;
  reject: (error: unknown) => void;
}

const countEncodedBytes = (encodedTraces: readonly EncodedTrace[]): number =>
  encodedTraces.reduce((total, { encodedSpans }) => total + encodedSpans.length, 0);

/** Stores digested batches with group commit: batches that arrive during a commit share the next one. */
export class BatchWriter {
  readonly #queue: QueuedWrite[] = [];
  #activeWriteCount = 0;

  constructor(private readonly db: Db) {}

  /** Resolves once the batch is committed. */
  async write({ encodedTraces, deadLetters }: DigestedBatch, principal: string | undefined): Promise<void> {
    if (deadLetters.length > 0) {
      const batchId = computeRowId(
        encodedTraces,
        deadLetters.map(({ startUs: _, ...record }) => record),
      );
      const startByTrace = new Map(encodedTraces.map((trace) => [trace.traceId, trace.startUs]));
      const entries = deadLetters.map(({ traceId, spanId, reason, ...record }, index) => {
        // A record with no valid time is dated by its trace, or else by its batch.
        const startUs = record.startUs ?? startByTrace.get(traceId ?? '') ?? encodedTraces[0]?.startUs;
        const hasIds = traceId !== undefined && spanId !== undefined;
        return {
          principal,
          traceId,
          spanId,
          reason,
          startUs,
          spans: 1,
          ...(!hasIds && { origin: `${batchId}#${index}` }),
        };
      });
      await insertDeadLetters(this.db, entries);
    }
    if (encodedTraces.length === 0) return;
    await new Promise<void>((resolve, reject) => {
      this.#queue.push({ encodedTraces, resolve, reject });
      if (this.#activeWriteCount < WRITE_CONCURRENCY) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#activeWriteCount += 1;
    while (this.#queue.length > 0) {
      let bytes = 0;
      const lastIndex = this.#queue.findIndex(({ encodedTraces }) => {
        bytes += countEncodedBytes(encodedTraces);
        return bytes >= MAX_GROUP_BYTES;
      });
      const group = this.#queue.splice(0, lastIndex === -1 ? Infinity : lastIndex + 1);
      try {
        await insertPendingSpans(
          this.db,
          group.flatMap(({ encodedTraces }) => encodedTraces),
        );
        for (const { resolve } of group) resolve();
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
    }
    this.#activeWriteCount -= 1;
  }
}
