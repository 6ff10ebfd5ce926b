import { type Part, PartCache } from './part-cache.js';
import { createScanner } from './scan/scanner.js';
import { type SpanParts, SpanReader } from './span-reader.js';
import type { CountTokens } from './token-counter.js';
import { type ContentDigest, type RecordedContent, SLOTS, type SpanText } from './types.js';

/** Digests `records[i]`, the text of `items[i]`. */
export type BatchDigester = (
  items: { traceId: string }[],
  records: (RecordedContent[] | undefined)[],
) => (ContentDigest | undefined)[];

const isAttachment = ({ text }: Part): boolean => text.kind === 'image' || text.kind === 'file';

function countAttachments(parts: Part[], { images, files } = { images: 0, files: 0 }) {
  const countParts = (kind: string) => parts.filter(({ text }) => text.kind === kind).length;
  return { images: images + countParts('image'), files: files + countParts('file') };
}

export function createBatchDigester(key: Uint8Array, countTokens: CountTokens): BatchDigester {
  const cache = new PartCache(key, countTokens);
  const reader = new SpanReader(cache);
  const scanner = createScanner(key);

  function toDigest(spanParts: SpanParts): ContentDigest | undefined {
    let digest: ContentDigest | undefined;
    const text: SpanText = {};
    for (const slot of SLOTS) {
      let parts = spanParts[slot];
      if (parts === undefined) continue;
      if (parts.some(isAttachment)) {
        const isInput = slot === 'input' || slot === 'system';
        if (isInput) digest = { ...digest, attachments: countAttachments(parts, digest?.attachments) };
        parts = parts.filter((part) => !isAttachment(part));
        if (parts.length === 0 && !isInput) continue;
      }
      digest ??= {};
      digest[slot] = parts.map((part) => part.digest);
      text[slot] = parts.map((part) => part.text);
    }
    const scan = digest && scanner.scanSpan(text);
    if (digest && scan) digest.scan = scan;
    return digest;
  }

  return (items, records) => {
    const spanParts = items.map(({ traceId }, index) => records[index] && reader.read(traceId, records[index]));
    const unscanned = cache.takeUnscanned();
    const scans = scanner.scanParts(unscanned.map((part) => part.text));
    unscanned.forEach(({ digest }, index) => {
      if (scans[index] !== undefined) digest.scan = scans[index];
    });
    return spanParts.map((parts) => parts && toDigest(parts));
  };
}
