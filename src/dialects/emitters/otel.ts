import type { Span } from '../../formats/span.js';
import { parseName, parseText } from '../attribute-values.js';
import { setCacheConvention } from '../cache-convention.js';
import { type Dialect, formatTemplateName, type ParsedSpan, type SpanRole } from '../dialect.js';
import type { TokenCounts } from '../token-counts.js';

const ROLES = new Map<string | undefined, SpanRole>([
  ['chat', 'model'],
  ['text_completion', 'model'],
  ['completion', 'model'],
  ['generate_content', 'model'],
  ['call_llm', 'model'],
  ['embeddings', 'model'],
  ['embedding', 'model'],
  ['rerank', 'model'],
  ['reranking', 'model'],
  ['invoke_agent', 'agent'],
  ['invoke_workflow', 'agent'],
  ['workflow', 'other'],
  ['create_agent', 'other'],
  ['agent_step', 'other'],
  ['execute_tool', 'tool'],
  ['retrieval', 'retrieval'],
]);

/** The OpenTelemetry GenAI convention, old and current. It applies to every span, through `parseOtelSpan`. */
export const otel: Dialect = {
  content: [
    // From v1.37, with the additions of the Anthropic SDK and LiteLLM.
    {
      rank: 10,
      keys: /^gen_ai\.((in|out)put\.messages|system_instructions|tool\.(definitions|call\.(arguments|result))|retrieval\.(documents|query\.text))$|^(anthropic\.tool_result\.content|db\.query\.retrieved_documents)$/,
      read: (attributes) => ({
        system: attributes.get('gen_ai.system_instructions'),
        tools: attributes.get('gen_ai.tool.definitions'),
        input: attributes.get('gen_ai.input.messages') ?? attributes.get('gen_ai.retrieval.query.text'),
        output: attributes.get('gen_ai.output.messages'),
        arguments: attributes.get('gen_ai.tool.call.arguments'),
        result: attributes.get('gen_ai.tool.call.result') ?? attributes.get('anthropic.tool_result.content'),
        documents: attributes.get('gen_ai.retrieval.documents') ?? attributes.get('db.query.retrieved_documents'),
      }),
    },
  ],
};

/** Emitters that need no dialect, and whose input is known to include cache: Vercel's SDK 7, and Anthropic's API. */
export const conformingEmitters: Dialect = {
  scope: /^(gen_ai|com\.anthropic\.claude-platform)$/,
  parse: (_span, parsedSpan) => setCacheConvention(parsedSpan, 'inclusive'),
};

/** These return or manage an earlier response. Any usage on their spans is that response's. */
const NON_INFERENCE_OPERATION = /^(fetch|get|retrieve|delete|cancel)_response$|^count_tokens$/;

function getLevel(operation: string | undefined, role: SpanRole): ParsedSpan['level'] {
  if (role !== 'other' || operation === undefined) return undefined;
  if (ROLES.has(operation)) return 'aggregate';
  return NON_INFERENCE_OPERATION.test(operation) ? 'repeat' : undefined;
}

/** Creates the initial `ParsedSpan`, which each matching dialect then refines. */
export function parseOtelSpan({ attributes, failed }: Span, counts: TokenCounts): ParsedSpan {
  const operation = parseText(attributes.get('gen_ai.operation.name'));
  const role = ROLES.get(operation) ?? 'other';
  const prompt = parseText(attributes.get('gen_ai.prompt.name'));
  return {
    dialect: 'otel',
    role,
    entityName: parseText(attributes.get(role === 'tool' ? 'gen_ai.tool.name' : 'gen_ai.agent.name')),
    template: prompt && formatTemplateName(prompt, parseName(attributes.get('gen_ai.prompt.version'))),
    failed: failed || parseText(attributes.get('error.type')) !== undefined,
    level: getLevel(operation, role),
    provider: parseText(attributes.get('gen_ai.provider.name')) ?? parseText(attributes.get('gen_ai.system')),
    host: parseText(attributes.get('server.address')),
    requestModel: parseText(attributes.get('gen_ai.request.model')),
    responseModel: parseText(attributes.get('gen_ai.response.model')),
    responseId: parseText(attributes.get('gen_ai.response.id')),
    tier: undefined,
    requestedTier: undefined,
    embedding: operation === 'embeddings' || operation === 'embedding',
    counts,
    iterations: undefined,
    loopStep: undefined,
    inputIncludesCache: true,
    isCacheConventionVerified: false,
    recordsCache: false,
    notes: [],
  };
}
