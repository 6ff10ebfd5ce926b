import type { Period } from '../../common/time.js';
import type { BilledCall } from '../statements/billed-calls.js';
import { serializeBilledCall } from '../statements/line-explanation.js';
import { type BilledRow, type StatementsByPrincipal, toStatementLine } from '../statements/statement-builder.js';
import { type CsvRow, createCsvTable, toNumericCell } from './csv-table.js';

// biome-ignore format: one name per line would hide the row layout
export const CALLS_TABLE = createCsvTable([
  'period', 'statement', 'principal', 'cost_centre', 'line', 'day', 'corrects', 'item', 'counterparty', 'case', 'usd',
  'started_at', 'trace_id', 'span_id', 'emitter', 'service', 'provider', 'model', 'rate_id', 'class',
  'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'output_tokens', 'supplied_tokens', 'call_usd',
  'dimensions',
]);
type CallExportRow = CsvRow<typeof CALLS_TABLE>;

/** Creates one row per item of each call. `batch` must contain all of a call's items. */
export function createCallRows(
  period: Period,
  statements: StatementsByPrincipal,
  batch: readonly BilledCall[],
): CallExportRow[] {
  const countedCalls = new Set<object>();
  return batch.map((billed) => {
    const call = serializeBilledCall(billed, period);
    const statement = statements.get(billed.party);
    // Tokens and cost appear on one row per call, in the period in which it was made, so that their columns can be summed.
    const totals = call.callUsd !== null && !call.corrects && !countedCalls.has(billed.call) ? call : undefined;
    if (totals) countedCalls.add(billed.call);
    return {
      period,
      statement: statement?.number,
      principal: billed.party,
      cost_centre: statement?.costCentre,
      line: call.lineId,
      day: call.day,
      corrects: call.corrects,
      item: call.item,
      counterparty: call.counterparty,
      case: call.caseId,
      usd: toNumericCell(call.usd),
      started_at: call.startedAt,
      trace_id: call.traceId,
      span_id: call.spanId,
      emitter: call.emitter,
      service: call.service,
      provider: call.provider,
      model: call.model,
      rate_id: call.rateId,
      class: call.class,
      input_tokens: toNumericCell(totals?.tokens?.input),
      cache_read_tokens: toNumericCell(totals?.tokens?.cacheRead),
      cache_write_tokens: toNumericCell(totals?.tokens?.cacheWrite),
      output_tokens: toNumericCell(totals?.tokens?.output),
      supplied_tokens: toNumericCell(call.suppliedTokens),
      call_usd: toNumericCell(totals?.callUsd),
      dimensions: call.dimensions && billed.call.dimensions && JSON.stringify(call.dimensions),
    };
  });
}

export function createNonCallRow(period: Period, statements: StatementsByPrincipal, charge: BilledRow): CallExportRow {
  const { id, day, corrects, item, counterparty, provider, usd } = toStatementLine(charge, period);
  const statement = statements.get(charge.party);
  return {
    period,
    statement: statement?.number,
    principal: charge.party,
    cost_centre: statement?.costCentre,
    line: id,
    day,
    corrects,
    item,
    counterparty,
    provider,
    usd: toNumericCell(usd),
  };
}
