import { UserError } from '../../../common/errors.js';
import { getPeriodAt } from '../../../common/time.js';
import { isObject } from '../../../formats/json.js';
import type { BillFile } from '../types.js';
import { BillRow, indexColumns, type LocaleConventions } from './bill-row.js';

/** A time range and its results. The Analytics API has no buckets, so each of its rows becomes one. */
export interface TimeBucket {
  provider: 'openai' | 'anthropic';
  startMs: number;
  endMs: number;
  rows: BillRow[];
  /** For an Analytics row, its grouping values as JSON. */
  groupKey?: string;
}

export interface ApiPage {
  file: string;
  /** Identifies duplicate pages. */
  serializedData: string;
  hasMore: boolean;
  /** Whether the page is from Anthropic's Analytics API, whose rows are not ordered by time. */
  isAnalytics: boolean;
  buckets: TimeBucket[];
}

const JSON_CONVENTIONS: LocaleConventions = { getDecimalMark: () => 'point', getDateOrder: () => undefined };

/** Keeps numbers as their source text, so that no precision is lost. */
const parseJsonLossless = (text: string): unknown =>
  JSON.parse(text, (_key, value, { source }) => (typeof value === 'number' ? source : value));

function parseDocuments({ name, text }: BillFile): unknown[] {
  try {
    return [parseJsonLossless(text)].flat();
  } catch (error) {
    try {
      // Concatenated pages, as a fetch loop that appends to one file writes them.
      return text.split(/(?<=\})\s*(?=\{)/).map(parseJsonLossless);
    } catch {
      const position = /end of JSON/.test(String(error)) ? text.length : /position (\d+)/.exec(String(error))?.[1];
      const location = position ? `, line ${text.slice(0, Number(position)).split('\n').length}` : '';
      throw new UserError('invalid', `${name}${location}: this is not valid JSON. The file may be truncated.`);
    }
  }
}

/** Flattens nested fields to columns, so that `amount.value` matches the console's `amount_value`. */
function toRow(location: string, ...objects: unknown[]): BillRow {
  const fields = objects
    .filter(isObject)
    .flatMap((object) => Object.entries(object))
    .flatMap(([key, value]): [string, unknown][] =>
      isObject(value)
        ? Object.entries(value).map(([nestedKey, nestedValue]) => [`${key}.${nestedKey}`, nestedValue])
        : [[key, value]],
    );
  const cells = fields.map(([, value]) => (typeof value === 'object' ? '' : String(value).trim()));
  return new BillRow(location, indexColumns(fields.map(([key]) => key)), cells, JSON_CONVENTIONS);
}

const isAnalyticsItem = (item: unknown): boolean => isObject(item) && (isObject(item.cost) || isObject(item.usage));

function toBucket(item: unknown, location: string): TimeBucket {
  const bucketRow: BillRow = toRow(location, item);
  const provider = bucketRow.hasColumn('start_time')
    ? 'openai'
    : bucketRow.hasColumn('starting_at')
      ? 'anthropic'
      : undefined;
  if (!provider || !isObject(item)) bucketRow.fail('this is not from a cost or usage report of OpenAI or Anthropic.');
  const [startMs, endMs] = [
    bucketRow.getTimeMs('start_time', 'starting_at'),
    bucketRow.getTimeMs('end_time', 'ending_at'),
  ];
  if (endMs <= startMs) bucketRow.fail('its end time must be after its start time.');
  if (getPeriodAt(new Date(startMs)) !== getPeriodAt(new Date(endMs - 1))) {
    bucketRow.fail(
      'it covers more than one month, and cannot be divided between them. Fetch the report with daily buckets (bucket_width=1d).',
    );
  }
  if (isAnalyticsItem(item)) {
    const rows = [toRow(location, item.group, item.cost, item.usage)];
    return { provider, startMs, endMs, rows, groupKey: JSON.stringify(item.group) };
  }
  const results = item.results ?? item.result;
  if (!Array.isArray(results)) bucketRow.fail('it has no list of results.');
  return {
    provider,
    startMs,
    endMs,
    rows: results.map((result, index) => toRow(`${location}, result ${index + 1}`, result)),
  };
}

/** Accepts one page, an array of pages, concatenated pages, or the bare items from an SDK's pagination. */
export function parseApiPages(file: BillFile): ApiPage[] {
  const documents = parseDocuments(file);
  const isPage = (value: unknown) => isObject(value) && ('data' in value || 'error' in value);
  const pages = documents.some(isPage) ? documents : [{ data: documents, has_more: false }];
  return pages.map((page, index) => {
    const location = pages.length > 1 ? `${file.name}, page ${index + 1}` : file.name;
    if (!isObject(page) || !Array.isArray(page.data)) {
      const problem =
        isObject(page) && page.error ? "this is an error from the provider's API" : 'it has no list called "data"';
      throw new UserError('invalid', `${location}: ${problem}, so it is not a report. Fetch it again.`);
    }
    return {
      file: file.name,
      serializedData: JSON.stringify(page.data),
      hasMore: page.has_more === undefined ? Boolean(page.next_page) : page.has_more !== false,
      isAnalytics: page.data.some(isAnalyticsItem),
      buckets: page.data
        .map((item, itemIndex) => toBucket(item, `${location}, item ${itemIndex + 1}`))
        .sort((a, b) => a.startMs - b.startMs),
    };
  });
}
