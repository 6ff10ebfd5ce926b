import type { SpanScan } from './scan/types.js';
import { decodeSegments } from './segment-marks.js';
import { type ContentDigest, type PartDigest, SLOTS } from './types.js';

/** Slightly below the ratio of English prose, so that the word count is underestimated. */
const WORDS_PER_TOKEN = 0.7;

/** Joins a span's digest with those of its log records, which must be in time order. */
export function joinContentDigests(digests: ContentDigest[]): ContentDigest {
  if (digests.length === 1) return digests[0] as ContentDigest;
  const joined: ContentDigest = {};
  for (const slot of SLOTS) {
    const lists = digests.map((digest) => digest[slot]).filter((parts) => parts !== undefined);
    if (lists.length > 0) joined[slot] = joinParts(lists);
  }
  for (const { attachments } of digests) {
    if (attachments === undefined) continue;
    const { images = 0, files = 0 } = joined.attachments ?? {};
    joined.attachments = { images: images + attachments.images, files: files + attachments.files };
  }
  for (const { scan } of digests) if (scan !== undefined) joined.scan = { ...scan, ...joined.scan };
  const scannedTogether = digests.some(({ system, output }) => system && output);
  const promptEcho = scannedTogether ? undefined : estimateEcho(joined);
  if (promptEcho) joined.scan = { ...joined.scan, promptEcho };
  return joined;
}

/** A system prompt and an output that came in different records can be compared only by their marks. */
function estimateEcho({ system, output }: ContentDigest): SpanScan['promptEcho'] {
  if (!system || !output) return undefined;
  const getSegments = (parts: PartDigest[]) => parts.flatMap(({ marks }) => (marks ? [...decodeSegments(marks)] : []));
  const promptSegments = new Map(getSegments(system));
  const echoedSegments = getSegments(output).filter(([mark]) => promptSegments.has(mark));
  const tokens = echoedSegments.reduce((sum, [, segment]) => sum + segment.tokens, 0);
  return (
    echoedSegments[0] && {
      words: Math.floor(tokens * WORDS_PER_TOKEN),
      passage: (echoedSegments[0][0] >>> 0).toString(36),
    }
  );
}

/** An emitter may record the same messages both as one list and individually. Those duplicates are counted once. */
function joinParts(lists: PartDigest[][]): PartDigest[] {
  const longestIndex = lists.reduce(
    (best, list, index) => (list.length > (lists[best]?.length ?? 0) ? index : best),
    0,
  );
  const hashCounts = new Map<string, number>();
  for (const { hash } of lists[longestIndex] ?? []) hashCounts.set(hash, (hashCounts.get(hash) ?? 0) + 1);
  const isNew = ({ hash }: PartDigest) => {
    const remaining = hashCounts.get(hash) ?? 0;
    if (remaining > 0) hashCounts.set(hash, remaining - 1);
    return remaining === 0;
  };
  return lists.flatMap((list, index) => (index === longestIndex ? list : list.filter(isNew)));
}
