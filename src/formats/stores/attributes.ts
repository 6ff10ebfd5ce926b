// Restores OTLP attributes from the forms in which ClickHouse tables keep them.
import { LRUCache } from 'lru-cache';
import { ITEM_LIMIT_EXCEEDED } from '../batch.js';
import { isObject, type JsonObject, toAttributeValue } from '../json.js';
import { MAX_ITEMS, MIB } from '../limits.js';
import type { Attributes, AttributeValue } from '../span.js';

type AttributeMap = Map<string, AttributeValue>;

/** Attributes that may be maps. A store that flattens a map into dotted keys does not record that it was one. */
const MAP_VALUED_KEY =
  /^(spanledger\.context\.manifest|gen_ai\.tool\.call\.(?:arguments|result)|metadata\.usage_object)\.(.+)/s;

/** A JSON string, with the colon and brace that follow a key whose value is an object; or a bracket. */
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*)"(:\{)?|[[\]]/g;

export function toAttributes(...maps: JsonObject[]): AttributeMap {
  const attributes: AttributeMap = new Map();
  for (const map of maps) for (const key in map) attributes.set(key, map[key] as AttributeValue);
  if (attributes.size > MAX_ITEMS) throw ITEM_LIMIT_EXCEEDED;
  return attributes;
}

export function restoreMapValues(attributes: AttributeMap): AttributeMap {
  for (const [key, value] of attributes) {
    const [, name, path] = MAP_VALUED_KEY.exec(key) ?? [];
    if (name === undefined || path === undefined) continue;
    const segments = path.split('.');
    const leaf = segments.pop() as string;
    let parent: unknown = attributes.getOrInsertComputed(name, () => Object.create(null));
    for (const segment of segments) {
      if (isObject(parent)) parent = (parent as Record<string, unknown>)[segment] ??= Object.create(null);
    }
    if (!isObject(parent)) continue;
    (parent as Record<string, unknown>)[leaf] = value;
    attributes.delete(key);
  }
  return attributes;
}

/**
 * Reads a JSON column, which ClickHouse prints with each dotted key nested. It prints the attributes `a` and `a.b` as
 * two members named `a`, of which `JSON.parse` would keep one, so each object's key first gains its trailing dot.
 */
export function parseJsonColumn(text: string): AttributeMap {
  let arrayDepth = 0;
  const disambiguated = text.replace(JSON_TOKEN, (token, unclosedKey: string, objectStart: string | undefined) => {
    if (token === '[') arrayDepth += 1;
    else if (token === ']') arrayDepth -= 1;
    return objectStart && arrayDepth === 0 ? `${unclosedKey}.":{` : token;
  });
  const flattened: Record<string, AttributeValue> = Object.create(null);
  const visit = (prefix: string, object: JsonObject): void => {
    for (const [key, value] of Object.entries(object)) {
      if (isObject(value)) visit(prefix + key, value);
      else flattened[(prefix + key).replaceAll('%2E', '.')] = value as AttributeValue;
    }
  };
  visit('', toAttributeValue(JSON.parse(disambiguated)) as JsonObject);
  return restoreMapValues(toAttributes(flattened));
}

const resourceCache = new LRUCache<string, Attributes>({
  maxSize: 4 * MIB,
  sizeCalculation: (_, text) => text.length + 1,
  memoMethod: (text) => parseJsonColumn(text),
});

/** Parses a resource that is given as JSON text. Equal resources share one object, so later steps can cache by identity. */
export const parseResource = (text: string): Attributes => resourceCache.memo(text);
