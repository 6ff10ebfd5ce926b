import { LRUCache } from 'lru-cache';
import { type Json, parseJsonLenient, tryParseJson } from './json.js';
import {
  createToolCallPart,
  createToolResultPart,
  isMessageList,
  readDocuments,
  readMessageList,
  readMessages,
  readToolDefinitions,
} from './messages.js';
import type { Part, PartCache } from './part-cache.js';
import { type RecordedContent, SLOTS, type Slot, type TextPart } from './types.js';

export type SpanParts = { [slot in Slot]?: Part[] };

/** An attribute that a trace's next call is likely to send again, perhaps with more messages at its end. */
interface ParsedAttribute {
  json: string;
  parts: Part[];
  isList: boolean;
}

const MAX_CACHED_CHARACTERS = 6_000_000;
/** The number of agents in one trace that can alternate without their histories being parsed again. */
const MAX_CACHED_PER_TRACE = 4;

/** Turns what a span recorded into parts, parsing only the messages that its trace has not sent before. */
export class SpanReader {
  readonly #parts: PartCache;
  readonly #sent = new LRUCache<string, ParsedAttribute[]>({
    maxSize: MAX_CACHED_CHARACTERS,
    sizeCalculation: (entries) => entries.reduce((size, { json }) => size + json.length, 200),
  });

  constructor(parts: PartCache) {
    this.#parts = parts;
  }

  read(traceId: string, records: RecordedContent[]): SpanParts {
    const spanParts: SpanParts = {};
    for (const slot of SLOTS) {
      for (const record of records) {
        const value = record[slot];
        if (value === undefined || value === null || value === '') continue;
        const parts = this.#readSlot(slot, value, traceId, records);
        if (parts.length === 0) continue;
        spanParts[slot] = parts;
        break;
      }
    }
    return spanParts.input?.some(isInstruction) ? moveInstructions(spanParts, spanParts.input) : spanParts;
  }

  #readSlot(slot: Slot, value: Json, traceId: string, records: RecordedContent[]): Part[] {
    const findField = (field: 'toolName' | 'toolCallId') => records.find((record) => record[field])?.[field];
    switch (slot) {
      case 'arguments':
        return this.#digest([createToolCallPart(value, findField('toolName'), findField('toolCallId'))]);
      case 'result':
        return this.#digest([createToolResultPart(value, findField('toolCallId'))]);
      case 'documents':
        return this.#digest(readDocuments(value));
      case 'output':
        return this.#digest(readMessages(parseJsonLenient(value), 'assistant'));
      default:
        if (typeof value === 'string') return this.#readResent(slot, value, traceId);
        return this.#digest(readRequest(slot, value));
    }
  }

  #readResent(slot: Slot, json: string, traceId: string): Part[] {
    const key = slot + traceId;
    const cachedAttributes = this.#sent.get(key) ?? [];
    const identical = cachedAttributes.find((parsedAttribute) => parsedAttribute.json === json);
    if (identical !== undefined) return identical.parts;

    const prefix =
      slot === 'input' ? cachedAttributes.find((parsedAttribute) => isContinuation(json, parsedAttribute)) : undefined;
    const appended = prefix && tryParseJson(`[${json.slice(prefix.json.length)}`);
    const isClosedArray = json.startsWith('[') && json.endsWith(']');
    let parsedAttribute: ParsedAttribute;
    if (prefix && Array.isArray(appended) && appended.length > 0) {
      parsedAttribute = {
        json,
        parts: prefix.parts.concat(this.#digest(readMessageList(appended, 'user'))),
        isList: isClosedArray,
      };
    } else {
      const parsedJson = isClosedArray ? tryParseJson(json) : undefined;
      parsedAttribute = {
        json,
        parts: this.#digest(readRequest(slot, parsedJson ?? parseJsonLenient(json))),
        isList: isMessageList(parsedJson),
      };
    }
    this.#sent.set(key, [
      parsedAttribute,
      ...cachedAttributes.filter((other) => other !== prefix).slice(0, MAX_CACHED_PER_TRACE - 1),
    ]);
    return parsedAttribute.parts;
  }

  #digest(texts: TextPart[]): Part[] {
    return texts.map((text) => this.#parts.get(text));
  }
}

function readRequest(slot: Slot, value: Json): TextPart[] {
  return slot === 'tools' ? readToolDefinitions(value) : readMessages(value, slot === 'system' ? 'system' : 'user');
}

/** Whether `json` starts with the list `previous`, with a comma in place of its closing bracket. */
function isContinuation(json: string, previous: ParsedAttribute): boolean {
  const end = previous.json.length - 1;
  return previous.isList && json[end] === ',' && json.slice(0, end) === previous.json.slice(0, end);
}

const isInstruction = ({ digest }: Part) => digest.role === 'system';

/** Moves system messages and tool definitions from `input` to their own slots, skipping those already present. */
function moveInstructions(spanParts: SpanParts, input: Part[]): SpanParts {
  const { input: _, ...moved } = spanParts;
  const systemHashes = new Set(spanParts.system?.map(({ digest }) => digest.hash));
  const instructions = input.filter(isInstruction);
  const tools = instructions.filter(({ digest }) => digest.kind === 'tool_definition');
  const system = instructions.filter(
    ({ digest }) => digest.kind !== 'tool_definition' && !systemHashes.has(digest.hash),
  );
  const messages = input.filter((part) => !isInstruction(part));
  if (system.length > 0) moved.system = (spanParts.system ?? []).concat(system);
  if (tools.length > 0) moved.tools ??= tools;
  return messages.length > 0 ? { ...moved, input: messages } : moved;
}
