import type { NormalizedSpan } from '../calls/types.js';
import type { Day } from '../common/time.js';
import type { Db } from '../database/connection.js';
import { lockWindowCreation } from './pending-repository.js';
import { listPrunableTraces, savePrunedTraces } from './retention-repository.js';
import { decodeNormalizedSpans, deduplicateCopies, encodeNormalizedSpans } from './span-codec.js';

const TRACES_PER_BATCH = 1000;

/** Keeps the fields that identify each span and call, so that a span that is sent again is not billed again. */
function stripSpanDetail(copies: NormalizedSpan[]): NormalizedSpan[] {
  const spans = copies.filter((copy) => copy.role !== 'log');
  // A trace may consist of log records only, and its encoded spans must not be empty.
  const keptSpans = spans.length > 0 ? spans : copies.slice(0, 1);
  return deduplicateCopies(
    keptSpans.map((span) => ({ ...span, content: undefined, scores: undefined, ancestor: undefined })),
  );
}

/**
 * Drops the content digests and scores of traces that ended before the day `before`, and returns the number of traces.
 * Their records are not changed.
 */
export async function pruneTraces(db: Db, before: Day): Promise<number> {
  let prunedCount = 0;
  for (let from: Day = '0001-01-01'; ;) {
    const batch = await db.transaction().execute(async (trx) => {
      await lockWindowCreation(trx);
      const traces = await listPrunableTraces(trx, { from, before }, TRACES_PER_BATCH);
      const prunedTraces = traces.map(({ traceId, encodedSpans }) => ({
        traceId,
        encodedSpans: encodeNormalizedSpans(stripSpanDetail(decodeNormalizedSpans(traceId, encodedSpans))),
      }));
      await savePrunedTraces(trx, prunedTraces);
      return traces;
    });
    prunedCount += batch.length;
    const lastOfFullBatch = batch[TRACES_PER_BATCH - 1];
    if (!lastOfFullBatch) return prunedCount;
    from = lastOfFullBatch.lastDay;
  }
}
