import type { Slot } from '../../src/content/types.js';
import { buildTextMessage, buildToolResultMessage } from '../support/content.js';
import { toAttributes } from '../support/spans.js';

// One conversation in each emitter's format. Every text contains a marker that must not appear in a digest.
export const MARKER = 'the violet heron counts seven lanterns';
const buildMarkedText = (label: string) => `This is the ${label}, and ${MARKER} tonight.`;
export const [SYSTEM, QUESTION, ANSWER, TOOL_RESULT, DOCUMENT] = [
  'policy',
  'question',
  'answer',
  'finding',
  'document',
].map(buildMarkedText) as [string, string, string, string, string];
export const TOOL_CALL_ID = 'call_violetheron7';
const args = { query: buildMarkedText('query') };
const ARGS = JSON.stringify(args);
const definition = { name: 'look', description: buildMarkedText('tool'), parameters: { type: 'object' } };
const DEFINITION = JSON.stringify(definition);
const toJson = JSON.stringify;

export type Texts = { [slot in Slot]?: string[] };
export const CHAT = { system: [SYSTEM], input: [QUESTION, ARGS, TOOL_RESULT], output: [ANSWER] };
export const CHAT_WITH_TOOLS = { ...CHAT, tools: [DEFINITION] };
const TOOL = { arguments: [ARGS], result: [TOOL_RESULT] };

const otelInput = [
  buildTextMessage('user', QUESTION),
  { role: 'assistant', parts: [{ type: 'tool_call', id: TOOL_CALL_ID, name: 'look', arguments: args }] },
  buildToolResultMessage(TOOL_CALL_ID, TOOL_RESULT),
];
export const otelChat = {
  'gen_ai.system_instructions': [{ type: 'text', content: SYSTEM }],
  'gen_ai.tool.definitions': [definition],
  'gen_ai.input.messages': otelInput,
  'gen_ai.output.messages': [buildTextMessage('assistant', ANSWER)],
};
export const openAiCalls = [{ id: TOOL_CALL_ID, type: 'function', function: { name: 'look', arguments: ARGS } }];
const openAiRequest = toJson({
  model: 'm',
  tools: [definition],
  messages: [
    { role: 'system', content: SYSTEM },
    { role: 'user', content: QUESTION },
    { role: 'assistant', content: null, tool_calls: openAiCalls },
    { role: 'tool', tool_call_id: TOOL_CALL_ID, content: TOOL_RESULT },
  ],
});
const openAiResponse = toJson({ choices: [{ message: { role: 'assistant', content: ANSWER } }] });
const buildLangChainMessage = (type: string, kwargs: object) => ({
  lc: 1,
  type: 'constructor',
  id: ['langchain_core', 'messages', type],
  kwargs,
});
const toIndexedAttributes = (prefix: string, entries: Record<string, string>[]) =>
  Object.fromEntries(
    entries.flatMap((entry, index) =>
      Object.entries(entry).map(([key, value]) => [`${prefix}.${index}.${key}`, value]),
    ),
  );
const buildEvent = (name: string, values: object) => ({ name, timeUs: 0, attributes: toAttributes(values as never) });

export const CASES: [name: string, options: object, texts: Texts][] = [
  [
    'OpenTelemetry chat',
    { attributes: Object.fromEntries(Object.entries(otelChat).map(([key, value]) => [key, toJson(value)])) },
    CHAT_WITH_TOOLS,
  ],
  ['OpenTelemetry chat as structured values', { attributes: otelChat }, CHAT_WITH_TOOLS],
  [
    'OpenTelemetry chat in an event',
    { events: [buildEvent('gen_ai.client.inference.operation.details', otelChat)] },
    CHAT_WITH_TOOLS,
  ],
  [
    'OpenTelemetry tool',
    {
      attributes: {
        'gen_ai.tool.call.id': TOOL_CALL_ID,
        'gen_ai.tool.call.arguments': ARGS,
        'gen_ai.tool.call.result': toJson(TOOL_RESULT),
      },
    },
    TOOL,
  ],
  [
    'OpenTelemetry retrieval',
    {
      attributes: {
        'gen_ai.retrieval.query.text': QUESTION,
        'gen_ai.retrieval.documents': toJson([{ id: 'a', content: DOCUMENT }]),
      },
    },
    { input: [QUESTION], documents: [DOCUMENT] },
  ],
  [
    'Anthropic SDK tool',
    { attributes: { 'anthropic.tool_result.content': toJson([{ type: 'text', text: TOOL_RESULT }]) } },
    { result: [TOOL_RESULT] },
  ],
  [
    'OpenInference chat',
    {
      attributes: {
        'input.value': toJson({ model: 'm', system: SYSTEM, messages: [] }),
        'llm.tools.0.tool.json_schema': DEFINITION,
        ...toIndexedAttributes('llm.input_messages', [
          { 'message.role': 'user', 'message.contents.0.message_content.text': QUESTION },
          {
            'message.role': 'assistant',
            'message.tool_calls.0.tool_call.id': TOOL_CALL_ID,
            'message.tool_calls.0.tool_call.function.name': 'look',
            'message.tool_calls.0.tool_call.function.arguments': ARGS,
          },
          { 'message.role': 'user', 'message.tool_call_id': TOOL_CALL_ID, 'message.content': TOOL_RESULT },
        ]),
        ...toIndexedAttributes('llm.output_messages', [{ 'message.role': 'assistant', 'message.content': ANSWER }]),
        'output.value': openAiResponse,
      },
    },
    CHAT_WITH_TOOLS,
  ],
  [
    'OpenInference tool',
    { attributes: { 'openinference.span.kind': 'TOOL', 'input.value': ARGS, 'output.value': TOOL_RESULT } },
    TOOL,
  ],
  [
    'OpenInference retriever',
    {
      attributes: {
        'openinference.span.kind': 'RETRIEVER',
        'input.value': QUESTION,
        'output.value': toJson([DOCUMENT]),
        'retrieval.documents.0.document.content': DOCUMENT,
      },
    },
    { input: [QUESTION], documents: [DOCUMENT] },
  ],
  [
    'OpenLLMetry chat',
    {
      attributes: {
        ...toIndexedAttributes('llm.request.functions', [{ ...definition, parameters: toJson(definition.parameters) }]),
        ...toIndexedAttributes('gen_ai.prompt', [
          { role: 'system', content: toJson([{ type: 'text', text: SYSTEM }]) },
          { role: 'user', content: QUESTION },
          {
            role: 'assistant',
            'tool_calls.0.id': TOOL_CALL_ID,
            'tool_calls.0.name': 'look',
            'tool_calls.0.arguments': ARGS,
          },
          { role: 'tool', tool_call_id: TOOL_CALL_ID, content: TOOL_RESULT },
        ]),
        'gen_ai.completion.0.content': ANSWER,
      },
    },
    CHAT_WITH_TOOLS,
  ],
  [
    'OpenLLMetry tool',
    {
      attributes: {
        'traceloop.span.kind': 'tool',
        'traceloop.entity.input': ARGS,
        'traceloop.entity.output': toJson(TOOL_RESULT),
      },
    },
    TOOL,
  ],
  [
    'LangChain messages',
    {
      attributes: {
        'traceloop.entity.input': toJson({
          messages: [
            [
              buildLangChainMessage('SystemMessage', { content: SYSTEM }),
              buildLangChainMessage('HumanMessage', { content: QUESTION }),
              buildLangChainMessage('AIMessage', {
                content: '',
                tool_calls: [{ id: TOOL_CALL_ID, name: 'look', args }],
              }),
              buildLangChainMessage('ToolMessage', { content: TOOL_RESULT, tool_call_id: TOOL_CALL_ID }),
            ],
          ],
        }),
        'traceloop.entity.output': toJson({
          generations: [[{ text: ANSWER, message: buildLangChainMessage('AIMessage', { content: ANSWER }) }]],
        }),
      },
    },
    CHAT,
  ],
  [
    'Vercel chat',
    {
      attributes: {
        'ai.prompt.tools': [DEFINITION],
        'ai.prompt.messages': toJson([
          { role: 'system', content: SYSTEM },
          {
            role: 'user',
            content: [
              { type: 'text', text: QUESTION },
              { type: 'file', data: 'AAAA' },
            ],
          },
          {
            role: 'assistant',
            content: [{ type: 'tool-call', toolCallId: TOOL_CALL_ID, toolName: 'look', input: args }],
          },
          {
            role: 'tool',
            content: [
              {
                type: 'tool-result',
                toolCallId: TOOL_CALL_ID,
                toolName: 'look',
                output: { type: 'text', value: TOOL_RESULT },
              },
            ],
          },
        ]),
        'ai.response.text': ANSWER,
        'ai.response.toolCalls': toJson([{ toolCallId: TOOL_CALL_ID, toolName: 'look', args: ARGS }]),
      },
    },
    { ...CHAT_WITH_TOOLS, output: [ANSWER, ARGS] },
  ],
  [
    'Vercel wrapper',
    { attributes: { 'ai.prompt': toJson({ system: SYSTEM, prompt: QUESTION }), 'ai.response.object': ARGS } },
    { system: [SYSTEM], input: [QUESTION], output: [ARGS] },
  ],
  [
    'Vercel tool',
    {
      attributes: {
        'ai.toolCall.id': TOOL_CALL_ID,
        'ai.toolCall.args': ARGS,
        'ai.toolCall.result': toJson(TOOL_RESULT),
      },
    },
    TOOL,
  ],
  [
    'Langfuse generation',
    {
      attributes: {
        'langfuse.observation.input': openAiRequest,
        'langfuse.observation.output': toJson({ role: 'assistant', content: ANSWER }),
      },
    },
    CHAT_WITH_TOOLS,
  ],
  [
    'Langfuse with Anthropic blocks',
    {
      attributes: {
        'langfuse.observation.input': toJson({
          system: [{ type: 'text', text: SYSTEM }],
          messages: [
            { role: 'user', content: QUESTION },
            { role: 'assistant', content: [{ type: 'tool_use', id: TOOL_CALL_ID, name: 'look', input: args }] },
            { role: 'user', content: [{ type: 'tool_result', tool_use_id: TOOL_CALL_ID, content: TOOL_RESULT }] },
          ],
        }),
        'langfuse.observation.output': ANSWER,
      },
    },
    CHAT,
  ],
  [
    'Langfuse with OpenAI responses',
    {
      attributes: {
        'langfuse.observation.input': toJson({
          instructions: SYSTEM,
          input: [
            { role: 'user', content: QUESTION },
            { type: 'function_call', call_id: TOOL_CALL_ID, name: 'look', arguments: ARGS },
            { type: 'function_call_output', call_id: TOOL_CALL_ID, output: TOOL_RESULT },
          ],
        }),
        'langfuse.observation.output': toJson({
          instructions: SYSTEM,
          output: [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text: ANSWER }] }],
        }),
      },
    },
    CHAT,
  ],
  [
    'Langfuse retriever',
    {
      attributes: {
        'langfuse.observation.type': 'retriever',
        'langfuse.observation.output': toJson([{ pageContent: DOCUMENT }]),
      },
    },
    { documents: [DOCUMENT] },
  ],
  [
    'MLflow chat',
    {
      attributes: {
        'mlflow.spanInputs': openAiRequest,
        'mlflow.spanOutputs': openAiResponse,
        'mlflow.chat.tools': toJson([definition]),
      },
    },
    CHAT_WITH_TOOLS,
  ],
  [
    'MLflow tool',
    {
      attributes: { 'mlflow.spanType': '"TOOL"', 'mlflow.spanInputs': ARGS, 'mlflow.spanOutputs': toJson(TOOL_RESULT) },
    },
    TOOL,
  ],
  [
    'ADK chat',
    {
      attributes: {
        'gcp.vertex.agent.llm_request': toJson({
          model: 'm',
          config: { system_instruction: SYSTEM, tools: [{ function_declarations: [definition] }] },
          contents: [
            { role: 'user', parts: [{ text: QUESTION }, { inline_data: { data: 'AAAA' } }] },
            { role: 'model', parts: [{ function_call: { id: TOOL_CALL_ID, name: 'look', args } }] },
            { role: 'user', parts: [{ function_response: { id: TOOL_CALL_ID, name: 'look', response: TOOL_RESULT } }] },
          ],
        }),
        'gcp.vertex.agent.llm_response': toJson({
          content: { role: 'model', parts: [{ text: ANSWER, thought_signature: 'x' }] },
        }),
      },
    },
    CHAT_WITH_TOOLS,
  ],
  [
    'ADK tool',
    {
      attributes: {
        'gcp.vertex.agent.llm_request': '{}',
        'gcp.vertex.agent.tool_call_args': ARGS,
        'gcp.vertex.agent.tool_response': toJson({ content: [{ type: 'text', text: TOOL_RESULT }] }),
      },
    },
    TOOL,
  ],
  ['Pydantic AI tool', { attributes: { tool_arguments: ARGS, tool_response: TOOL_RESULT } }, TOOL],
  [
    'Pydantic AI run',
    {
      attributes: {
        'pydantic_ai.all_messages': toJson([buildTextMessage('user', QUESTION), buildTextMessage('assistant', ANSWER)]),
      },
    },
    { output: [QUESTION, ANSWER] },
  ],
  [
    'Strands chat',
    {
      attributes: { system_prompt: toJson(SYSTEM) },
      events: [
        buildEvent('gen_ai.system.message', { content: toJson([{ text: SYSTEM }]) }),
        buildEvent('gen_ai.user.message', { content: toJson([{ text: QUESTION }]) }),
        buildEvent('gen_ai.assistant.message', {
          content: toJson([{ toolUse: { toolUseId: TOOL_CALL_ID, name: 'look', input: args } }]),
        }),
        buildEvent('gen_ai.tool.message', {
          content: toJson([{ toolResult: { toolUseId: TOOL_CALL_ID, content: [{ text: TOOL_RESULT }] } }]),
        }),
        buildEvent('gen_ai.choice', { message: toJson([{ text: ANSWER }]) }),
      ],
    },
    CHAT,
  ],
  [
    'Strands tool',
    {
      attributes: { 'gen_ai.operation.name': 'execute_tool' },
      events: [
        buildEvent('gen_ai.tool.message', { content: ARGS, id: TOOL_CALL_ID }),
        buildEvent('gen_ai.choice', { message: toJson([{ text: TOOL_RESULT }]) }),
      ],
    },
    TOOL,
  ],
  [
    'any-agent tool',
    { attributes: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.args': ARGS, 'gen_ai.output': TOOL_RESULT } },
    TOOL,
  ],
  [
    'Claude Code',
    {
      attributes: { user_prompt: QUESTION, tool_input: ARGS },
      events: [buildEvent('tool.output', { output: TOOL_RESULT })],
    },
    { input: [QUESTION], ...TOOL },
  ],
];
