import { parseFields } from '../attribute-values.js';
import { setCacheConvention } from '../cache-convention.js';
import { type Dialect, setRole } from '../dialect.js';
import { readGeminiUsage } from '../provider-response.js';

/** Google's Agent Development Kit. */
export const adk: Dialect = {
  name: 'google-adk',
  scope: /^gcp\.vertex\.agent$/,
  marker: /^gcp\.vertex\.agent\./,
  parse({ attributes, name }, parsedSpan) {
    if (name === 'call_llm') setRole(parsedSpan, 'model');
    if (name.startsWith('execute_tool ')) setRole(parsedSpan, 'tool');
    // ADK reports itself as the provider, or `gemini` regardless of the model.
    const isGoogleModel = /gemini|gemma/i.test(parsedSpan.requestModel ?? '');
    if (parsedSpan.provider === 'gcp.vertex.agent' || (parsedSpan.provider === 'gemini' && !isGoogleModel)) {
      parsedSpan.provider = undefined;
    }
    if (parsedSpan.role !== 'model') return;
    setCacheConvention(parsedSpan, 'inclusive');
    // Older versions leave thinking out of the output count, and cache counts out altogether.
    readGeminiUsage(parsedSpan, parseFields(attributes.get('gcp.vertex.agent.llm_response'))?.usage_metadata);
  },
  content: [
    // ADK writes `{}` for an attribute that does not apply to the span.
    {
      rank: 40,
      keys: /^gcp\.vertex\.agent\.(llm_request|llm_response|tool_call_args|tool_response)$/,
      read: (attributes) => ({
        input: attributes.get('gcp.vertex.agent.llm_request'),
        output: attributes.get('gcp.vertex.agent.llm_response'),
        arguments: attributes.get('gcp.vertex.agent.tool_call_args'),
        result: attributes.get('gcp.vertex.agent.tool_response'),
      }),
    },
  ],
};
