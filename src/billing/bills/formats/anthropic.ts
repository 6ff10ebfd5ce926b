import {
  type BillEntry,
  type BillParseContext,
  createUsageLines,
  parseServiceTier,
  parseTokenBucket,
  type RawBillLine,
  type TableFormat,
} from './bill-entry.js';
import type { BillRow } from './bill-row.js';
import { toDayFromMs } from './dates.js';

function parseLineDimensions(row: BillRow): RawBillLine {
  const model = row.getText('model', 'model_version');
  const tier = row.getText('service_tier', 'usage_type');
  return {
    project: row.getText('workspace_id', 'workspace'),
    // The console's usage export has key names but no key ids, so only the name joins it to the cost export.
    key: row.getText('api_key', 'api_key_id'),
    model,
    models: [model],
    tier: parseServiceTier(tier) ?? parseServiceTier(row.getText('speed')) ?? (tier && 'standard'),
  };
}

function parseCostLine(row: BillRow): RawBillLine {
  // API amounts are in cents; console amounts are in dollars.
  const amount = row.hasColumn('cost_usd') ? row.getDollars('cost_usd') : row.getCents('amount');
  return {
    ...parseLineDimensions(row),
    bucket: parseTokenBucket(row.getText('token_type')) ?? parseTokenBucket(row.getText('cost_type')),
    description: row.getText('description', 'token_type', 'cost_type'),
    currency: row.getCurrency('currency'),
    amount: amount ?? row.fail('the amount is empty.'),
    listAmount: row.getDollars('list_price_usd') ?? row.getCents('list_amount'),
  };
}

export function detectAnthropicSource(row: BillRow): Pick<BillEntry, 'provider' | 'kind'> {
  if (row.hasColumn('amount') || row.hasColumn('cost_usd')) return { provider: 'anthropic', kind: 'cost' };
  if (row.hasColumn('output_tokens') || row.hasColumn('usage_output_tokens'))
    return { provider: 'anthropic', kind: 'usage' };
  return row.fail('this is neither a cost nor a usage result.');
}

export function parseAnthropicLines(row: BillRow, { notes }: BillParseContext): RawBillLine[] {
  if (row.getText('rbac_group_id')) {
    row.fail(
      'it is grouped by rbac_group_id. A user can be in several groups, so the rows overlap and do not sum to the total. Fetch the report without that grouping.',
    );
  }
  if (detectAnthropicSource(row).kind === 'cost') {
    if (row.hasColumn('cost_usd'))
      notes.add("Anthropic's console rounds each row to cents, so its total can differ a little from the API's.");
    else if (!row.hasColumn('list_amount'))
      notes.add("Anthropic's Admin API cost report does not include Priority Tier costs.");
    return [parseCostLine(row)];
  }
  return createUsageLines(parseLineDimensions(row), [
    ['input', row.getCount('uncached_input_tokens', 'usage_input_tokens_no_cache')],
    ['cacheRead', row.getCount('cache_read_input_tokens', 'usage_input_tokens_cache_read')],
    [
      'cacheWrite5m',
      row.getCount(
        'cache_creation.ephemeral_5m_input_tokens',
        'usage_input_tokens_cache_write_5m',
        'usage_input_tokens_cache_write',
      ),
    ],
    ['cacheWrite1h', row.getCount('cache_creation.ephemeral_1h_input_tokens', 'usage_input_tokens_cache_write_1h')],
    ['output', row.getCount('output_tokens', 'usage_output_tokens')],
    ['webSearch', row.getCount('server_tool_use.web_search_requests', 'web_search_count')],
  ]);
}

export const ANTHROPIC_CSV: TableFormat = {
  format: 'anthropic-csv',
  requiredColumns: [['usage_date_utc'], ['cost_usd', 'usage_output_tokens']],
  parseRows: (rows, context) =>
    rows.map((row) => ({
      ...detectAnthropicSource(row),
      day: toDayFromMs(row.getTimeMs('usage_date_utc')),
      lines: parseAnthropicLines(row, context),
    })),
};
