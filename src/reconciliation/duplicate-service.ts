import { createCountDuplicates, getCountKey } from '../calls/count-duplicates.js';
import { getResponseKey, isCrossTraceDuplicate, pairResponseReports } from '../calls/cross-trace-duplicates.js';
import type { NormalizedSpan } from '../calls/types.js';
import type { Db, Trx } from '../database/connection.js';
import { findLastUnpairedId, findUnlinkedCounts, takeUnpairedCounts } from '../traces/count-repository.js';
import { insertPendingSpans, lockWindowCreation } from '../traces/pending-repository.js';
import {
  findAllEncodedSpans,
  findRepeatedResponseRange,
  saveResponseTraces,
  takeRepeatedResponses,
} from '../traces/response-repository.js';
import { decodeNormalizedSpans, encodeNormalizedSpans, encodeSpansByTrace } from '../traces/span-codec.js';

const RESPONSES_PER_TRANSACTION = 2000;
const COUNT_ROWS_PER_TRANSACTION = 500;
const TRACES_PER_QUERY = 4000;

/** Adds cross-trace duplicates to the traces that may report one call, which makes those traces pending. */
export async function pairResponses(db: Db): Promise<void> {
  const { firstId, lastId } = await findRepeatedResponseRange(db);
  for (let fromId = firstId ?? Infinity; fromId <= lastId; fromId += RESPONSES_PER_TRANSACTION) {
    await db.transaction().execute((trx) => pairResponseBatch(trx, fromId));
  }
  const lastCountId = await findLastUnpairedId(db);
  for (let hasMore = lastCountId !== null; hasMore;) {
    hasMore = await db.transaction().execute((trx) => pairCountBatch(trx, lastCountId as number));
  }
}

async function pairResponseBatch(trx: Trx, fromId: number): Promise<void> {
  await lockWindowCreation(trx);
  const responses = await takeRepeatedResponses(trx, fromId, fromId + RESPONSES_PER_TRANSACTION);
  if (!responses[0]) return;
  const { spansByKey, knownDuplicates } = await loadSpansByKey(trx, responses, getResponseKey);
  const pairings = Array.from(spansByKey, ([key, spans]) => ({ key, ...pairResponseReports(spans) }));
  await saveResponseTraces(trx, pairings);
  const duplicates = pairings.flatMap((pairing) => pairing.duplicates);
  await insertDuplicates(trx, duplicates, knownDuplicates, responses[0].receivedAt);
}

/** Returns whether more rows may be waiting. */
async function pairCountBatch(trx: Trx, lastId: number): Promise<boolean> {
  await lockWindowCreation(trx);
  const rows = await takeUnpairedCounts(trx, lastId, COUNT_ROWS_PER_TRANSACTION);
  if (!rows[0]) return false;
  const groups = await findUnlinkedCounts(
    trx,
    rows.map(({ id }) => id),
  );
  const { spansByKey, knownDuplicates } = await loadSpansByKey(trx, groups, getCountKey);
  const duplicates = [...spansByKey.values()].flatMap(createCountDuplicates);
  await insertDuplicates(trx, duplicates, knownDuplicates, rows[0].receivedAt);
  return rows.length === COUNT_ROWS_PER_TRANSACTION;
}

const getDuplicateKey = (duplicate: NormalizedSpan): string => duplicate.traceId + encodeNormalizedSpans([duplicate]);

/** Duplicates get the arrival time of the spans that caused them, so that the same run takes them. */
async function insertDuplicates(trx: Trx, duplicates: NormalizedSpan[], known: Set<string>, receivedAt: string) {
  const added = duplicates.filter((duplicate) => !known.has(getDuplicateKey(duplicate)));
  await insertPendingSpans(trx, encodeSpansByTrace(added), receivedAt);
}

/** Loads the spans that have one of the groups' keys, and identifies the duplicates that their traces already hold. */
async function loadSpansByKey(
  db: Db,
  groups: readonly { key: number; traceIds: string[] }[],
  getKey: (span: NormalizedSpan) => number | undefined,
) {
  const spansByKey = new Map<number, NormalizedSpan[]>(groups.map(({ key }) => [key, []]));
  const knownDuplicates = new Set<string>();
  const traceIds = [...new Set(groups.flatMap((group) => group.traceIds))];
  for (let start = 0; start < traceIds.length; start += TRACES_PER_QUERY) {
    for (const span of await loadSpans(db, traceIds.slice(start, start + TRACES_PER_QUERY))) {
      if (isCrossTraceDuplicate(span)) knownDuplicates.add(getDuplicateKey(span));
      else spansByKey.get(getKey(span) ?? -1)?.push({ ...span, content: undefined });
    }
  }
  return { spansByKey, knownDuplicates };
}

async function loadSpans(db: Db, traceIds: string[]): Promise<NormalizedSpan[]> {
  return (await findAllEncodedSpans(db, traceIds)).flatMap(({ traceId, encodedSpans }) => {
    try {
      return decodeNormalizedSpans(traceId, encodedSpans);
    } catch {
      // The trace's window dead-letters an undecodable row.
      return [];
    }
  });
}
