import type { BatchDigester } from '../content/batch-digester.js';
import type { KeyedHash } from '../content/keyed-hash.js';
import { loadTokenCounter } from '../content/token-counter.js';
import type { ContentDigest, RecordedContent } from '../content/types.js';
import { extractLogContent, extractSpanContent } from '../dialects/extract-content.js';
import type { LogRecord, Span } from '../formats/span.js';
import { createDimensionHash } from './dimensions.js';

/**
 * Returns one digest per span or log record, or undefined if it has no text. A digest depends only on that item and the
 * key.
 */
export interface Digester {
  digest(spans: Span[]): Promise<(ContentDigest | undefined)[]>;
  digestLogs(records: LogRecord[]): Promise<(ContentDigest | undefined)[]>;
  hashDimensionValue: KeyedHash;
}

export function createDigester(key: Uint8Array): Digester {
  let digester: BatchDigester | undefined;

  async function digestAll<Item extends { traceId: string }>(
    items: Item[],
    extractContent: (item: Item) => RecordedContent[] | undefined,
  ): Promise<(ContentDigest | undefined)[]> {
    const records = items.map(extractContent);
    if (records.every((record) => record === undefined)) return records;
    // The tokenizer and the scan rules are slow to load, and much traffic has no text.
    const [{ createBatchDigester }, countTokens] = await Promise.all([
      import('../content/batch-digester.js'),
      loadTokenCounter(),
    ]);
    digester ??= createBatchDigester(key, countTokens);
    try {
      return digester(items, records);
    } catch (error) {
      // Discard the digester: its caches may now hold parts that were never scanned.
      digester = undefined;
      throw error;
    }
  }

  return {
    digest: (spans) => digestAll(spans, extractSpanContent),
    digestLogs: (records) => digestAll(records, extractLogContent),
    hashDimensionValue: createDimensionHash(key),
  };
}
