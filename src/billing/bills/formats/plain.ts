import { parseTokenBucket, type TableFormat } from './bill-entry.js';
import { parseMonthRange, toDayFromMs } from './dates.js';

const DATE_COLUMNS = ['date', 'day', 'usage date', 'month', 'period'];
const AMOUNT_COLUMNS = ['amount', 'amount usd', 'cost', 'cost usd', 'usd', 'spend', 'total'];

export const PLAIN_CSV: TableFormat = {
  format: 'plain',
  requiredColumns: [DATE_COLUMNS, AMOUNT_COLUMNS],
  parseRows: (rows, { options }) =>
    rows.map((row) => {
      // Use only the first amount column that is present: a blank amount must not fall back to a running total.
      const column = AMOUNT_COLUMNS.find((name) => row.hasColumn(name)) ?? 'amount';
      const model = row.getText('model');
      const line = {
        project: row.getText('project', 'workspace'),
        key: row.getText('key', 'api key'),
        model,
        models: [model],
        tier: row.getText('tier', 'service tier'),
        bucket: parseTokenBucket(row.getText('token type')),
        description: row.getText('description'),
        currency: row.getCurrency('currency'),
        amount: row.getDollars(column) ?? row.fail(`${column} is empty.`),
        quantity: row.getText('tokens') === undefined ? undefined : row.getCount('tokens'),
      };
      return {
        provider:
          row.getText('provider', 'vendor') ??
          options.provider ??
          row.fail('no provider is named. Add a provider column, or pass --provider.'),
        kind: 'cost',
        account: row.getText('account'),
        ...(parseMonthRange(row.getText(...DATE_COLUMNS) ?? '') ?? {
          day: toDayFromMs(row.getTimeMs(...DATE_COLUMNS)),
        }),
        lines: [line],
      };
    }),
};
