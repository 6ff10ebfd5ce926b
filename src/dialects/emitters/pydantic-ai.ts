import { parseText } from '../attribute-values.js';
import { setCacheConvention } from '../cache-convention.js';
import { type Dialect, setRole } from '../dialect.js';

export const pydanticAi: Dialect = {
  name: 'pydantic-ai',
  scope: /^pydantic-ai$/,
  marker: /^(pydantic_ai\.|gen_ai\.aggregated_usage\.|gen_ai\.usage\.details\.)/,
  // These copy the provider's own counts, which may leave out cache or thinking.
  counts: { 'gen_ai.usage.details.input_tokens': null, 'gen_ai.usage.details.output_tokens': null },
  parse({ attributes }, parsedSpan) {
    parsedSpan.recordsCache = true;
    setCacheConvention(parsedSpan, 'inclusive');
    // Older versions give runs and tools no operation name.
    const agentName = parseText(attributes.get('agent_name'));
    const toolName = parseText(attributes.get('gen_ai.tool.name'));
    if (agentName !== undefined || attributes.has('gen_ai.aggregated_usage.input_tokens')) setRole(parsedSpan, 'agent');
    else if (toolName !== undefined) setRole(parsedSpan, 'tool');
    parsedSpan.entityName = parsedSpan.role === 'tool' ? toolName : (parsedSpan.entityName ?? agentName);
    parsedSpan.requestModel ??= parseText(attributes.get('model_name'));
  },
  content: [
    // A run's `all_messages` holds both its input and its output.
    {
      rank: 60,
      keys: /^(tool_arguments|tool_response|final_result|pydantic_ai\.all_messages)$/,
      read: (attributes) => ({
        output: attributes.get('final_result') ?? attributes.get('pydantic_ai.all_messages'),
        arguments: attributes.get('tool_arguments'),
        result: attributes.get('tool_response'),
      }),
    },
  ],
};
