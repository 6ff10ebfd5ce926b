import { type Json, parseJsonLenient } from '../content/json.js';
import { isMessageList } from '../content/messages.js';
import type { RecordedContent } from '../content/types.js';
import type { Attributes, AttributeValue } from '../formats/span.js';

/** Assigns a span's generic input and output to slots, according to the span's kind. */
export function mapContentBySpanKind(kind: Json, input: Json, output: Json): RecordedContent {
  const name = typeof kind === 'string' ? kind.replaceAll('"', '').toLowerCase() : '';
  if (name === 'tool' || name === 'execute_tool') return { arguments: input, result: output };
  if (name === 'retriever' || name === 'retrieval' || name === 'reranker') return { input, documents: output };
  // An embedding's output is a vector.
  return name.startsWith('embedding') ? { input } : { input, output };
}

/** The attributes `prefix.0.a`, `prefix.0.b`, `prefix.1.a`... as one map of `a`, `b` for each index, in order. */
export function groupIndexedAttributes(attributes: Attributes, prefix: string): Attributes[] {
  const groups = new Map<number, Map<string, AttributeValue>>();
  for (const [key, value] of attributes) {
    if (key[prefix.length] !== '.' || !key.startsWith(prefix)) continue;
    const dotIndex = key.indexOf('.', prefix.length + 1);
    const index = Number(key.slice(prefix.length + 1, dotIndex < 0 ? undefined : dotIndex));
    if (!Number.isInteger(index)) continue;
    groups.getOrInsertComputed(index, () => new Map()).set(dotIndex < 0 ? '' : key.slice(dotIndex + 1), value);
  }
  return [...groups].sort(([a], [b]) => a - b).map(([, group]) => group);
}

/** A message's content, which some emitters record as text and some as its parts in JSON. */
export function parseTextOrParts(content: Json): AttributeValue {
  const parsed = typeof content === 'string' && content.startsWith('[') ? parseJsonLenient(content) : content;
  return isMessageList(parsed) ? parsed : (content ?? null);
}

export const toUndefinedIfEmpty = (list: AttributeValue[]): Json => (list.length > 0 ? list : undefined);
