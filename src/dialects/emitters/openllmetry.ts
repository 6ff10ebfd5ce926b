import { parseJsonLenient } from '../../content/json.js';
import type { Attributes, AttributeValue } from '../../formats/span.js';
import { parseName, parseText } from '../attribute-values.js';
import { isScopeVersionAtMost, setCacheConvention } from '../cache-convention.js';
import { type Dialect, formatTemplateName, isClaudeModel, type SpanRole, setRole } from '../dialect.js';
import {
  groupIndexedAttributes,
  mapContentBySpanKind,
  parseTextOrParts,
  toUndefinedIfEmpty,
} from '../message-attributes.js';

const ROLES = new Map<string | undefined, SpanRole>([
  ['chat', 'model'],
  ['completion', 'model'],
  ['embedding', 'model'],
  ['rerank', 'model'],
  ['agent', 'agent'],
  ['tool', 'tool'],
  ['workflow', 'other'],
  ['task', 'other'],
]);

export const openLlmetry: Dialect = {
  name: 'openllmetry',
  scope: /^@traceloop\//,
  marker: /^(traceloop\.|llm\.request\.type$|llm\.usage\.)/,
  parse({ attributes, scope }, parsedSpan) {
    const getString = (key: string) => parseText(attributes.get(key));
    const type = getString('llm.request.type');
    setRole(parsedSpan, ROLES.get(type) ?? ROLES.get(getString('traceloop.span.kind')));
    if (parsedSpan.role === 'agent' || parsedSpan.role === 'tool')
      parsedSpan.entityName ??= getString('traceloop.entity.name');
    parsedSpan.embedding ||= type === 'embedding';
    parsedSpan.provider ??= getString('llm.vendor');
    parsedSpan.requestModel ??= getString('llm.request.model');
    parsedSpan.responseModel ??= getString('llm.response.model');
    parsedSpan.host ??= getHostname(getString('gen_ai.openai.api_base') ?? getString('openai.api_base'));
    parsedSpan.template ??= formatTemplateName(
      getString('traceloop.prompt.key'),
      parseName(attributes.get('traceloop.prompt.version')),
    );

    // The JavaScript packages copy Anthropic's uncached count. The LangChain one does so only when it is not
    // streaming, which is also the only time that it has a response id.
    const copiesAnthropic =
      /^@traceloop\/instrumentation-(anthropic|bedrock)/.test(scope.name) ||
      (scope.name === '@traceloop/instrumentation-langchain' && isClaudeModel(parsedSpan) && parsedSpan.responseId);
    if (copiesAnthropic) setCacheConvention(parsedSpan, 'exclusive', isScopeVersionAtMost(scope, '0.27.0'));
    else if (type !== undefined || attributes.has('llm.usage.total_tokens'))
      setCacheConvention(parsedSpan, 'inclusive');
  },
  content: [
    // Indexed prompts and completions, which LiteLLM also writes.
    {
      rank: 50,
      keys: /^(gen_ai\.(prompt|completion)|llm\.request\.functions)\.\d|^gen_ai\.(prompt|completion)$/,
      read(attributes) {
        const readIndexedMessages = (prefix: string, role: string) =>
          toUndefinedIfEmpty(groupIndexedAttributes(attributes, prefix).map((message) => readMessage(message, role))) ??
          attributes.get(prefix);
        const tools = groupIndexedAttributes(attributes, 'llm.request.functions').map((tool) => ({
          name: tool.get('name') ?? null,
          description: tool.get('description') ?? null,
          parameters:
            parseJsonLenient(tool.get('parameters') ?? tool.get('arguments') ?? tool.get('input_schema')) ?? null,
        }));
        return {
          tools: toUndefinedIfEmpty(tools),
          input: readIndexedMessages('gen_ai.prompt', 'user'),
          output: readIndexedMessages('gen_ai.completion', 'assistant'),
        };
      },
    },
    // Workflows, tasks and tools.
    {
      rank: 120,
      keys: /^traceloop\.entity\.(in|out)put$/,
      read: (attributes) => ({
        ...mapContentBySpanKind(
          attributes.get('traceloop.span.kind'),
          attributes.get('traceloop.entity.input'),
          attributes.get('traceloop.entity.output'),
        ),
        toolName: attributes.get('traceloop.entity.name'),
      }),
    },
  ],
};

/** Only the hostname is kept, because the rest of a base URL may contain a password. */
const getHostname = (url: string | undefined): string | undefined =>
  url !== undefined && URL.canParse(url) ? new URL(url).hostname || undefined : undefined;

function readMessage(message: Attributes, role: string): AttributeValue {
  const calls = groupIndexedAttributes(message, 'tool_calls').map((call) => Object.fromEntries(call));
  const name = message.get('function_call.name');
  if (calls.length === 0 && name) calls.push({ name, arguments: message.get('function_call.arguments') ?? null });
  return {
    role: message.get('role') ?? role,
    content: parseTextOrParts(message.get('content')),
    tool_call_id: message.get('tool_call_id') ?? null,
    tool_calls: calls,
  };
}
