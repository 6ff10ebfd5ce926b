import type { NormalizedSpan, Trace } from '../calls/types.js';
import { type PartDigest, SLOTS, type Slot } from '../content/types.js';

/** A part that originates in a span: its output, its tool arguments, or input that is new to the trace. */
export interface PartOccurrence {
  /** The span's index in the trace. */
  span: number;
  part: PartDigest;
  slot: Slot;
  timeUs: number;
}

/** A shorter part, such as "OK", recurs by chance, so its hash is not a fingerprint. */
const MIN_COPIED_TOKENS = 8;

/** An input slot can be where content entered a trace, but resending the content is not new evidence. */
export const isInputSlot = (slot: Slot): boolean => slot === 'system' || slot === 'tools' || slot === 'input';

const isOutputSlot = (slot: Slot) => slot === 'output' || slot === 'result' || slot === 'documents';

/** Lists the occurrences of the parts that match `predicate`, in time order. */
export function listPartOccurrences({ spans }: Trace, predicate: (part: PartDigest) => boolean): PartOccurrence[] {
  const occurrences: PartOccurrence[] = [];
  const seenInputIds = new Set<string>();
  spans.forEach(({ content, startUs, endUs }, span) => {
    if (!content) return;
    for (const slot of SLOTS) {
      const parts = content[slot];
      if (!parts) continue;
      const timeUs = isOutputSlot(slot) ? endUs : startUs;
      const isInput = isInputSlot(slot);
      for (const part of parts) {
        if (!predicate(part) || (isInput && seenInputIds.has(part.id))) continue;
        if (isInput) seenInputIds.add(part.id);
        occurrences.push({ span, part, slot, timeUs });
      }
    }
  });
  // A resent response or result originates in the span that produced it, even if that span's clock is ahead.
  const produced = new Set(occurrences.flatMap(({ slot, part }) => (isOutputSlot(slot) ? [part.hash] : [])));
  const isResent = ({ slot, part }: PartOccurrence) =>
    slot === 'input' && (part.role === 'assistant' || part.role === 'tool') && produced.has(part.hash);
  return occurrences
    .filter((occurrence) => !isResent(occurrence))
    .sort((a, b) => a.timeUs - b.timeUs || compareSimultaneous(a, b, spans));
}

/** Breaks timestamp ties: ends precede starts, and a wrapping span ends after the span that it wraps. */
function compareSimultaneous(a: PartOccurrence, b: PartOccurrence, spans: NormalizedSpan[]): number {
  const hasEnded = ({ slot, span, timeUs }: PartOccurrence) =>
    isOutputSlot(slot) && (spans[span] as NormalizedSpan).startUs < timeUs;
  const [first, second] = [hasEnded(a), hasEnded(b)];
  if (first !== second) return first ? -1 : 1;
  return first ? b.span - a.span : a.span - b.span;
}

/** The origins of a trace's text fingerprints. */
export interface ContentLineage {
  /** For each fingerprint, the spans whose own content contains it, origin first. */
  carriers: Map<string, number[]>;
  /** High-entropy fingerprints. Unlike an order number, such a value is rarely repeated legitimately. */
  random: Set<string>;
  /** Spans that introduced a high-entropy value into the trace. */
  origins: Set<number>;
  /** For each fingerprint that first appeared in a retrieved document, the span that retrieved it. */
  retrievedBy: Map<string, number>;
}

export const getFingerprints = ({ hash, tokens, scan }: PartDigest): string[] =>
  (tokens >= MIN_COPIED_TOKENS ? [hash] : []).concat(scan?.random ?? [], scan?.atoms ?? []);

export function buildLineage(trace: Trace): ContentLineage {
  const lineage: ContentLineage = {
    carriers: new Map(),
    random: new Set(),
    origins: new Set(),
    retrievedBy: new Map(),
  };
  const repeated = new Set<number[]>();
  for (const { span, part, slot } of listPartOccurrences(trace, () => true)) {
    // Prompts and tool definitions are the same in every trace: they are ancestors, not origins.
    const isStatic = slot === 'tools' || part.role === 'system';
    if (!isStatic && part.scan?.random?.some((fingerprint) => !lineage.carriers.has(fingerprint)))
      lineage.origins.add(span);
    for (const fingerprint of part.scan?.random ?? []) lineage.random.add(fingerprint);
    for (const fingerprint of getFingerprints(part)) {
      const carriers = lineage.carriers.get(fingerprint);
      if (!carriers) {
        lineage.carriers.set(fingerprint, [span]);
        if (slot === 'documents') lineage.retrievedBy.set(fingerprint, span);
      } else if (!isInputSlot(slot) && carriers.at(-1) !== span && carriers.push(span) > 2) repeated.add(carriers);
    }
  }
  // Deduplicate: a wrapping span can contain a fingerprint both before and after its children.
  for (const [fingerprint, carriers] of lineage.carriers) {
    if (repeated.has(carriers)) lineage.carriers.set(fingerprint, [...new Set(carriers)]);
  }
  return lineage;
}
