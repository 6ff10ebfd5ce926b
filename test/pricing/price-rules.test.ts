import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parsePriceFile } from '../../src/pricing/price-file.js';
import { getRuleKey } from '../../src/pricing/rule-key.js';
import { priceRuleSchema } from '../../src/pricing/rule-schema.js';
import { getRuleWarnings } from '../../src/pricing/rule-warnings.js';
import { createTestPriceBook, parseTimeUs } from '../support/prices.js';

const sample = readFileSync('test/fixtures/prices/prices.yaml', 'utf8');
const parseRules = (text) => parsePriceFile(text, 'prices.yaml');
const createRateYaml = (lines) =>
  `rates:\n  - provider: openai\n    model: m\n${lines.map((line) => `    ${line}\n`).join('')}`;

it('parses rules that round-trip through JSON', () => {
  const rules = parseRules(sample);
  expect(rules.map(getRuleKey)).toEqual([
    'rate,openai,gpt-4o,from=2026-11-01',
    'rate,self-hosted,llama-3.3-70b',
    'discount,anthropic',
    'alias,prod-chat',
  ]);
  expect(JSON.parse(JSON.stringify(rules)).map((rule) => priceRuleSchema.parse(rule))).toEqual(rules);
});

it('keeps digits that a float would lose', () => {
  const [{ prices }] = parseRules(createRateYaml(['prices: { web_search: 999999999.123456789, Cache Read: $.50 }']));
  expect(prices).toEqual({ webSearch: '999999999.123456789', cacheRead: '0.5' });
});

it('reads the same after a BOM, CRLF and blank lines, and reads an empty file as no rules', () => {
  expect(parseRules(`\uFEFF---\r\n${sample.replaceAll('\n', '\r\n\r\n')}`)).toEqual(parseRules(sample));
  expect(parseRules(sample.replaceAll('\n', '\r').replaceAll(': ', ':\u00a0'))).toEqual(parseRules(sample));
  expect(parseRules('# nothing yet\n')).toEqual([]);
});

it.each([
  [createRateYaml(['prices:', '  input: 2,50']), /line 5: prices.input must be dollars for a million tokens.*"2,50"/],
  [createRateYaml(['prices: { input: 2,50 }']), /line 4: "50" is not one of input/],
  [createRateYaml(['prices: { input: 0.0000025 }']), /line 4: .*at most 6 decimals/],
  [createRateYaml(['prices: { input: -1 }']), /line 4: prices.input must be/],
  [createRateYaml(['prices:', '  inptu: 1']), /line 5: "inptu" is not one of input, cacheRead/],
  [createRateYaml(['from: 01/11/2026', 'prices: { input: 1 }']), /line 4: from must be a date such as 2026-11-01/],
  [createRateYaml(['from: 2026-11-02', 'until: 2026-11-01', 'prices: { input: 1 }']), /line 5: until must be after/],
  [createRateYaml([]), /line 2: prices is missing/],
  ['discounts:\n  - { provider: a, percent: 101 }', /line 2: percent must be at most 100/],
  [
    'discounts:\n  - { provider: a, percent: 1 }\n  - { provider: A, percent: 2 }',
    /line 3: .*contradicts the one on line 2/,
  ],
  ['aliases:\n  - name: a', /line 2: the alias needs a model, a provider or both/],
  ['rate:\n  - a', /"rate" is not one of rates/],
  ['rates:\n  provider: a', /rates must be a list/],
  ['rates:\n\t- provider: a', /line 2: Tabs are not allowed/],
  ['rates: [\n', /prices.yaml, line \d/],
])('names the line and cause in %j', (text, message) => {
  expect(() => parseRules(text)).toThrow(message);
});

it('warns of rules that a misspelling leaves without effect', () => {
  const getWarnings = (text) => getRuleWarnings(createTestPriceBook(text), parseRules(text), parseTimeUs('2026-11-10'));
  expect(getWarnings(sample)).toEqual([]);
  expect(
    getWarnings(`
rates: [{ provider: opnai, model: gpt-4o, prices: { input: 1 } }]
discounts: [{ provider: antropic, percent: 5 }, { provider: openai, model: gpt4o, percent: 5 }, { provider: Bedrock, percent: 5 }]
aliases: [{ name: prod, model: gpt4o }]`),
  ).toEqual([
    expect.stringMatching(/^rate,opnai,gpt-4o: .*billed by "opnai".*openai/),
    expect.stringMatching(/^discount,antropic: /),
    expect.stringMatching(/^discount,openai,gpt4o: /),
    expect.stringMatching(/^alias,prod: /),
  ]);
});
