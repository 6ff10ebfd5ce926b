import { type RawBuilder, sql } from 'kysely';
import { computeRowId } from '../common/hash.js';
import type { Db } from './connection.js';
import type { Tables } from './tables.js';

/** Serializes `value`, with each bigint (picodollars) as a decimal string. */
export const toJson = (value: unknown): string =>
  JSON.stringify(value, (_key, field) => (typeof field === 'bigint' ? field.toString() : field));

type Row<T extends keyof Tables> = { [column in keyof Tables[T]]?: unknown };

const toSnakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** Passes `rows` as one parameter: a relation `r` with the row type of `table`. All rows must have the same keys. */
export function toRecordset<T extends keyof Tables>(table: T, rows: readonly Row<T>[]): RawBuilder<unknown> {
  const columns = Object.keys(rows[0] ?? {}).map((name) => [name as keyof Row<T>, toSnakeCase(name)] as const);
  const snakeCaseRows = rows.map((row) => {
    const snakeCaseRow: Record<string, unknown> = {};
    for (const [name, column] of columns) snakeCaseRow[column] = row[name];
    return snakeCaseRow;
  });
  return sql`json_populate_recordset(null::${sql.table(table)}, ${toJson(snakeCaseRows)}::json) r`;
}

/** Inserts any number of rows with one statement. `suffix` may contain `on conflict` and `returning` clauses. */
export async function insertRows<T extends keyof Tables, Returned = never>(
  db: Db,
  table: T,
  rows: readonly Row<T>[],
  suffix: RawBuilder<unknown> = sql``,
): Promise<Returned[]> {
  if (!rows[0]) return [];
  const columns = sql.join(Object.keys(rows[0]).map((name) => sql.ref(name)));
  const insert = sql<Returned>`insert into ${sql.table(table)} (${columns}) select ${columns} from ${toRecordset(table, rows)}`;
  return (await sql<Returned>`${insert} ${suffix}`.execute(db)).rows;
}

/** Updates any number of rows, each by its id, with one statement. */
export async function updateRows<T extends 'holds' | 'cases'>(
  db: Db,
  table: T,
  rows: readonly Row<T>[],
): Promise<void> {
  if (!rows[0]) return;
  const columns = Object.keys(rows[0]).filter((name) => name !== 'id');
  const assignments = sql.join(columns.map((name) => sql`${sql.ref(name)} = r.${sql.ref(name)}`));
  await sql`update ${sql.table(table)} t set ${assignments} from ${toRecordset(table, rows)} where t.id = r.id`.execute(
    db,
  );
}

/** The `set` list of an upsert that replaces these columns. */
export const buildUpsertAssignments = (columns: readonly string[]): RawBuilder<unknown> =>
  sql.join(columns.map((name) => sql`${sql.ref(name)} = excluded.${sql.ref(name)}`));

/** Adds rows to a table of totals, in which a row's id is the hash of its `keys`. */
export async function addTotals<T extends 'usageTotals' | 'chargeTotals' | 'counters'>(
  db: Db,
  table: T,
  keys: readonly (keyof Tables[T] & string)[],
  rows: readonly Row<T>[],
): Promise<void> {
  const sumColumns = Object.keys(rows[0] ?? {}).filter((name) => !(keys as readonly string[]).includes(name));
  const assignments = sumColumns.map(
    (name) => sql`${sql.ref(name)} = ${sql.ref(`${table}.${name}`)} + excluded.${sql.ref(name)}`,
  );
  const rowsWithIds = rows.map((row) => ({ ...row, id: computeRowId(...keys.map((key) => row[key])) }));
  await insertRows(db, table, rowsWithIds, sql`on conflict (id) do update set ${sql.join(assignments)}`);
}

/** Formats a Postgres array parameter. `values` must need no quoting: numbers, hex ids or days. */
export const toArrayLiteral = (values: readonly (string | number)[]): string => `{${values.join(',')}}`;

/** A condition that the uuid `column` is one of `traceIds`. */
export const isTraceIn = (column: string, traceIds: readonly string[]): RawBuilder<boolean> =>
  sql<boolean>`${sql.ref(column)} = any(${toArrayLiteral(traceIds)}::uuid[])`;

/**
 * Passes single-line JSON texts as a column for `rows from`. Unlike an array parameter, it needs no escaping. An empty
 * line becomes null.
 */
export const toTextColumn = (lines: readonly string[]): RawBuilder<unknown> =>
  sql`string_to_table(${lines.join('\n')}, E'\\n', '')`;
