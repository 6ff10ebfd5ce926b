import { isObject, type Json, parseJsonLenient } from '../../content/json.js';
import type { Attributes, AttributeValue } from '../../formats/span.js';
import { parseName, parseText } from '../attribute-values.js';
import { setCacheConvention } from '../cache-convention.js';
import { type Dialect, formatTemplateName, type SpanRole, setReranker, setRole } from '../dialect.js';
import { groupIndexedAttributes, mapContentBySpanKind, toUndefinedIfEmpty } from '../message-attributes.js';
import { readRequestedTier, readResponse } from '../provider-response.js';

const ROLES = new Map<string | undefined, SpanRole>([
  ['LLM', 'model'],
  ['EMBEDDING', 'model'],
  ['AGENT', 'agent'],
  ['TOOL', 'tool'],
  ['RETRIEVER', 'retrieval'],
  ['CHAIN', 'other'],
]);

export const openInference: Dialect = {
  name: 'openinference',
  marker: /^(openinference\.span\.kind$|llm\.token_count\.|llm\.model_name$)/,
  parse({ attributes, name }, parsedSpan) {
    const getString = (key: string) => parseText(attributes.get(key));
    const kind = getString('openinference.span.kind')?.toUpperCase();
    setRole(parsedSpan, ROLES.get(kind));
    if (parsedSpan.role === 'tool') parsedSpan.entityName ??= getString('tool.name') ?? name;
    if (parsedSpan.role === 'agent') parsedSpan.entityName ??= getString('agent.name') ?? name;
    parsedSpan.embedding ||= kind === 'EMBEDDING';
    // `llm.provider` is the host of the model. `llm.system` only identifies the API format.
    parsedSpan.provider = getString('llm.provider') ?? parsedSpan.provider ?? getString('llm.system');
    const model = getString('llm.model_name') ?? getString('embedding.model_name');
    parsedSpan.requestModel ??= getString('llm.request.model_name') ?? model;
    parsedSpan.responseModel ??= getString('llm.response.model_name') ?? model;
    if (kind === 'RERANKER') setReranker(parsedSpan, getString('reranker.model_name'), name);
    if (attributes.has('llm.token_count.prompt')) setCacheConvention(parsedSpan, 'inclusive');
    const version = parseName(attributes.get('llm.prompt_template.version'));
    if (version) parsedSpan.template ??= formatTemplateName(name, version);

    if (parsedSpan.role !== 'model') return;
    readRequestedTier(parsedSpan, attributes.get('llm.invocation_parameters'));
    if (getString('output.mime_type') !== 'text/plain') readResponse(parsedSpan, attributes.get('output.value'));
  },
  content: [
    // Indexed messages, tools and documents.
    {
      rank: 20,
      keys: /^(llm\.((in|out)put_messages|tools|prompts)|retrieval\.documents|reranker\.output_documents)\.\d|^embedding\.embeddings\.\d+\.embedding\.text$/,
      read(attributes) {
        const collectValues = (prefix: string, field: string) =>
          toUndefinedIfEmpty(groupIndexedAttributes(attributes, prefix).flatMap((entry) => entry.get(field) ?? []));
        const texts =
          collectValues('embedding.embeddings', 'embedding.text') ?? collectValues('llm.prompts', 'prompt.text');
        return {
          system: readSystemPrompt(attributes),
          tools: collectValues('llm.tools', 'tool.json_schema'),
          input: toUndefinedIfEmpty(groupIndexedAttributes(attributes, 'llm.input_messages').map(readMessage)) ?? texts,
          output: toUndefinedIfEmpty(groupIndexedAttributes(attributes, 'llm.output_messages').map(readMessage)),
          documents:
            collectValues('retrieval.documents', 'document.content') ??
            collectValues('reranker.output_documents', 'document.content'),
        };
      },
    },
    // `input.value` and `output.value`, which every kind of span has.
    {
      rank: 130,
      keys: /^(in|out)put\.value$/,
      read: (attributes) =>
        mapContentBySpanKind(
          attributes.get('openinference.span.kind'),
          attributes.get('input.value'),
          attributes.get('output.value'),
        ),
    },
  ],
};

/** Where a provider takes the system prompt separately from the messages, only the recorded request contains it. */
function readSystemPrompt(attributes: Attributes): Json {
  const firstRole = attributes.get('llm.input_messages.0.message.role');
  const inputValue = attributes.get('input.value');
  if (firstRole === undefined || firstRole === 'system' || typeof inputValue !== 'string') return undefined;
  const request = /"(system|instructions)":/.test(inputValue) ? parseJsonLenient(inputValue) : undefined;
  return isObject(request) ? (request.system ?? request.instructions) : undefined;
}

function readMessage(message: Attributes): AttributeValue {
  const blocks = groupIndexedAttributes(message, 'message.contents').concat(
    groupIndexedAttributes(message, 'message.content'),
  );
  const texts = blocks.flatMap((block) => block.get('message_content.text') ?? block.get('') ?? []);
  const media = blocks.flatMap((block) => {
    const type = block.get('message_content.type');
    return type === 'image' || type === 'audio' ? { type, data: '' } : [];
  });
  const toolCalls = groupIndexedAttributes(message, 'message.tool_calls');
  const calls = toolCalls.length > 0 ? toolCalls : blocks.filter((block) => block.has('tool_call.function.name'));
  const toolCallId = message.get('message.tool_call_id') ?? null;
  return {
    // Anthropic's tool results are user messages.
    role: toolCallId === null ? (message.get('message.role') ?? 'user') : 'tool',
    content: message.get('message.content') ?? [...texts.map((text) => ({ text })), ...media],
    tool_call_id: toolCallId,
    tool_calls: calls.map((call) => ({
      id: call.get('tool_call.id') ?? null,
      name: call.get('tool_call.function.name') ?? null,
      arguments: call.get('tool_call.function.arguments') ?? null,
    })),
  };
}
