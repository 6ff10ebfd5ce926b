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

/** Parses `priority | gpt-5.4-2026-03-05, cached input` or `gpt-audio audio, input`. Cost rows have no model field. */
function parseLineItem(item: string): RawBillLine {
  const separatorIndex = item.lastIndexOf('|');
  const [modelText = '', ...rest] = item.slice(separatorIndex + 1).split(',');
  const [model = '', ...modality] = modelText.trim().split(/ (?=(?:text|audio|image)$)/i);
  const bucket = parseTokenBucket(rest.length > 0 ? [...modality, ...rest].join(' ') : item);
  if (rest.length === 0 || !bucket) return { description: item, bucket };
  const tier = parseServiceTier(`${item.slice(0, Math.max(separatorIndex, 0))} ${rest.join(' ')}`) ?? 'standard';
  // Fine-tuned models are billed as `ft-name`, and called as `ft:name`.
  return { description: item, bucket, tier, model, models: [model.replace(/^ft-/, 'ft:')] };
}

const parseProjectAndKey = (row: BillRow): RawBillLine => ({
  project: row.getText('project_id', 'project_name'),
  key: row.getText('api_key_id'),
});

function parseCostLines(row: BillRow): RawBillLine[] {
  const amount = row.getDollars('amount_value');
  const item = row.getText('line_item');
  if (amount === undefined) return item ? row.fail('amount_value is empty.') : [];
  const line = item ? parseLineItem(item) : {};
  const model = row.getText('model');
  const bucket = line.bucket ?? parseTokenBucket(row.getText('token_type'));
  return [
    {
      ...parseProjectAndKey(row),
      ...line,
      ...(model && { model, models: [model, ...(line.models ?? [])] }),
      bucket,
      currency: row.getCurrency('amount_currency'),
      amount,
      listAmount: row.getDollars('list_amount_value'),
      // A quantity in another unit, such as seconds of audio, is not a count of the bucket.
      quantity: bucket && row.getScaledQuantity('quantity', row.getText('quantity_unit') ?? 'tokens'),
    },
  ];
}

/** `input_tokens` and `output_tokens` include the cached, audio and image counts, so those are subtracted. */
function parseTokenLines(row: BillRow, dimensions: RawBillLine): RawBillLine[] {
  const cached = row.getCount('input_cached_tokens');
  const cacheWrite = row.getCount('input_cache_write_tokens');
  const cacheWrite12h = row.getCount('input_cache_write_12h_tokens');
  const audioCached = row.getCount('input_cached_audio_tokens');
  const [audioIn, imageIn] = [row.getCount('input_audio_tokens'), row.getCount('input_image_tokens')];
  const [audioOut, imageOut] = [row.getCount('output_audio_tokens'), row.getCount('output_image_tokens')];
  const input = row.getCount('input_tokens') - cached - cacheWrite - audioIn - imageIn;
  const output = row.getCount('output_tokens') - audioOut - imageOut;
  if (input < 0n || output < 0n || audioCached > cached || cacheWrite12h > cacheWrite) {
    row.fail('the cached, audio and image token counts exceed input_tokens or output_tokens, which must include them.');
  }
  return createUsageLines(dimensions, [
    ['input', input],
    ['cacheRead', cached - audioCached],
    ['cacheWrite5m', cacheWrite - cacheWrite12h],
    ['cacheWrite12h', cacheWrite12h],
    ['output', output],
    ['audioInput', audioIn],
    ['audioCacheRead', audioCached],
    ['audioOutput', audioOut],
    ['imageInput', imageIn],
    ['imageOutput', imageOut],
  ]);
}

/** Identifies the report that a row belongs to. Each usage endpoint is a separate report. */
export function detectOpenAiSource(row: BillRow): Pick<BillEntry, 'provider' | 'kind' | 'part'> {
  const object = row.getText('object');
  if (row.hasColumn('amount_value') || object === 'organization.costs.result')
    return { provider: 'openai', kind: 'cost' };
  const objectPart = /^organization\.usage\.(\w{1,40})\.result$/.exec(object ?? '')?.[1];
  const part =
    objectPart ??
    (row.hasColumn('output_tokens') ? 'completions' : row.hasColumn('input_tokens') ? 'embeddings' : undefined);
  return { provider: 'openai', kind: 'usage', part: part ?? row.fail('this is neither a cost nor a usage result.') };
}

export function parseOpenAiLines(row: BillRow, { notes }: BillParseContext): RawBillLine[] {
  const { kind, part } = detectOpenAiSource(row);
  if (kind === 'cost') return parseCostLines(row);
  const model = row.getText('model');
  const tier = /^(?:true|1|wahr|vrai)$/i.test(row.getText('batch') ?? '') ? 'batch' : row.getText('service_tier');
  const dimensions = { ...parseProjectAndKey(row), model, models: [model], tier };
  if (part === 'web_searches') return createUsageLines(dimensions, [['webSearch', row.getCount('num_requests')]]);
  if (part === 'file_searches') return createUsageLines(dimensions, [['fileSearch', row.getCount('num_requests')]]);
  if (!row.hasColumn('input_tokens'))
    notes.add(`OpenAI's ${part} usage is not in tokens and was left out. Its cost is in the cost report.`);
  return parseTokenLines(row, dimensions);
}

export const OPENAI_CSV: TableFormat = {
  format: 'openai-csv',
  requiredColumns: [
    ['start_time', 'start_time_iso'],
    ['amount_value', 'input_tokens'],
  ],
  parseRows: (rows, context) =>
    rows.map((row) => {
      // A spreadsheet reformats the ISO time or rounds the Unix time to 1.79E+09, but rarely both.
      const hasExactUnixTime = /^\d{10}(?:[.,]0+)?$/.test(row.getText('start_time') ?? '');
      const day = toDayFromMs(
        hasExactUnixTime ? row.getTimeMs('start_time') : row.getTimeMs('start_time_iso', 'start_time'),
      );
      return {
        ...detectOpenAiSource(row),
        account: row.getText('organization_id'),
        day,
        lines: parseOpenAiLines(row, context),
      };
    }),
};

const TIME_COLUMNS = ['start_time', 'end_time', 'start_time_iso', 'end_time_iso'];

/** For a range with no usage, the console exports only the time columns. */
export const OPENAI_EMPTY_CSV: TableFormat = {
  format: 'openai-empty-csv',
  requiredColumns: TIME_COLUMNS.map((name) => [name]),
  parseRows(rows, { notes }, fileName) {
    const rowWithData = rows.find((row) => row.cells.filter(Boolean).length > TIME_COLUMNS.length);
    rowWithData?.fail('this OpenAI export has neither an amount_value nor an input_tokens column.');
    notes.add(`${fileName} is an empty report: OpenAI recorded no usage on its days.`);
    return [];
  },
};
