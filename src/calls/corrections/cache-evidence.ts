import { getOtherCacheConvention } from '../cache-conventions.js';
import type { NormalizedSpan } from '../types.js';

export const assumesCacheInside = ({ call }: NormalizedSpan): boolean =>
  call?.notes?.includes('cache-assumed-inside') ?? false;

const getEmitterKey = ({ principal, service, call }: NormalizedSpan): string =>
  [principal, service, call?.scope, call?.dialect, call?.provider, call?.requestModel].join('\n');

/** One call whose counts prove that its input leaves out cache decides the same emitter's undecided calls. */
export function applyCacheEvidence(spans: NormalizedSpan[]): void {
  const exclusiveEmitters = new Set(
    spans.filter(({ call }) => call?.notes?.includes('cache-outside-input')).map(getEmitterKey),
  );
  if (exclusiveEmitters.size === 0) return;
  for (const [index, span] of spans.entries()) {
    const { call } = span;
    if (!call || !assumesCacheInside(span) || !exclusiveEmitters.has(getEmitterKey(span))) continue;
    const notes = call.notes?.map((note) => (note === 'cache-assumed-inside' ? 'cache-outside-input' : note)).sort();
    spans[index] = { ...span, call: { ...call, usage: getOtherCacheConvention(call), notes } };
  }
}
