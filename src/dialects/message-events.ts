import { isObject, type Json, parseJsonLenient } from '../content/json.js';
import type { RecordedContent } from '../content/types.js';
import type { Attributes, AttributeValue } from '../formats/span.js';
import { parseTextOrParts, toUndefinedIfEmpty } from './message-attributes.js';

/** A span event or a log record. Span events keep their fields in attributes, and log records in the body. */
export interface MessageEvent {
  name: string;
  attributes: Attributes;
  body?: AttributeValue;
}

const MESSAGE_ROLES = new Map([
  ['gen_ai.system.message', 'system'],
  ['gen_ai.user.message', 'user'],
  ['gen_ai.assistant.message', 'assistant'],
  ['gen_ai.tool.message', 'tool'],
]);

/** One event for each message: OpenTelemetry before v1.37, and Strands. Also Claude Code's `tool.output`. */
export function readMessageEvents(events: readonly MessageEvent[], isToolSpan: boolean): RecordedContent | undefined {
  const input: AttributeValue[] = [];
  const output: AttributeValue[] = [];
  let tool: RecordedContent | undefined;
  for (const event of events) {
    const role = MESSAGE_ROLES.get(event.name);
    if (role === undefined && event.name !== 'gen_ai.choice' && event.name !== 'tool.output') continue;
    const getField = createFieldReader(event);
    if (event.name === 'tool.output')
      tool = { ...tool, result: getField('output') ?? getField('content') ?? getField('diff') };
    else if (isToolSpan)
      tool = { ...tool, ...(role ? { arguments: getField('content') } : { result: getField('message') }) };
    else if (role === undefined) {
      const message = getField('message');
      const content = isObject(message) ? message : { content: parseTextOrParts(message) };
      output.push({ role: 'assistant', tool_calls: getField('tool_calls') ?? null, ...(content as object) });
    } else {
      const content = parseTextOrParts(getField('content'));
      input.push({ role, content, id: getField('id') ?? null, tool_calls: getField('tool_calls') ?? null });
    }
  }
  if (input.length + output.length === 0) return tool;
  return { ...tool, input: toUndefinedIfEmpty(input), output: toUndefinedIfEmpty(output) };
}

function createFieldReader({ attributes, body }: MessageEvent): (name: string) => Json {
  const fields = parseJsonLenient(body ?? attributes.get('gen_ai.event.content'));
  if (isObject(fields)) return (name) => fields[name] ?? attributes.get(name);
  return (name) => attributes.get(name) ?? (name === 'content' || name === 'message' ? fields : undefined);
}
