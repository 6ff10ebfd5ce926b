import { expect, test } from 'vitest';
import { CONTENT_SOURCES, DIALECTS } from '../../src/dialects/registry.js';

test('dialects and content sources each fit in a 32-bit mask', () => {
  expect(DIALECTS.length).toBeLessThanOrEqual(32);
  expect(CONTENT_SOURCES.length).toBeLessThanOrEqual(32);
});

test('content sources have distinct ranks', () => {
  expect(new Set(CONTENT_SOURCES.map(({ rank }) => rank)).size).toBe(CONTENT_SOURCES.length);
});

test('every dialect with a parse function has a pattern that selects it', () => {
  const unreachable = DIALECTS.filter(({ parse, scope, spanName, marker }) => parse && !(scope ?? spanName ?? marker));
  expect(unreachable).toEqual([]);
});
