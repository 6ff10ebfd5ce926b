import { asString, isObject, type Json, type JsonObject, parseJsonLenient, toText } from './json.js';
import type { TextPart } from './types.js';

// Instrumentation records messages in its provider's or framework's format, so one parser handles all of them:
// OpenTelemetry, OpenAI chat and responses, Anthropic, Gemini, Bedrock, Vercel AI and LangChain.

type Role = TextPart['role'];

const MAX_NESTING = 12;

const ROLES = new Map<Json, Role>([
  ['system', 'system'],
  ['developer', 'system'],
  ['SystemMessage', 'system'],
  ['user', 'user'],
  ['human', 'user'],
  ['HumanMessage', 'user'],
  ['assistant', 'assistant'],
  ['model', 'assistant'],
  ['ai', 'assistant'],
  ['AIMessage', 'assistant'],
  ['AIMessageChunk', 'assistant'],
  ['tool', 'tool'],
  ['function', 'tool'],
  ['tool-response', 'tool'],
  ['ToolMessage', 'tool'],
]);
const createNameSet = (names: string) => new Set<Json>(names.split(' '));
const TEXT_TYPES = createNameSet('text input_text output_text summary_text reasoning thinking refusal');
const CALL_TYPES = createNameSet('tool_call tool-call tool_use toolUse function_call server_tool_use server_tool_call');
const RESULT_TYPES = createNameSet('tool_call_response tool-result tool_result toolResult function_call_output');
/** Providers bill media by size or length, not by the tokens of its base64, so it is only counted. */
const MEDIA_TYPES = createNameSet(
  'image image_url input_image audio input_audio video file input_file blob uri binary redacted_thinking custom',
);
const FILE_SOURCE_TYPES = createNameSet('base64 url file');
const MEDIA_KEYS = ['inline_data', 'inlineData', 'file_data', 'fileData', 'image', 'cachePoint'];
const TEXT_BLOCK_KEYS = createNameSet(
  'type text cache_control annotations citations thought thought_signature thoughtSignature',
);
const STARTS_AS_BLOCKS = /^(?:"|\[\s*\{\s*"(?:type|text)"|\{\s*"content":\s*\[)/;

/** Every part has the same fields in the same order, which keeps the code that reads them fast. */
function createPart(
  role: Role,
  kind: TextPart['kind'],
  text: string,
  toolName?: string,
  toolCallId?: string,
): TextPart {
  return { role, kind, text, toolName, toolCallId };
}

export function createToolCallPart(args: Json, toolName: Json, toolCallId: Json): TextPart {
  const isQuoted = typeof args === 'string' && args.startsWith('"');
  return createPart(
    'assistant',
    'tool_call',
    toText(isQuoted ? parseJsonLenient(args) : args),
    asString(toolName),
    asString(toolCallId),
  );
}

/**
 * The part has no tool name: messages seldom include one, and a result must yield the same part in a tool span and in a
 * message.
 */
export function createToolResultPart(result: Json, toolCallId: Json): TextPart {
  return createPart('tool', 'tool_result', getResultText(result), undefined, asString(toolCallId));
}

function getResultText(result: Json): string {
  const value = typeof result === 'string' && STARTS_AS_BLOCKS.test(result) ? parseJsonLenient(result) : result;
  if (typeof value === 'string') return value;
  if (isObject(value) && value.value !== undefined && (value.type === 'text' || value.type === 'json')) {
    if (Object.keys(value).length === 2) return toText(value.value);
  }
  const isEnvelope = isObject(value) && Object.keys(value).every((key) => key === 'content' || key === 'isError');
  const blocks = isEnvelope ? value.content : value;
  if (!Array.isArray(blocks) || blocks.length === 0 || !blocks.every(isPlainBlock)) return toText(result);
  return blocks.flatMap((block) => asString((block as JsonObject).text) ?? []).join('\n');
}

/**
 * Whether `block` holds only text or media, as opposed to a data record that happens to have a `type` or `text` field.
 */
function isPlainBlock(block: Json): boolean {
  if (!isObject(block)) return false;
  if (MEDIA_TYPES.has(block.type)) return (block.data ?? block.source ?? block.image_url) !== undefined;
  return typeof block.text === 'string' && Object.keys(block).every((key) => TEXT_BLOCK_KEYS.has(key));
}

export function readToolDefinitions(value: Json): TextPart[] {
  return toArray(parseJsonLenient(value)).flatMap((entry) => {
    const tool = parseJsonLenient(entry);
    if (!isObject(tool)) return tool ? [createPart('system', 'tool_definition', toText(tool))] : [];
    const declarations = tool.function_declarations ?? tool.functionDeclarations;
    return toArray(declarations ?? tool).map((definition) => {
      const toolSpec = isObject(definition) ? (definition.function ?? definition.toolSpec ?? definition) : undefined;
      return createPart(
        'system',
        'tool_definition',
        toText(definition),
        isObject(toolSpec) ? asString(toolSpec.name) : undefined,
      );
    });
  });
}

export function readDocuments(value: Json): TextPart[] {
  const parsed = parseJsonLenient(value);
  return toArray(isObject(parsed) ? (parsed.documents ?? parsed) : parsed).flatMap((entry) => {
    const text = isObject(entry) ? (getDocumentText(entry) ?? entry.content ?? entry.text ?? entry) : entry;
    return text ? [createPart('tool', 'document', toText(text))] : [];
  });
}

const getDocumentText = (value: JsonObject) => value.pageContent ?? value.page_content ?? value['document.content'];

const toArray = (value: Json): Json[] => (Array.isArray(value) ? value : value === undefined ? [] : [value]);

/**
 * Whether a list holds messages or message parts, which are read individually, rather than data, which is read as one
 * text.
 */
export function isMessageList(value: Json): value is NonNullable<Json>[] {
  const first = Array.isArray(value) ? value[0] : undefined;
  if (!isObject(first)) return Array.isArray(first) && isObject(first[0]) && isMessageList(first);
  const { type } = first;
  return (
    ROLES.has(first.role ?? type) ||
    TEXT_TYPES.has(type) ||
    CALL_TYPES.has(type) ||
    RESULT_TYPES.has(type) ||
    (MEDIA_TYPES.has(type) && first.name === undefined) ||
    isPlainBlock(first) ||
    (first.parts ?? first.kwargs ?? first.toolUse ?? first.toolResult ?? first.toolName ?? first['tool.name']) !==
      undefined ||
    (first.role !== undefined && first.content !== undefined) ||
    isObject(first.message) ||
    getDocumentText(first) !== undefined
  );
}

/**
 * Reads a text, a message, a list of them, or a whole request or response. `role` is the default for text without one.
 */
export function readMessages(value: Json, role: Role): TextPart[] {
  const parts: TextPart[] = [];
  if (Array.isArray(value) && !isMessageList(value)) addText(value, role, parts);
  else addValue(value, role, parts, 0);
  return parts;
}

/** Reads the entries of a list whose first entry satisfies `isMessageList`, or entries appended to such a list. */
export function readMessageList(entries: Json[], role: Role): TextPart[] {
  const parts: TextPart[] = [];
  addValue(entries as Json, role, parts, 0);
  return parts;
}

function addText(value: Json, role: Role, parts: TextPart[]): void {
  const text = toText(value);
  if (text !== '' && text !== '{}' && text !== '[]') parts.push(createPart(role, 'text', text));
}

function addValue(value: Json, role: Role, parts: TextPart[], depth: number): void {
  if (typeof value !== 'object' || value === null || depth > MAX_NESTING) addText(value, role, parts);
  else if (Array.isArray(value)) for (const entry of value) addValue(entry, role, parts, depth + 1);
  else if (!addBlock(value, role, parts) && !addMessage(value, role, parts, depth + 1)) {
    if (!addEnvelope(value, role, parts, depth + 1)) addText(value, role, parts);
  }
}

function addBlock(block: JsonObject, role: Role, parts: TextPart[]): boolean {
  if (block.role !== undefined) return false;
  const { type } = block;
  const call = CALL_TYPES.has(type) ? block : (block.toolUse ?? block.function_call ?? block.functionCall);
  const result = RESULT_TYPES.has(type)
    ? block
    : (block.toolResult ?? block.function_response ?? block.functionResponse);
  const document = getDocumentText(block);
  if (isObject(result)) {
    addToolResult(result.response ?? result.result ?? result.output ?? result.content, getToolCallId(result), parts);
  } else if (isObject(call)) parts.push(readToolCall(call));
  else if ((block.toolName ?? block['tool.name']) !== undefined) parts.push(readToolCall(block));
  else if (TEXT_TYPES.has(type) || (type === undefined && isPlainBlock(block as Json))) {
    addText(block.text ?? block.content ?? block.thinking ?? block.refusal ?? block.summary, role, parts);
  } else if (document !== undefined) parts.push(createPart('tool', 'document', toText(document)));
  else if (isMedia(block)) addAttachment(block, role, parts);
  else return false;
  return true;
}

function addToolResult(result: Json, toolCallId: Json, parts: TextPart[]): void {
  parts.push(createToolResultPart(result, toolCallId));
  const blocks = isObject(result) ? result.content : result;
  if (!Array.isArray(blocks) || !blocks.every(isPlainBlock)) return;
  for (const block of blocks) if (isObject(block) && isMedia(block)) addAttachment(block, 'tool', parts);
}

function addAttachment(block: JsonObject, role: Role, parts: TextPart[]): void {
  if (block.type === 'redacted_thinking' || block.type === 'custom' || block.cachePoint !== undefined) return;
  const media = block.inline_data ?? block.inlineData ?? block.file_data ?? block.fileData;
  const { modality, mime_type, mimeType, mediaType } = isObject(media) ? media : block;
  const isImage =
    block.image !== undefined ||
    [block.type, modality, mime_type, mimeType, mediaType].some((name) => asString(name)?.includes('image'));
  parts.push(createPart(role, isImage ? 'image' : 'file', ''));
}

function isMedia(block: JsonObject): boolean {
  if (block.type === 'document') return isObject(block.source) && FILE_SOURCE_TYPES.has(block.source.type);
  return MEDIA_TYPES.has(block.type) || MEDIA_KEYS.some((key) => isObject(block[key]));
}

const getToolCallId = (value: JsonObject) =>
  value.tool_call_id ?? value.toolCallId ?? value.tool_use_id ?? value.toolUseId ?? value.call_id ?? value.id;

function readToolCall(call: JsonObject): TextPart {
  const functionCall = isObject(call.function) ? call.function : call;
  const args = functionCall.arguments ?? functionCall.args ?? functionCall.input ?? functionCall['tool.args'];
  return createToolCallPart(
    args,
    functionCall.name ?? functionCall.toolName ?? functionCall['tool.name'],
    getToolCallId(call),
  );
}

function addMessage(value: JsonObject, defaultRole: Role, parts: TextPart[], depth: number): boolean {
  // LangChain names the class in `id` and puts the fields under `kwargs`, or under `data` in its short form.
  const fields = value.kwargs ?? (ROLES.has(value.type) ? value.data : undefined);
  const message = isObject(fields) ? fields : value;
  const declaredRole = ROLES.get(message.role ?? (Array.isArray(value.id) ? value.id.at(-1) : value.type));
  const content = message.parts ?? message.content;
  const calls = message.tool_calls ?? message.function_call;
  if (content === undefined && calls === undefined)
    return message.role !== undefined && Object.keys(message).length < 3;
  if (declaredRole === undefined && message.role === undefined && message.parts === undefined) return false;

  const role = declaredRole ?? defaultRole;
  const firstPartIndex = parts.length;
  const hasResults = Array.isArray(content) && content.some(isResultBlock);
  if (role === 'tool' && !hasResults && message.parts === undefined) {
    addToolResult(content, getToolCallId(message), parts);
  } else addValue(content, role, parts, depth);
  // Some emitters give a message's tool calls twice: among its content, and in their own list.
  if (parts.slice(firstPartIndex).some(({ kind }) => kind === 'tool_call')) return true;
  for (const call of toArray(parseJsonLenient(calls))) if (isObject(call)) parts.push(readToolCall(call));
  return true;
}

const isResultBlock = (block: Json) => isObject(block) && (RESULT_TYPES.has(block.type) || isObject(block.toolResult));

/** A whole request or response, or a wrapper around messages. */
function addEnvelope(value: JsonObject, role: Role, parts: TextPart[], depth: number): boolean {
  const config = isObject(value.config) ? value.config : value;
  const system = value.system ?? value.instructions ?? config.system_instruction ?? config.systemInstruction;
  const isRequest = value.model !== undefined || system !== undefined || Object.keys(value).length === 1;
  const messages = [
    value.messages,
    value.contents,
    value.choices,
    value.candidates,
    value.generations,
    value.message,
    value.content,
    value.output,
    value.kwargs,
  ].find((field) => (Array.isArray(field) ? isMessageList(field) || hasContent(field[0]) : hasContent(field)));
  const body = messages ?? (isRequest ? (value.input ?? value.prompt ?? value.contents) : undefined);
  if (body === undefined) return false;
  // A response may repeat the instructions and tools of its request.
  if (role !== 'assistant') {
    addValue(system, 'system', parts, depth);
    for (const tool of readToolDefinitions(config.tools)) parts.push(tool);
  }
  if (messages !== undefined || isMessageList(body)) addValue(body, role, parts, depth);
  else addText(body, role, parts);
  return true;
}

const hasContent = (value: Json) =>
  isObject(value) &&
  ((value.role ?? value.parts ?? value.messages ?? value.kwargs) !== undefined ||
    isObject(value.message) ||
    isObject(value.content));
