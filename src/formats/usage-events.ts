// Coding agents report a model call as a log event, by default with no span. Such an event is converted to a span.
import { hash } from 'node:crypto';
import type { LogRecord, Span } from './span.js';

/** The scope of every span that was converted from a log event. */
export const LOG_EVENT_SCOPE: Span['scope'] = { name: 'log-event', version: '' };

const CODING_AGENT_EVENT = /^(claude_code|codex|gemini_cli)\./;
const INFERENCE_EVENT = 'gen_ai.client.inference.operation.details';
const CLIENT_KIND = 3;
/** With its time, these identify an event, so that a repeated delivery gives the same span. */
const IDENTITY_ATTRIBUTE = /token|^(model|(request|session|conversation|user|gen_ai\.response)[._]id|event\.sequence)$/;

/** Codex's `eventName` is a source location, and Claude Code's `event.name` lacks the prefix that its body has. */
function getQualifiedName({ name, body, attributes, resource }: LogRecord): string {
  const eventName = attributes.get('event.name');
  if (typeof eventName !== 'string') return name;
  const isClaudeCode = body === `claude_code.${eventName}` || resource.get('service.name') === 'claude-code';
  return isClaudeCode && !eventName.startsWith('claude_code.') ? `claude_code.${eventName}` : eventName;
}

/** Apart from those that `convertUsageEvent` converts, these events hold no usage of their own. */
export const isCodingAgentEvent = (record: LogRecord): boolean => CODING_AGENT_EVENT.test(getQualifiedName(record));

function reportsUsage(name: string, { attributes }: LogRecord, hasSpan: boolean): boolean {
  if (name === 'claude_code.api_request') return true;
  // With a span, this event only adds the messages to it.
  if (name === INFERENCE_EVENT) return !hasSpan && attributes.has('gen_ai.usage.input_tokens');
  // A response with no output only warms up a WebSocket. Codex leaves it out of its own totals.
  return (
    name === 'codex.sse_event' &&
    attributes.has('input_token_count') &&
    Number(attributes.get('output_token_count')) !== 0
  );
}

const hashToId = (length: number, ...parts: unknown[]): string =>
  hash('sha256', JSON.stringify(parts)).slice(0, length);

/** Returns the span of the model call that `record` reports, if any. `hasSpan` says whether its ids are valid. */
export function convertUsageEvent(record: LogRecord, hasSpan: boolean): Span | undefined {
  const name = getQualifiedName(record);
  if (!reportsUsage(name, record, hasSpan)) return undefined;
  const { attributes, resource, timeUs } = record;
  const identityKeys = [...attributes.keys()].filter((key) => IDENTITY_ATTRIBUTE.test(key)).sort();
  const spanId = hashToId(16, timeUs, ...identityKeys.map((key) => `${key}=${attributes.get(key)}`));
  const durationUs = Math.round(Number(attributes.get('duration_ms')) * 1000);
  return {
    // The calls that one user prompt causes form a trace, as they do when Claude Code sends spans.
    traceId: hasSpan ? record.traceId : hashToId(32, attributes.get('prompt.id') || spanId),
    spanId,
    parentSpanId: hasSpan ? record.spanId : undefined,
    name,
    kind: CLIENT_KIND,
    startUs: durationUs > 0 ? timeUs - durationUs : timeUs,
    endUs: timeUs,
    failed: false,
    traceState: undefined,
    attributes,
    events: [],
    links: [],
    resource,
    scope: LOG_EVENT_SCOPE,
  };
}
