import { parseText } from '../attribute-values.js';
import type { Dialect } from '../dialect.js';

const PROVIDERS = new Map<unknown, string>([
  ['bedrock', 'aws.bedrock'],
  ['vertex', 'gcp.vertex_ai'],
  ['foundry', 'azure'],
]);

/** Claude Code's attributes have unprefixed names such as `model`, so they are read only on its own spans. */
export const claudeCode: Dialect = {
  name: 'claude-code',
  spanName: /^claude_code\./,
  parse({ attributes, name }, parsedSpan) {
    if (name === 'claude_code.interaction') parsedSpan.role = 'agent';
    if (name === 'claude_code.tool') {
      parsedSpan.role = 'tool';
      parsedSpan.entityName = parseText(attributes.get('tool_name'));
    }
    if (name !== 'claude_code.llm_request' && name !== 'claude_code.api_request') {
      // A platform may stamp the model on every span.
      parsedSpan.level = 'repeat';
      return;
    }
    parsedSpan.role = 'model';
    parsedSpan.provider = PROVIDERS.get(attributes.get('anthropic.provider')) ?? parsedSpan.provider ?? 'anthropic';
    // A suffix such as `[1m]` picks the context window, and is no part of the model's id.
    parsedSpan.requestModel = (parsedSpan.requestModel ?? parseText(attributes.get('model')))?.replace(/\[\w+\]$/, '');
    parsedSpan.failed ||= String(attributes.get('success')) === 'false';
    if (attributes.get('speed') === 'fast') parsedSpan.tier = 'fast';

    // It copies the API's usage block, whose input leaves out cache.
    const { counts } = parsedSpan;
    counts.record('uncached', attributes.get('input_tokens'));
    counts.record('output', attributes.get('output_tokens'));
    counts.record('cacheRead', attributes.get('cache_read_tokens'));
    counts.record('cacheWrite', attributes.get('cache_creation_tokens'));
    counts.record('cacheWrite5m', attributes.get('cache_creation_5m_tokens'));
    counts.record('cacheWrite1h', attributes.get('cache_creation_1h_tokens'));
    const lifetime = attributes.get('cache_ttl');
    if ((counts.cacheWrite5m ?? counts.cacheWrite1h) === undefined && (lifetime === '5m' || lifetime === '1h'))
      counts.record(`cacheWrite${lifetime}`, counts.cacheWrite);
    if (counts.uncached !== undefined) parsedSpan.inputIncludesCache = false;
  },
  content: [
    {
      rank: 90,
      keys: /^(user_prompt|tool_input)$/,
      read: (attributes) => ({
        input: attributes.get('user_prompt') === '<REDACTED>' ? undefined : attributes.get('user_prompt'),
        arguments: attributes.get('tool_input'),
        toolName: attributes.get('tool_name'),
      }),
    },
  ],
};
