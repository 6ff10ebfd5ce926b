import { readdirSync, readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseBills } from '../../src/billing/bills/bill-parser.js';
import { isSameSource } from '../../src/billing/bills/formats/report-merge.js';
import { UserError } from '../../src/common/errors.js';
import { sumMoney, toUsd } from '../../src/common/money.js';
import { createTestPriceBook } from '../support/prices.js';

const testPriceBook = createTestPriceBook();
const FIXTURE_DIRECTORY = 'test/fixtures/bills';
const readFixture = (name) => readFileSync(`${FIXTURE_DIRECTORY}/${name}`, 'utf8');
const toText = (content) => (typeof content === 'string' ? content : JSON.stringify(content, null, 1));
const parseContents = (contents, options) =>
  parseBills(
    contents.map((content, index) => ({ name: `file${index + 1}`, text: toText(content) })),
    testPriceBook,
    options,
  );
const summarizeLines = (...contents) =>
  parseContents(contents).reports.flatMap(({ provider, lines }) =>
    lines.map(({ day, model, tier, bucket, amount, quantity }) =>
      [day.slice(5), provider, model, tier, bucket, amount === undefined ? undefined : `$${toUsd(amount)}`, quantity]
        .filter((part) => part !== undefined)
        .join(' '),
    ),
  );
const calculateTotal = (contents, options) =>
  toUsd(
    sumMoney(parseContents(contents, options).reports.flatMap((report) => report.lines.map(({ amount }) => amount))),
  );
const stringify = (value) => JSON.stringify(value, (_key, field) => (typeof field === 'bigint' ? `${field}` : field));

describe('formats', () => {
  it.each([
    [
      'openai-cost.json',
      ['11-02 openai gpt-4o standard input $12345678.123456789012', '11-02 openai gpt-audio standard audioOutput $0'],
    ],
    [
      'openai-cost.csv',
      [
        '11-02 openai gpt-5-mini standard cacheRead $0 0',
        '11-02 openai gpt-5-mini standard input $1250.5 5002000000',
        '11-03 openai gpt-5.4 priority output $0.003 100',
        '11-03 openai webSearch $0.05 5',
      ],
    ],
    [
      'openai-usage.csv',
      [
        '11-02 openai gpt-4o standard cacheRead 9000',
        '11-02 openai gpt-4o standard input 50000',
        '11-02 openai gpt-4o standard output 1234',
        '11-03 openai gpt-audio batch audioInput 800',
        '11-03 openai gpt-audio batch audioOutput 450',
        '11-03 openai gpt-audio batch input 200',
        '11-03 openai gpt-audio batch output 50',
      ],
    ],
    [
      'anthropic-cost.csv',
      [
        '11-02 anthropic claude-haiku-4-5 standard input $1080.9',
        '11-02 anthropic claude-sonnet-4-5 standard cacheWrite1h $16.2',
        '11-13 anthropic claude-3-5-haiku-latest batch output $0.18',
        '11-13 anthropic webSearch $0.02',
      ],
    ],
    [
      'focus.csv',
      [
        '11-01 aws amazon.nova-lite-v1:0 standard output $-0.24 -1000000',
        '11-02 aws global.anthropic.claude-haiku-4-5-20251001-v1:0 standard cacheWrite1h $2 1000000',
        '11-02 aws regional.anthropic.claude-haiku-4-5-20251001-v1:0 standard input $2.75 2500000',
        '11-15 azure gpt-4o-mini standard cacheRead $0.075 1000000',
        '11-30 google gemini-2.5-flash standard output $2.5 1000000',
      ],
    ],
    [
      'plain.csv',
      [
        '11-02 anthropic claude-sonnet-4-5 $0.125',
        '11-30 aws regional.anthropic.claude-sonnet-4-5-20250929-v1:0 $7',
        '11-02 openai gpt-4o $1234.56',
        '11-13 openai gpt-4o $-20.5',
      ],
    ],
  ])('reads %s', (name, expected) => {
    expect(summarizeLines(readFixture(name))).toEqual(expected);
  });

  const day = { starting_at: '2026-11-02T00:00:00Z', ending_at: '2026-11-03T00:00:00Z' };
  const group = { model: 'claude-haiku-4-5-20251001', service_tier: 'standard' };

  it("reads Anthropic's amounts as cents, from both of its APIs", () => {
    const cost = { amount: '123.456', currency: 'USD' };
    const typed = { ...group, token_type: 'cache_creation.ephemeral_1h_input_tokens' };
    const expected = ['11-02 anthropic claude-haiku-4-5 standard cacheWrite1h $1.23456'];
    expect(summarizeLines({ data: [{ ...day, results: [{ ...typed, ...cost }] }], has_more: false })).toEqual(expected);
    expect(summarizeLines({ data: [{ ...day, group: typed, cost }], has_more: false })).toEqual(expected);
  });

  it("reads the same usage from Anthropic's two APIs and its console", () => {
    const usage = {
      uncached_input_tokens: 2498,
      cache_read_input_tokens: 40_000,
      cache_creation: { ephemeral_5m_input_tokens: 100, ephemeral_1h_input_tokens: 200 },
      output_tokens: 1032,
      server_tool_use: { web_search_requests: 2 },
    };
    const expected = summarizeLines(readFixture('anthropic-usage.csv')).slice(0, 6);
    expect(expected).toContain('11-02 anthropic claude-haiku-4-5 standard cacheWrite1h 200');
    expect(summarizeLines({ data: [{ ...day, results: [{ ...group, ...usage }] }], has_more: false })).toEqual(
      expected,
    );
    expect(summarizeLines({ data: [{ ...day, group, usage }], has_more: false })).toEqual(expected);
  });

  it('rejects Analytics rows with a missing last page, or in two versions', () => {
    const createAnalyticsPage = (amount, hasMore) => ({
      data: [{ ...day, group, cost: { amount, currency: 'USD' } }],
      has_more: hasMore,
    });
    expect(() => parseContents([createAnalyticsPage('1', true)])).toThrow(/is missing/);
    expect(() => parseContents([createAnalyticsPage('1', false), createAnalyticsPage('2', false)])).toThrow(
      /one version/,
    );
  });

  it('reports the rows skipped in a cloud bill', () => {
    expect(parseContents([readFixture('focus.csv')]).notes.join()).toMatch(
      /left out 2 of 7 rows \(\$1,540.25\).*Amazon EC2.*SageMaker/,
    );
  });

  it('removes e-mail addresses from lines and error messages', () => {
    for (const name of readdirSync(FIXTURE_DIRECTORY))
      expect(stringify(parseContents([readFixture(name)]))).not.toMatch(/someone|example\.com/);
    expect(() => parseContents(['date,provider,amount\nsomeone@example.com,openai,1'])).toThrow(
      /date "\(e-mail removed\)" is not a date/,
    );
  });

  it('skips a total row, but not a project named Total', () => {
    expect(calculateTotal(['project,date,provider,amount\nTotal,2026-11-03,openai,2\nTotal,,,46329.5'])).toBe('2');
  });

  it('covers the whole month for a monthly total', () => {
    const [report] = parseContents(['month,provider,amount\n2026-11,openai,10']).reports;
    expect([report.days.length, report.lines[0].lastDay]).toEqual([30, '2026-11-30']);
  });
});

describe('pages and revisions', () => {
  const createPage = (days, hasMore, value = 1, object = 'organization.costs.result') => ({
    data: days.map((day) => {
      const start = Date.UTC(2026, 10, day) / 1000;
      const metrics = object.includes('costs') ? { amount: { value, currency: 'usd' } } : { input_tokens: value };
      return { start_time: start, end_time: start + 86_400, results: value ? [{ object, ...metrics }] : [] };
    }),
    has_more: hasMore,
  });
  const pages = [
    createPage([1], true, 0),
    createPage([2, 3], true),
    createPage([4], true, 0),
    createPage([5, 6], true),
    createPage([7], false, 0),
  ];

  it('merges pages regardless of file layout, order and duplicates', () => {
    for (const files of [
      pages,
      [pages],
      [pages.map(toText).join('')],
      [pages.map((page) => JSON.stringify(page)).join('\r\n')],
      pages.toReversed(),
      [...pages, ...pages],
      [pages.flatMap(({ data }) => data)],
    ]) {
      expect([calculateTotal(files), parseContents(files).reports[0].days.length]).toEqual(['4', 7]);
    }
  });

  it.each([1, 2, 3, 4])('rejects a report without page %i', (missing) => {
    expect(() => parseContents(pages.toSpliced(missing, 1))).toThrow(
      /has_more: true, but the page that follows it after 2026-11-0\dT00:00Z is missing/,
    );
  });

  it('counts equal overlapping days once, and rejects overlaps that differ', () => {
    expect(calculateTotal([createPage([1, 2], false), createPage([2, 3], false)])).toBe('3');
    expect(() => parseContents([createPage([1, 2], false), createPage([2, 3], false, 5)])).toThrow(
      /2026-11-02, and they differ/,
    );
    expect(() => parseContents([readFixture('openai-cost.csv'), readFixture('openai-cost.json')])).toThrow(
      /they differ/,
    );
  });

  it('isSameSource distinguishes accounts and usage endpoints, but not file formats', () => {
    const parseReport = (content, options) => parseContents([content], options).reports[0];
    const parseUsageReport = (part) => parseReport(createPage([1], false, 1, `organization.usage.${part}.result`));
    expect(
      isSameSource(parseReport(readFixture('openai-cost.csv')), parseReport(readFixture('openai-cost.json'))),
    ).toBe(true);
    expect(
      isSameSource(
        parseReport(readFixture('openai-cost.csv')),
        parseReport(readFixture('openai-cost.json'), { account: 'org-2' }),
      ),
    ).toBe(false);
    expect(isSameSource(parseUsageReport('completions'), parseUsageReport('embeddings'))).toBe(false);
  });

  it('sums the parts of a cloud export, but not a duplicate or a revision', () => {
    const [header, first, ...rest] = readFixture('focus.csv').split('\n');
    expect(summarizeLines(`${header}\n${first}`, [header, ...rest].join('\n'))).toEqual(
      summarizeLines(readFixture('focus.csv')),
    );
    expect(summarizeLines(readFixture('focus.csv'), readFixture('focus.csv'))).toEqual(
      summarizeLines(readFixture('focus.csv')),
    );
    expect(() => parseContents([`${header}\n${first}`, `${header}\n${first.replace('2.75', '3')}`])).toThrow(
      /they differ/,
    );
  });
});

describe('files that a spreadsheet saved', () => {
  const createPlainCsv = (rows) =>
    `date;provider;amount\n${rows.map(([date, amount]) => `${date};openai;${amount}`).join('\n')}`;

  it.each([
    '3 Nov 2026',
    'November 3rd, 2026',
    '03-Nov-26',
    '03.11.2026',
    '2026/11/03',
    '20261103',
    '46329',
    '2026-11-02T23:30:00-01:00',
    'Tue, 3 Nov 2026 12:00 AM',
  ])('reads the date %s', (date) => {
    expect(summarizeLines(createPlainCsv([[date, 1]]))).toEqual(['11-03 openai $1']);
  });

  it.each([
    ['1.234,50', '1234.5'],
    ['$1,234.50', '1234.5'],
    ['1\u202f234,5 USD', '1234.5'],
    ['($3.20)', '-3.2'],
    ['−0,125', '-0.125'],
    ['1,5E-05', '0.000015'],
  ])('reads the amount %s', (amount, expected) => {
    expect(calculateTotal([createPlainCsv([['2026-11-03', amount]])])).toBe(expected);
  });

  it('resolves ambiguous values from other rows or an option, and otherwise rejects them', () => {
    const ambiguousRows = [['03/11/2026', '1,234']];
    expect(() => parseContents([createPlainCsv(ambiguousRows)], { dateOrder: 'dmy' })).toThrow(
      /line 2: amount "1,234".*--decimal/,
    );
    expect(() => parseContents([createPlainCsv(ambiguousRows)], { decimal: 'point' })).toThrow(
      /line 2: date "03\/11\/2026".*--date-order/,
    );
    expect(calculateTotal([createPlainCsv(ambiguousRows)], { dateOrder: 'mdy', decimal: 'point' })).toBe('1234');
    expect(summarizeLines(createPlainCsv([...ambiguousRows, ['13/11/2026', '0,5']]))).toEqual([
      '11-03 openai $1.234',
      '11-13 openai $0.5',
    ]);
  });

  it.each([
    ['date,provider,amount\n2026-11-03,openai,1,50', /line 2: it has more cells than the header/],
    ['date,provider,amount\n2026-11-03,openai,€5', /not in US dollars/],
    ['date,provider,amount,currency\n2026-11-03,openai,5,euros', /currency "euros" is not a code/],
    ['date,provider,amount\n2026-11-03,openai', /amount is empty/],
    ['date,provider,amount\n2026-02-30,openai,1', /not a date/],
    ['date,provider,amount\n2026-11-03,openai,1E+400', /not a number/],
    ['date,provider,amount\n2026-11-03,"openai', /line 2: a quotation mark is not closed/],
    ['date,amount\n2026-11-03,1', /--provider/],
    ['a,b\n1,2', /no header row of a known bill/],
    ['{"error": {"message": "no"}}', /an error from the provider/],
    ['{\n"data": [', /line 2: this is not valid JSON/],
  ])('rejects %j', (text, message) => {
    expect(() => parseContents([text])).toThrow(message);
  });

  const numRuns = Number(process.env.FUZZ_RUNS ?? 300);

  it('returns the same reports for any combination of delimiter, decimal mark, title rows and date format', async () => {
    const style = fc.record({
      name: fc.constantFrom(...readdirSync(FIXTURE_DIRECTORY).filter((name) => name.endsWith('.csv'))),
      delimiter: fc.constantFrom(',', ';', '\t'),
      comma: fc.boolean(),
      date: fc.constantFrom('$1-$2-$3', '$3.$2.$1', '$1/$2/$3'),
      top: fc.constantFrom('', '\uFEFF', 'sep=;\n', 'Costs, November\n\n'),
      end: fc.constantFrom('\n', '\r\n', '\r', '\n\n'),
      upper: fc.boolean(),
      bottom: fc.constantFrom('', '\nTotal\n'),
    });
    await fc.assert(
      fc.property(style, ({ name, delimiter, comma, date, top, end, upper, bottom }) => {
        const [header, ...rows] = parse(readFixture(name));
        const reformatCell = (cell) =>
          comma && /^-?\d+\.\d+$/.test(cell) ? cell.replace('.', ',') : cell.replace(/^(\d{4})-(\d\d)-(\d\d)/, date);
        const table = [
          header.map((cell) => (upper ? cell.toUpperCase() : cell)),
          ...rows.map((row) => row.map(reformatCell)),
        ];
        const text = table
          .map((row) => row.map((cell) => (cell.includes(delimiter) ? `"${cell}"` : cell)).join(delimiter))
          .join(end);
        expect(parseContents([top + text + bottom]).reports).toEqual(parseContents([readFixture(name)]).reports);
      }),
      { seed: 11, numRuns },
    );
  });

  it('returns reports or throws a UserError for any corrupted file', async () => {
    const fragment = fc.oneof(
      fc.string({ maxLength: 4 }),
      fc.constantFrom('"', ',', '\n', '{', '[', 'null', '1e9999', '-', '9', '__proto__', '\ud800', ''),
    );
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(12), fragment), { minLength: 1, maxLength: 3 });
    await fc.assert(
      fc.property(fc.constantFrom(...readdirSync(FIXTURE_DIRECTORY)), edits, (name, changes) => {
        const text = changes.reduce(
          (current, [offset, deleteCount, insertion]) =>
            current.slice(0, offset % current.length) +
            insertion +
            current.slice((offset % current.length) + deleteCount),
          readFixture(name),
        );
        let reports = [];
        try {
          reports = parseContents([text]).reports;
        } catch (error) {
          expect(error).toBeInstanceOf(UserError);
        }
        for (const { kind, days, lines } of reports) {
          for (const line of lines) {
            expect(days).toContain(line.day);
            expect(typeof (kind === 'cost' ? line.amount : line.quantity)).toBe('bigint');
          }
        }
      }),
      { seed: 12, numRuns: numRuns * 3 },
    );
  });
});
