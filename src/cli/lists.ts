import { Option } from 'commander';
import { formatCount } from '../common/format.js';
import { parseIntegerArgument } from './command.js';
import { isJsonOutput, type Lines, printResult } from './output.js';
import { fetchAllPages, type PageFetcher } from './session.js';
import { dim } from './text.js';

const DEFAULT_ROW_LIMIT = 50;
/** Text output fetches up to this many rows, to count the omitted ones. */
const MAX_COUNTED_ROWS = 5000;

export const createLimitOption = (): Option =>
  new Option('--limit <n>', `list at most this many (default: ${DEFAULT_ROW_LIMIT}, and all under --json)`).argParser(
    parseIntegerArgument,
  );

interface ListOptions<Item> {
  fetchPage: PageFetcher<Item>;
  render(items: Item[]): Lines;
  /** Printed if the list is empty. */
  emptyMessage: string;
  limit: number | undefined;
  /** In text output, items that match are listed first. */
  isPriority?: ((item: Item) => boolean) | undefined;
}

/** Prints every item as an array under `--json`. Otherwise prints the first items and the number omitted. */
export async function printList<Item>({
  fetchPage,
  render,
  emptyMessage,
  limit,
  isPriority,
}: ListOptions<Item>): Promise<void> {
  const maxItems = isJsonOutput() ? limit : Math.max(MAX_COUNTED_ROWS, limit ?? 0);
  await printResult(await fetchAllPages(fetchPage, maxItems), (items) => {
    if (items.length === 0) return emptyMessage;
    if (isPriority) items.sort((a, b) => Number(isPriority(b)) - Number(isPriority(a)));
    const visibleItems = items.slice(0, limit ?? DEFAULT_ROW_LIMIT);
    const omittedCount = `${items.length === maxItems ? 'at least ' : ''}${formatCount(items.length - visibleItems.length)}`;
    return [
      render(visibleItems),
      visibleItems.length < items.length && dim(`… and ${omittedCount} more: use --limit or --json`),
    ];
  });
}
