import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { updateCliReference } from '../../scripts/generate-cli-reference.js';

const page = readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8');

test('docs/cli.md matches the command definitions', () => {
  expect(page, 'docs/cli.md is stale: run `npm run docs`').toBe(updateCliReference(page));
});

test('regenerates an edited reference and keeps the text around it', () => {
  const editedPage = page.replace('`--respondent-pays <usd>`', '`--removed`');
  expect(editedPage).not.toBe(page);
  expect(updateCliReference(`before\n${editedPage}after\n`)).toBe(`before\n${page}after\n`);
});

test('rejects a page without markers', () => {
  expect(() => updateCliReference('# The command line\n')).toThrow('BEGIN GENERATED');
});
