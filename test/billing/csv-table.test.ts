import { expect, test } from 'vitest';
import { createCsvTable, toNumericCell } from '../../src/billing/exports/csv-table.js';

const table = createCsvTable(['name', 'usd']);

test.each([
  ['plain text ', 'plain text '],
  ['a,b', '"a,b"'],
  ['a"b', '"a""b"'],
  ['a;b', '"a;b"'],
  ['a\tb', '"a\tb"'],
  ['a\rb', '"a\rb"'],
  ['a\nb', '"a\nb"'],
  ['=1', "'=1"],
  ['＝1', "'＝1"],
  ['a;=1', `"a;'=1"`],
  ['"+1', `"'""+1"`],
  ['', ''],
])('formats the text %j as %j', (name, expected) => {
  expect(table.formatRows([{ name, usd: toNumericCell('-1') }])).toBe(`${expected},-1\r\n`);
});

test('formats the header, omitted columns and an empty batch', () => {
  expect(table.header).toBe('name,usd\r\n');
  expect(table.formatRows([{}, { usd: toNumericCell(0) }])).toBe(',\r\n,0\r\n');
  expect(table.formatRows([])).toBe('');
});
