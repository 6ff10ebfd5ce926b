import { listParentsFirst } from '../../common/span-tree.js';
import { withNote } from '../../dialects/notes.js';
import type { NormalizedSpan } from '../types.js';
import { getOutputTokens } from '../usage.js';

/** A request with no output may be an embedding, which does not use its agent's model. */
export const lacksModel = ({ call }: NormalizedSpan): boolean =>
  call?.level === 'request' &&
  (call.requestModel ?? call.responseModel) === undefined &&
  call.usage !== undefined &&
  getOutputTokens(call.usage) > 0;

/** Gives each request that has no model that of its nearest ancestor in the same service, with no tool between. */
export function inheritModels(spans: NormalizedSpan[], parents: number[]): void {
  const models: (string | undefined)[] = new Array(spans.length);
  for (const index of listParentsFirst(parents)) {
    const span = spans[index] as NormalizedSpan;
    const parent = spans[parents[index] as number];
    const isSameService = parent?.principal === span.principal && parent.service === span.service;
    const inherited = isSameService ? models[parents[index] as number] : undefined;
    const { call } = span;
    // A request inside a request is merged with it, and takes its model that way.
    if (span.role !== 'tool' && span.role !== 'retrieval' && call?.level !== 'request')
      models[index] = span.model ?? call?.requestModel ?? inherited;
    if (!call || inherited === undefined || !lacksModel(span)) continue;
    // Codex always records the model there, so nothing is assumed.
    const notes = call.dialect === 'codex' ? call.notes : withNote(call.notes, 'model-from-ancestor');
    spans[index] = { ...span, call: { ...call, requestModel: inherited, notes } };
  }
}
