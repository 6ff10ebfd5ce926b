import { type Money, sumMoney, toUsd } from '../common/money.js';

/** Groups both sets of rows by `keys`, and yields a message for each of `fields` whose sums differ in a group. */
export function* findRowDifferences<Row>(
  [leftName, leftRows]: [string, readonly Row[]],
  [rightName, rightRows]: [string, readonly Row[]],
  keys: readonly (keyof Row)[],
  fields: readonly (keyof Row & string)[],
): Iterable<string> {
  const getGroupKey = (row: Row) => JSON.stringify(keys.map((key) => row[key]));
  const leftGroups = Map.groupBy(leftRows, getGroupKey);
  const rightGroups = Map.groupBy(rightRows, getGroupKey);
  for (const groupKey of new Set([...leftGroups.keys(), ...rightGroups.keys()])) {
    const firstRow = (leftGroups.get(groupKey) ?? rightGroups.get(groupKey))?.[0] as Row;
    for (const field of fields) {
      const sumField = (rows: Row[] = []) => sumMoney(rows.map((row) => BigInt(row[field] as number | Money)));
      const leftTotal = sumField(leftGroups.get(groupKey));
      const rightTotal = sumField(rightGroups.get(groupKey));
      if (leftTotal === rightTotal) continue;
      const format = (value: bigint) => (typeof firstRow[field] === 'bigint' ? `$${toUsd(value)}` : `${value}`);
      const keyValues = keys.map((key) => firstRow[key]).filter(Boolean);
      yield `${keyValues.join(' ')}: ${field} is ${format(leftTotal)} in ${leftName} and ${format(rightTotal)} in ${rightName}.`;
    }
  }
}
