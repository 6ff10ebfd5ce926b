import type { Trace } from '../calls/types.js';
import type { PartDigest } from '../content/types.js';
import { getSpanAt } from './finding.js';
import { type ContentLineage, getFingerprints } from './lineage.js';

export interface Ancestor {
  /** Equal for spans that share the ancestor. */
  key: string;
  /** The ancestor's span index, if it is a span of the trace. */
  span?: number;
  /** It is a prompt or tool schema, which a span has regardless of its behaviour. */
  ambient?: boolean;
  stated?: boolean;
}

export const createSpanAncestor = (span: number): Ancestor => ({ key: `span ${span}`, span });

/**
 * Creates a lookup of the shared context that a span derives from: the stated ancestor, else retrieved documents, a
 * tool schema or a prompt.
 */
export function createAncestorLookup(
  trace: Trace,
  lineage: ContentLineage | undefined,
): (span: number) => Ancestor | undefined {
  const spanIndexes = new Map<string, number>();
  const definitions = new Map<string, string>();
  const schemas = new Map<number, string>();
  trace.spans.forEach(({ spanId, role, entityName, content }, index) => {
    if (!spanIndexes.has(spanId)) spanIndexes.set(spanId, index);
    for (const { scan, hash } of content?.tools ?? []) if (scan?.tool) definitions.set(scan.tool, hash);
    // A tool span uses the most recent definition sent to a model.
    const schema = role === 'tool' && (content?.tools?.[0]?.hash ?? definitions.get(entityName ?? ''));
    if (schema) schemas.set(index, schema);
  });

  const retrievals = new Map<string, number>();
  const findRetrievalSpan = (part: PartDigest): number =>
    retrievals.getOrInsertComputed(part.id, () =>
      getFingerprints(part).reduce(
        (latest, fingerprint) => Math.max(latest, lineage?.retrievedBy.get(fingerprint) ?? -1),
        -1,
      ),
    );

  return (span) => {
    const { ancestor, content, context } = getSpanAt(trace, span);
    if (ancestor !== undefined) {
      const stated = spanIndexes.get(ancestor.toLowerCase());
      return { ...(stated === undefined ? { key: `stated ${ancestor}` } : createSpanAncestor(stated)), stated: true };
    }
    const inputParts = [content?.system, content?.input, content?.arguments].flatMap((parts) => parts ?? []);
    const retrieval = inputParts.reduce((latest, part) => Math.max(latest, findRetrievalSpan(part)), -1);
    if (retrieval >= 0) return createSpanAncestor(retrieval);
    if (schemas.has(span)) return { key: `schema ${schemas.get(span)}`, ambient: true };
    const prompt =
      context?.template ?? inputParts.flatMap(({ role, hash }) => (role === 'system' ? [hash] : [])).join();
    return prompt ? { key: `prompt ${prompt}`, ambient: true } : undefined;
  };
}
