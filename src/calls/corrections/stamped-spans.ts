import type { Call, NormalizedSpan } from '../types.js';

/** Only a model and a provider suggest that the span is a request: it has no operation, usage or response id. */
export const isInferredRequest = ({ call, role }: NormalizedSpan): boolean =>
  call?.level === 'request' && role !== 'model';

const getServiceModelKey = ({ span, requestModel, responseModel }: Call): string =>
  [span.principal, span.service, requestModel ?? responseModel].join('\n');

/**
 * Platforms stamp an agent's model on all of its spans. An inferred request is dropped if its service's real requests
 * to that model are spans of another name.
 */
export function dropStampedSpans(calls: Call[], spans: NormalizedSpan[]): Call[] {
  const isInferred = (call: Call) =>
    call.spanIndexes.every((index) => isInferredRequest(spans[index] as NormalizedSpan));
  const requestNames = new Map<string, Set<string>>();
  for (const call of calls)
    if (!isInferred(call))
      requestNames.getOrInsertComputed(getServiceModelKey(call), () => new Set()).add(call.span.name);
  return calls.filter(
    (call) => !isInferred(call) || (requestNames.get(getServiceModelKey(call))?.has(call.span.name) ?? true),
  );
}
