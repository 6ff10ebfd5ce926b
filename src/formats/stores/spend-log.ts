// Converts a row of `LiteLLM_SpendLogs` into the span that LiteLLM's OpenTelemetry callback sends for the same request,
// so that one dialect and one set of gateway rules apply to both.
import { computeSha256 } from '../../common/hash.js';
import { type BatchBuilder, NO_EVENTS, NO_LINKS } from '../batch.js';
import { type JsonObject, readJsonString, toAttributeValue } from '../json.js';
import { toObject } from '../langfuse.js';
import type { AttributeValue } from '../span.js';

/** Older tables lack some of the columns. */
export interface SpendLogRow extends JsonObject {
  request_id: string;
  start_us: number;
  end_us: number;
}

const SCOPE = { name: 'litellm', version: '' };

/** Differs from the proxy's own service name, because two spans of one service and library are two calls. */
const SERVICE_NAME = 'litellm-spend-logs';

/** The proxy also logs tool calls and management requests. */
const NON_MODEL_CALL_TYPE = /mcp|(^a?|_)(file|list|delete|cancel|get)(_|$)/;

function readAttributes(row: SpendLogRow, metadata: JsonObject): Map<string, AttributeValue> {
  const callType = readJsonString(row.call_type);
  // The counts default to 0, so two zeroes mean that the usage is unknown.
  const hasUsage = Boolean(row.prompt_tokens || row.completion_tokens);
  if (!hasUsage && NON_MODEL_CALL_TYPE.test(callType)) return new Map();

  const usage = { ...toObject(metadata.additional_usage_values), ...toObject(metadata.usage_object) };
  const entries = Object.entries({
    ...Object.fromEntries(
      Object.entries(metadata).flatMap(([key, value]) =>
        typeof value === 'string' ? [[`metadata.${key}`, value]] : [],
      ),
    ),
    'metadata.user_api_key_team_id': row.team_id,
    'metadata.user_api_key_user_id': row.user,
    'metadata.user_api_key_end_user_id': row.end_user,
    // Marks the span as the proxy's, and not the SDK's.
    'metadata.user_api_key_hash': row.api_key || 'anonymous',
    'session.id': row.session_id,
    'llm.request.type': callType || 'completion',
    'gen_ai.system': row.custom_llm_provider,
    'gen_ai.request.model': row.model,
    'gen_ai.response.model': row.model_group,
    // A row without usage has LiteLLM's own call id, which would suggest that the provider had begun to respond.
    'gen_ai.response.id': hasUsage ? row.request_id.replace(/_cache_hit[\d.]*$/, '') : undefined,
    hidden_params: JSON.stringify({ api_base: row.api_base, cache_hit: /^true$/i.test(readJsonString(row.cache_hit)) }),
    ...(hasUsage && {
      'gen_ai.usage.input_tokens': row.prompt_tokens,
      'gen_ai.usage.output_tokens': row.completion_tokens,
      'metadata.usage_object': { prompt_tokens: row.prompt_tokens, ...usage },
    }),
  });
  return new Map(
    entries.flatMap(([key, value]) => (value === '' || value == null ? [] : [[key, toAttributeValue(value)] as const])),
  );
}

export function readSpendLogRow(row: SpendLogRow, builder: BatchBuilder): void {
  const metadata = toObject(row.metadata);
  const resource = new Map<string, AttributeValue>([['service.name', SERVICE_NAME]]);
  const team = readJsonString(metadata.user_api_key_team_alias) || readJsonString(row.team_id);
  if (team !== '') resource.set('service.namespace', team);

  const attributes = readAttributes(row, metadata);
  // The table has no span id. Ids derived from its primary key make a row that is read twice one span.
  const digest = computeSha256(`LiteLLM_SpendLogs ${row.request_id}`);
  builder.addSpan({
    traceId: digest.slice(0, 32),
    spanId: digest.slice(32, 48),
    parentSpanId: undefined,
    name: attributes.size > 0 ? 'litellm_request' : readJsonString(row.call_type),
    kind: 1,
    startUs: row.start_us,
    endUs: row.end_us,
    failed: row.status === 'failure' || metadata.status === 'failure',
    traceState: undefined,
    attributes,
    events: NO_EVENTS,
    links: NO_LINKS,
    resource,
    scope: SCOPE,
  });
}
