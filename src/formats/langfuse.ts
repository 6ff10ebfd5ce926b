// Reads Langfuse observations: from a trace's download, the public API, or a batch export (which uses snake_case).
import { createHash } from 'node:crypto';
import {
  type BatchBuilder,
  catchInvalidSpan,
  InvalidSpan,
  ITEM_LIMIT_EXCEEDED,
  NO_EVENTS,
  NO_LINKS,
  requireInvalidSpan,
} from './batch.js';
import { isObject, type JsonObject, readJsonNumber, readJsonString, toAttributeValue } from './json.js';
import { MAX_ITEMS } from './limits.js';
import type { AttributeValue, Span } from './span.js';

type AttributeMap = Map<string, AttributeValue>;

const SDK_SCOPE = { name: 'langfuse-sdk', version: '' };
/**
 * Langfuse converts numbers to strings. Only keys that match are converted back: a message whose content is "2" is
 * still text.
 */
const NUMERIC_KEY = /tokens$|token_count|usage\.|cost|^spanledger\.score\./i;
const NUMERIC_TEXT = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
const USAGE_KEY = /^(gen_ai\.usage|llm\.token_count|ai\.usage)\.(?!cost|total)|^(input|output)_tokens$/;
const MODEL_KEY = /(^|\.)(model|model_name|model\.id)$/;
const CONTENT_KEYS = {
  input: /^(gen_ai\.(input\.messages|prompt\b)|llm\.input_messages|input\.value|ai\.prompt)/,
  output: /^(gen_ai\.(output\.messages|completion\b)|llm\.output_messages|output\.value|ai\.response\.text)/,
};
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.(\d+))? ?(Z|[+-]\d\d:?\d\d)?$/;

export const isObservation = (value: JsonObject): boolean =>
  'id' in value && typeof value.type === 'string' && ('startTime' in value || 'start_time' in value);

export function readObservations(observations: unknown[], trace: JsonObject, builder: BatchBuilder): void {
  const traceResource = catchInvalidSpan(() => readMetadataSection(toObject(trace.metadata), 'resourceAttributes'));
  const sharedTraceId = toHexId(trace.id, 32);
  for (const entry of observations) {
    builder.countRecord();
    const observation = isObject(entry) ? entry : {};
    const traceId = toHexId(observation.traceId ?? observation.trace_id, 32) || sharedTraceId;
    const spanId = toHexId(observation.id, 16);
    try {
      if (traceResource instanceof InvalidSpan) throw traceResource;
      builder.addSpan(readSpan(observation, traceId, spanId, traceResource));
    } catch (caught) {
      builder.addDeadLetter(traceId, spanId, requireInvalidSpan(caught).reason);
    }
  }
}

function readSpan(observation: JsonObject, traceId: string, spanId: string, traceResource: AttributeMap): Span {
  const metadata = toObject(observation.metadata);
  const attributes = readMetadataSection(metadata, 'attributes');
  for (const [key, value] of attributes) {
    if (NUMERIC_KEY.test(key) && NUMERIC_TEXT.test(readJsonString(value))) attributes.set(key, Number(value));
  }
  restoreCall(observation, attributes);
  restoreContent(observation, attributes);

  const resource = readMetadataSection(metadata, 'resourceAttributes');
  const scope = readMetadataSection(metadata, 'scope');
  return {
    traceId,
    spanId,
    parentSpanId: toHexId(observation.parentObservationId ?? observation.parent_observation_id, 16),
    name: readJsonString(observation.name),
    kind: 0,
    startUs: readTimeUs(observation.startTime ?? observation.start_time),
    endUs: readTimeUs(observation.endTime ?? observation.end_time),
    failed: observation.level === 'ERROR',
    traceState: undefined,
    attributes,
    events: NO_EVENTS,
    links: NO_LINKS,
    resource: resource.size > 0 ? resource : traceResource,
    scope: scope.has('name')
      ? { name: readJsonString(scope.get('name')), version: readJsonString(scope.get('version')) }
      : SDK_SCOPE,
  };
}

/**
 * The emitter's own attributes take precedence. Missing ones are filled in under the names that Langfuse's SDK uses.
 */
function restoreCall(observation: JsonObject, attributes: AttributeMap): void {
  const restoreAttribute = (name: string, value: unknown): void => {
    const key = `langfuse.observation.${name}`;
    if (value && !attributes.has(key)) attributes.set(key, toAttributeValue(value));
  };
  restoreAttribute('prompt.name', observation.promptName ?? observation.prompt_name);
  restoreAttribute('prompt.version', observation.promptVersion ?? observation.prompt_version);

  const attributeEntries = [...attributes];
  const hasCounts = attributeEntries.some(([key, value]) => typeof value === 'number' && USAGE_KEY.test(key));
  if (!hasCounts || !attributeEntries.some(([key]) => MODEL_KEY.test(key))) {
    restoreAttribute(
      'model.name',
      observation.model ?? observation.providedModelName ?? observation.provided_model_name,
    );
  }
  if (hasCounts) return;
  const usage = readUsage(observation);
  restoreAttribute('type', readJsonString(observation.type).toLowerCase());
  restoreAttribute('usage_details', usage.length > 0 && JSON.stringify(Object.fromEntries(usage)));
}

function readUsage(observation: JsonObject): [string, number][] {
  let usage = Object.entries(toObject(observation.usageDetails ?? observation.usage_details));
  if (usage.length === 0) {
    // Older servers have only this. They write zeroes for "none", and may count characters or seconds.
    const { input, output, total, unit } = toObject(observation.usage);
    if ((unit ?? 'TOKENS') === 'TOKENS') usage = Object.entries({ input, output, total }).filter(([, count]) => count);
  }
  return usage.map(([bucket, count]) => [bucket, readJsonNumber(count)]);
}

/** Langfuse moves an emitter's messages out of the attributes and into `input` and `output`. */
function restoreContent(observation: JsonObject, attributes: AttributeMap): void {
  const keys = [...attributes.keys()];
  for (const direction of ['input', 'output'] as const) {
    const content = toAttributeValue(observation[direction]);
    if (!content || keys.some((key) => CONTENT_KEYS[direction].test(key))) continue;
    const messages = parseIfJson(content);
    const hasParts = Array.isArray(messages) && isObject(messages[0]) && 'parts' in messages[0];
    const key = hasParts ? `gen_ai.${direction}.messages` : `langfuse.observation.${direction}`;
    attributes.set(key, typeof content === 'string' ? content : JSON.stringify(content));
  }
}

/** One part of the metadata, whether it is nested or flattened into dotted keys. */
function readMetadataSection(metadata: JsonObject, name: string): AttributeMap {
  const entries: AttributeMap = new Map();
  for (const [key, value] of Object.entries(toObject(metadata[name]))) entries.set(key, toAttributeValue(value));
  for (const [key, value] of Object.entries(metadata)) {
    if (key.startsWith(`${name}.`)) entries.set(key.slice(name.length + 1), toAttributeValue(value));
  }
  if (entries.size > MAX_ITEMS) throw ITEM_LIMIT_EXCEEDED;
  return entries;
}

/** Exports write a nested value either as it is or as a string of JSON. */
function parseIfJson(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

export function toObject(value: unknown): JsonObject {
  const parsedValue = parseIfJson(value);
  return isObject(parsedValue) ? parsedValue : {};
}

/** Ids from before Langfuse used OpenTelemetry are UUIDs or free text. Each always gives the same hex id. */
function toHexId(id: unknown, length: number): string {
  if (typeof id !== 'string' || id === '') return '';
  const hex = id.replaceAll('-', '').toLowerCase();
  if (hex.length === length && /^[0-9a-f]+$/.test(hex)) return hex;
  return createHash('sha256').update(id).digest('hex').slice(0, length);
}

/** Batch exports give UTC with no zone, which Date would take for local time. */
function readTimeUs(time: unknown): number {
  const [, day, timeOfDay, fraction = '', zone = 'Z'] = TIME.exec(readJsonString(time)) ?? [];
  if (day === undefined) return 0;
  return Date.parse(`${day}T${timeOfDay}${zone}`) * 1000 + Number(fraction.padEnd(6, '0').slice(0, 6));
}
