import { z } from 'zod';
import { UserError } from '../common/errors.js';
import type { KeysetRange } from '../database/keyset.js';
import { parseInput } from './input.js';

const MAX_PAGE_SIZE = 1000;

/** Spread these into the input of a list. */
export const paginationFields = {
  limit: z.int().min(1).max(MAX_PAGE_SIZE).default(100),
  cursor: z.string().max(4000).optional().describe('The `next` value of the previous page'),
};

export const nextCursorSchema = z.string().optional().describe('The cursor of the next page, if any');

export const createPageSchema = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next: nextCursorSchema });

/** A money amount inside a cursor. */
export const cursorMoneySchema = z.string().regex(/^-?\d{1,38}$/);

/** Returns the sort key of the last row of the previous page. */
export function decodeCursor<Key extends z.ZodType>(
  cursor: string | undefined,
  keySchema: Key,
): z.output<Key> | undefined {
  if (cursor === undefined) return undefined;
  try {
    return parseInput(keySchema, JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch (cause) {
    throw new UserError('invalid', 'The cursor does not belong to this list. Start again without it.', { cause });
  }
}

export interface PageRequest {
  limit: number;
  cursor?: string | undefined;
}

/** Returns the rows to query for a page. The range has one extra row, which `toPage` uses to detect a next page. */
export function toKeysetRange<Key extends z.ZodType>(
  { limit, cursor }: PageRequest,
  keySchema: Key,
): KeysetRange<z.output<Key>> {
  return { limit: limit + 1, after: decodeCursor(cursor, keySchema) };
}

/** `rows` is the result of a query with a limit of `limit + 1`: the extra row indicates that another page exists. */
export function toPage<Row, Item>(
  rows: readonly Row[],
  limit: number,
  getSortKey: (row: Row) => unknown,
  serialize: (row: Row) => Item,
): { items: Item[]; next?: string } {
  const items = rows.slice(0, limit).map((row) => serialize(row));
  if (rows.length <= limit) return { items };
  return { items, next: Buffer.from(JSON.stringify(getSortKey(rows[limit - 1] as Row))).toString('base64url') };
}

/** Paginates in-memory rows that are ordered by id. */
export function paginateById<Row extends { id: number }, Item>(
  rows: readonly Row[],
  { limit, cursor }: PageRequest,
  serialize: (row: Row) => Item,
) {
  const after = decodeCursor(cursor, z.int()) ?? 0;
  return toPage(
    rows.filter((row) => row.id > after),
    limit,
    (row) => row.id,
    serialize,
  );
}
