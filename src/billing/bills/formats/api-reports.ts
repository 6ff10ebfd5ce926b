import { UserError } from '../../../common/errors.js';
import { DAY_MS } from '../../../common/time.js';
import { detectAnthropicSource, parseAnthropicLines } from './anthropic.js';
import type { ApiPage, TimeBucket } from './api-pages.js';
import type { BillEntry, BillParseContext, ParsedReport } from './bill-entry.js';
import { toDayFromMs } from './dates.js';
import { detectOpenAiSource, parseOpenAiLines } from './openai.js';

type ReportSource = Pick<BillEntry, 'provider' | 'kind' | 'part'>;

const PROVIDER_PARSERS = {
  openai: { detectSource: detectOpenAiSource, parseLines: parseOpenAiLines },
  anthropic: { detectSource: detectAnthropicSource, parseLines: parseAnthropicLines },
};
const MAX_ANALYTICS_RANGE_MS = 31 * DAY_MS;

const getFirstBucket = (page: ApiPage) => page.buckets[0] as TimeBucket;
const getLastBucket = (page: ApiPage) => page.buckets.at(-1) as TimeBucket;

/** Returns undefined for a page with no results, which could belong to any report of its provider. */
function detectPageSource(page: ApiPage): ReportSource | undefined {
  let pageSource: ReportSource | undefined;
  for (const { provider, rows } of page.buckets) {
    for (const row of rows) {
      const source = PROVIDER_PARSERS[provider].detectSource(row);
      pageSource ??= source;
      if (JSON.stringify(source) !== JSON.stringify(pageSource))
        row.fail('it belongs to a different report than the preceding results.');
    }
  }
  return pageSource;
}

function throwMissingPage(page: ApiPage): never {
  const timeSuffix =
    page.isAnalytics || page.buckets.length === 0
      ? ''
      : ` after ${new Date(getLastBucket(page).endMs).toISOString().slice(0, 16)}Z`;
  throw new UserError(
    'invalid',
    `${page.file}: a page has has_more: true, but the page that follows it${timeSuffix} is missing. Pass next_page as page until has_more is false, and import all the pages together.`,
  );
}

/** Whether `next` starts where `page` ends, or within the last bucket of `page`. */
const isNextPage = (page: ApiPage, next: ApiPage): boolean =>
  page !== next &&
  page.hasMore &&
  getFirstBucket(next).provider === getFirstBucket(page).provider &&
  (getFirstBucket(next).startMs === getLastBucket(page).endMs ||
    (getFirstBucket(next).startMs === getLastBucket(page).startMs &&
      getLastBucket(next).rows.length + getFirstBucket(next).rows.length > 0));

/** Groups `reportPages`, and the `emptyPages` adjacent to them, into one ordered sequence per API query. */
function groupPageSequences(reportPages: ApiPage[], emptyPages: ApiPage[]): ApiPage[][] {
  const compareByTime = (a: ApiPage, b: ApiPage) =>
    getFirstBucket(a).startMs - getFirstBucket(b).startMs ||
    Number(b.hasMore) - Number(a.hasMore) ||
    getLastBucket(a).endMs - getLastBucket(b).endMs;
  const unused = new Set([...reportPages.toSorted(compareByTime), ...emptyPages]);
  const takePage = (predicate: (page: ApiPage) => boolean): ApiPage | undefined => {
    for (const page of unused) if (predicate(page) && unused.delete(page)) return page;
    return undefined;
  };
  const sequences: ApiPage[][] = [];
  for (const start of reportPages.toSorted(compareByTime)) {
    if (!unused.delete(start)) continue;
    const sequence = [start];
    for (let head: ApiPage | undefined = start; head;) {
      const next: ApiPage = head;
      head = takePage(
        (page) =>
          emptyPages.includes(page) &&
          page.hasMore &&
          getFirstBucket(page).provider === getFirstBucket(next).provider &&
          getLastBucket(page).endMs === getFirstBucket(next).startMs,
      );
      if (head) sequence.unshift(head);
    }
    for (let tail = start; tail.hasMore; sequence.push(tail)) {
      const previous = tail;
      tail = takePage((page) => isNextPage(previous, page)) ?? throwMissingPage(previous);
    }
    sequences.push(sequence);
  }
  return sequences;
}

/** Analytics pages are unordered. Each page needs a last page within its query's range, and no row may repeat. */
function validateAnalyticsPages(pages: ApiPage[], hasEmptyLastPage: boolean, { notes }: BillParseContext): void {
  const lastPageStartTimes = pages.filter((page) => !page.hasMore).map((page) => getFirstBucket(page).startMs);
  for (const page of pages.filter(({ hasMore }) => hasMore)) {
    if (
      !hasEmptyLastPage &&
      !lastPageStartTimes.some((ms) => Math.abs(ms - getFirstBucket(page).startMs) < MAX_ANALYTICS_RANGE_MS)
    )
      throwMissingPage(page);
    notes.add(
      "Anthropic's Analytics pages are not numbered, so only a missing last page can be detected. Check the total against the invoice.",
    );
  }

  const rowKeys = new Set<string>();
  const durationsByDay = new Map<string, number>();
  for (const { startMs, endMs, rows, groupKey } of pages.flatMap(({ buckets }) => buckets)) {
    for (const row of rows) {
      const rowKey = `${startMs} ${groupKey}`;
      const durationMs = durationsByDay.get(toDayFromMs(startMs)) ?? endMs - startMs;
      if (rowKeys.has(rowKey) || durationMs !== endMs - startMs)
        row.fail('another row covers the same time and group. Import one version of the report.');
      rowKeys.add(rowKey);
      durationsByDay.set(toDayFromMs(startMs), durationMs);
    }
  }
}

function toParsedReport(source: ReportSource, pages: ApiPage[], context: BillParseContext): ParsedReport {
  const entries = pages
    .flatMap(({ buckets }) => buckets)
    .flatMap(({ provider, startMs, endMs, rows }): BillEntry[] => {
      const entry = { ...source, day: toDayFromMs(startMs), lastDay: toDayFromMs(endMs - 1) };
      if (rows.length === 0) return [{ ...entry, lines: [] }];
      return rows.map((row) => ({
        ...entry,
        account: row.getText('organization_id'),
        lines: PROVIDER_PARSERS[provider].parseLines(row, context),
      }));
    });
  const format = source.provider === 'openai' ? 'openai-api' : 'anthropic-api';
  return { format, files: [...new Set(pages.map(({ file }) => file))], entries };
}

/** Groups the pages of all files into reports, and rejects a report with a missing page. */
export function parseApiReports(allPages: ApiPage[], context: BillParseContext): ParsedReport[] {
  const distinctPages = [...new Map(allPages.map((page) => [`${page.hasMore}${page.serializedData}`, page])).values()];
  const reports = new Map<string, { source: ReportSource; pages: ApiPage[] }>();
  const emptyPages: ApiPage[] = [];
  for (const page of distinctPages) {
    const source = detectPageSource(page);
    if (source) {
      const key = JSON.stringify([source, page.isAnalytics]);
      reports.getOrInsert(key, { source, pages: [] }).pages.push(page);
    } else if (page.buckets.length > 0) emptyPages.push(page);
    else if (page.hasMore) throwMissingPage(page);
  }

  const usedPages = new Set<ApiPage>();
  const parsedReports = [...reports.values()].flatMap(({ source, pages }) => {
    const isAnalytics = pages.some((page) => page.isAnalytics);
    if (isAnalytics)
      validateAnalyticsPages(
        pages,
        distinctPages.some(({ buckets }) => buckets.length === 0),
        context,
      );
    return (isAnalytics ? [pages] : groupPageSequences(pages, emptyPages)).map((sequence) => {
      for (const page of sequence) usedPages.add(page);
      return toParsedReport(source, sequence, context);
    });
  });
  const unused = emptyPages.filter((page) => !usedPages.has(page));
  for (const { file } of groupPageSequences(unused, []).flat())
    context.notes.add(`${file}: pages with no results were left out.`);
  return parsedReports;
}
