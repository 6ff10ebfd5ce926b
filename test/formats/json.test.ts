import { expect, test } from 'vitest';
import { JsonScanner } from '../../src/formats/json.js';
import { MAX_DOCUMENT_JSON_VALUES, MAX_VALUES } from '../../src/formats/limits.js';

/** Scans an array of `count` copies of `item`, in chunks as a file is read. */
function scanArray(item: string, count: number) {
  const scanner = new JsonScanner(MAX_DOCUMENT_JSON_VALUES);
  const chunk = Buffer.from(`${item},`.repeat(1000));
  scanner.scan(Buffer.from('{"resourceSpans":['));
  for (let scannedCount = 0; scannedCount < count; scannedCount += 1000) scanner.scan(chunk);
  return scanner.scan(Buffer.from('{}]}'));
}

test('rejects millions of empty objects in a file before parsing them', () => {
  expect(() => scanArray('{}', 15_000_000)).toThrow('more than the limit of 4,000,000 JSON objects and arrays');
});

test("accepts more objects than a request's limit if they are as large as real attributes", () => {
  expect(scanArray('{"key":"gen_ai.x","value":{"intValue":"1"}}', MAX_VALUES / 2 + 100_000)).toBe(4);
});
