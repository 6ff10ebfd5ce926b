import { findCredentials } from '../common/credentials.js';
import { sanitizeLabel } from '../common/label.js';
import { memoizeByName } from '../common/memoize.js';
import { listParentsFirst } from '../common/span-tree.js';
import { createKeyedHash, type KeyedHash } from '../content/keyed-hash.js';
import { parseName } from '../dialects/attribute-values.js';
import type { Attributes, AttributeValue, Span } from '../formats/span.js';
import { type DimensionSettings, type DimensionSource, parseDimensionSource } from '../settings/dimension-settings.js';
import { digestConversationId, readConversationDigest } from './conversation.js';
import type { Call, Dimensions, NormalizedSpan, Trace } from './types.js';

/** A longer value is more likely to be text than a name, so only its keyed hash is kept. */
const MAX_VALUE_LENGTH = 128;
const IDENTIFIER = /^[\w.:-]+$/;

export const createDimensionHash = (key: Uint8Array): KeyedHash => createKeyedHash(key, 'dimension');

/** `sanitizeLabel` masks any long random run, which is what many customer ids look like. */
const sanitizeValue = memoizeByName((value) =>
  IDENTIFIER.test(value) && findCredentials(value).length === 0 ? structuredClone(value) : sanitizeLabel(value),
);

/** Returns the form in which a dimension with this source stores `value`. */
export function toStoredValue({ kind }: DimensionSource, value: string, hashValue: KeyedHash): string {
  if (kind === 'conversation') return digestConversationId(value);
  return kind === 'hashed' || value.length > MAX_VALUE_LENGTH ? hashValue(value) : sanitizeValue(value);
}

const formatScalar = (value: AttributeValue | undefined): string | undefined =>
  typeof value === 'boolean' ? String(value) : parseName(value)?.trim();

const formatValue = (value: AttributeValue | undefined): string | undefined =>
  Array.isArray(value) ? value.map(formatScalar).filter(Boolean).sort().join(',') : formatScalar(value);

/** Creates a function that copies the configured dimensions of a span and its resource to its normalized form. */
export function createDimensionReader(settings: DimensionSettings, hashValue: KeyedHash) {
  const sources = Object.entries(settings).map(([name, text]) => ({ name, source: parseDimensionSource(text) }));
  const resourceDimensions = new Map<Attributes, Dimensions | undefined>();

  function readValue(source: DimensionSource, attributes: Attributes, span?: NormalizedSpan): string | undefined {
    if ('attributes' in source) {
      for (const key of source.attributes) {
        const value = attributes.get(key);
        const text = value === undefined ? undefined : formatValue(value);
        if (text) return toStoredValue(source, text, hashValue);
      }
      return undefined;
    }
    if (source.kind === 'conversation') return span?.conversation ?? readConversationDigest(attributes);
    if (span?.entityName !== undefined && span.role !== 'tool') return span.entityName;
    const agent = parseName(attributes.get('gen_ai.agent.name'));
    return agent && sanitizeLabel(agent);
  }

  function readDimensions(attributes: Attributes, span?: NormalizedSpan): Dimensions | undefined {
    let dimensions: Record<string, string> | undefined;
    for (const { name, source } of sources) {
      const value = readValue(source, attributes, span);
      if (value === undefined) continue;
      dimensions ??= {};
      dimensions[name] = value;
    }
    return dimensions;
  }

  return ({ attributes, resource }: Span, span: NormalizedSpan): void => {
    span.dimensions = readDimensions(attributes, span);
    if (span.call) span.resourceDimensions = resourceDimensions.getOrInsertComputed(resource, readDimensions);
  };
}

/** Returns the union, with the value of `preferred` where both have one. */
export const mergeDimensions = (
  preferred: Dimensions | undefined,
  fallback: Dimensions | undefined,
): Dimensions | undefined => (preferred && fallback ? { ...fallback, ...preferred } : (preferred ?? fallback));

/**
 * Creates a function that returns a call's dimensions. Each value comes from its emitter's spans for the call, else
 * from the nearest ancestor of any principal, else from its resource.
 */
export function createDimensionResolver({ spans, parents }: Trace): (call: Call) => Dimensions | undefined {
  const inherited: (Dimensions | undefined)[] = spans.map(() => undefined);
  for (const index of listParentsFirst(parents)) {
    const parent = parents[index] as number;
    if (parent >= 0) inherited[index] = mergeDimensions(spans[parent]?.dimensions, inherited[parent]);
  }
  return ({ span, spanIndexes }) => {
    let own: Dimensions | undefined;
    for (const index of spanIndexes) {
      if (spans[index]?.principal === span.principal) own = mergeDimensions(own, spans[index]?.dimensions);
    }
    return mergeDimensions(mergeDimensions(own, inherited[spanIndexes[0] as number]), span.resourceDimensions);
  };
}
