import { memoizeByName } from '../common/memoize.js';
import { isObject } from '../content/json.js';
import type { RecordedContent } from '../content/types.js';
import type { Attributes, LogRecord, Span } from '../formats/span.js';
import { readMessageEvents } from './message-events.js';
import { CONTENT_SOURCES } from './registry.js';

/** Returns one bit for each of `CONTENT_SOURCES` that reads the attribute `key`. */
const getSourceMask = memoizeByName((key) =>
  CONTENT_SOURCES.reduce((mask, { keys }, index) => (keys.test(key) ? mask | (1 << index) : mask), 0),
);

function readAttributes(attributes: Attributes): RecordedContent[] | undefined {
  let mask = 0;
  for (const key of attributes.keys()) mask |= getSourceMask(key);
  if (mask === 0) return undefined;
  return CONTENT_SOURCES.filter((_, index) => mask & (1 << index)).map((source) => source.read(attributes));
}

/** Returns every record of text in a span, in order of precedence, or undefined if it has none. */
export function extractSpanContent({ attributes, events }: Span): RecordedContent[] | undefined {
  let records = readAttributes(attributes);
  if (events.length > 0) {
    const messages = readMessageEvents(events, attributes.get('gen_ai.operation.name') === 'execute_tool');
    const eventRecords = events.flatMap((event) => readAttributes(event.attributes) ?? []);
    if (messages !== undefined || eventRecords.length > 0)
      records = (records ?? []).concat(messages ?? [], eventRecords);
  }
  records?.push({
    toolName: attributes.get('gen_ai.tool.name') ?? attributes.get('tool.name'),
    toolCallId: attributes.get('gen_ai.tool.call.id') ?? attributes.get('tool.id') ?? attributes.get('tool_call.id'),
  });
  return records;
}

export function extractLogContent(record: LogRecord): RecordedContent[] | undefined {
  const bodyRecords = isObject(record.body)
    ? readAttributes(new Map(Object.entries(record.body)) as Attributes)
    : undefined;
  const records = (readAttributes(record.attributes) ?? []).concat(
    readMessageEvents([record], false) ?? [],
    bodyRecords ?? [],
  );
  return records.length > 0 ? records : undefined;
}
