import { hash } from 'node:crypto';
import { findCallUncertainty } from '../gateway-pricing.js';
import type { Call, Iteration, NormalizedSpan } from '../types.js';
import { BUCKETS, countUsedBuckets, createEmptyUsage, type Usage } from '../usage.js';

function sumUsage(parts: { usage: Usage | undefined }[]): Usage {
  const total = createEmptyUsage();
  for (const { usage } of parts) for (const bucket of BUCKETS) total[bucket] += usage?.[bucket] ?? 0;
  return total;
}

/** A call has one rate, so another model's iterations become a call of their own, with an id derived from the span's. */
function createCallForModel(call: Call, model: string, iterations: Iteration[]): Call {
  // If the request may not have been billed, neither may its iterations. Its other notes are about its own counts.
  const uncertainty = findCallUncertainty(call);
  return {
    ...call,
    span: { ...call.span, spanId: hash('sha256', call.span.spanId + model).slice(0, 16) },
    spanIndexes: call.spanIndexes.slice(0, 1),
    requestModel: model,
    responseModel: undefined,
    usage: sumUsage(iterations),
    requestCount: iterations.length,
    notes: uncertainty && [uncertainty],
    content: undefined,
    gateways: undefined,
  };
}

/** Adds the usage that the provider bills on top of the response's own. Several spans of a call may each record it. */
export function addIterations(call: Call, spans: NormalizedSpan[]): Call[] {
  const [iterations] = call.spanIndexes
    .map((index) => spans[index] as NormalizedSpan)
    .flatMap((span) => (span.principal === call.span.principal && span.call?.iterations ? [span.call.iterations] : []))
    // The fullest record wins: only the response has advisors, and a compaction's cache counts.
    .sort((a, b) => b.length - a.length || countUsedBuckets(sumUsage(b)) - countUsedBuckets(sumUsage(a)));
  if (!iterations || call.notes?.includes('bad-count')) return [call];
  const byModel = Map.groupBy(iterations, ({ model }) => model);
  const compactions = byModel.get(undefined) ?? [];
  return [
    // The timeline of messages keeps the last call of each span, which must be the one that has them.
    ...[...byModel].flatMap(([model, group]) => (model === undefined ? [] : createCallForModel(call, model, group))),
    compactions.length > 0
      ? { ...call, usage: sumUsage([call, ...compactions]), requestCount: compactions.length + (call.usage ? 1 : 0) }
      : call,
  ];
}
