import type { Attributes } from '../../formats/span.js';
import { getValueAtPath, parseFields, parseText } from '../attribute-values.js';
import { setCacheConvention } from '../cache-convention.js';
import type { Dialect, ParsedSpan } from '../dialect.js';
import { readGeminiUsage, readUsageBlock } from '../provider-response.js';

const REQUEST_OPERATION = /\.do(Generate|Stream|Embed|Rerank)$/;

/** The `ai.*` spans of Vercel's AI SDK 4 to 6, and of 7 in its legacy mode. Otherwise 7 follows the convention. */
export const vercel: Dialect = {
  name: 'vercel',
  marker: /^ai\.(operationId|model\.id|usage\..*)$/,
  counts: { 'ai.usage.tokens': 'input' },
  parse({ attributes, name }, parsedSpan) {
    const getString = (key: string) => parseText(attributes.get(key));
    const operation = getString('ai.operationId') ?? name;
    if (operation === 'ai.toolCall') {
      parsedSpan.role = 'tool';
      parsedSpan.entityName = getString('ai.toolCall.name');
      return;
    }
    parsedSpan.entityName ??= getString('ai.telemetry.functionId');
    if (REQUEST_OPERATION.test(operation)) parsedSpan.role = 'model';
    else if (operation.startsWith('ai.')) parsedSpan.role = 'agent';
    parsedSpan.embedding ||= operation.startsWith('ai.embed');
    parsedSpan.provider ??= getString('ai.model.provider');
    parsedSpan.requestModel ??= getString('ai.model.id');
    parsedSpan.responseModel ??= getString('ai.response.model');
    parsedSpan.responseId ??= getString('ai.response.id');
    const isExclusive = /anthropic|bedrock/.test(parsedSpan.provider ?? '') && !isVersion6OrLater(attributes);
    setCacheConvention(parsedSpan, isExclusive ? 'exclusive' : 'inclusive');
    readMetadata(attributes, parsedSpan);
  },
  content: [
    {
      rank: 30,
      keys: /^ai\.(prompt(\.messages|\.tools)?|response\.(text|object|toolCalls)|toolCall\.(args|input|result|output)|values?)$/,
      read(attributes) {
        const text = attributes.get('ai.response.text') ?? attributes.get('ai.response.object');
        const calls = attributes.get('ai.response.toolCalls');
        return {
          tools: attributes.get('ai.prompt.tools'),
          input:
            attributes.get('ai.prompt.messages') ??
            attributes.get('ai.prompt') ??
            attributes.get('ai.values') ??
            attributes.get('ai.value'),
          output: text || calls ? { role: 'assistant', content: text ?? null, tool_calls: calls ?? null } : undefined,
          arguments: attributes.get('ai.toolCall.args') ?? attributes.get('ai.toolCall.input'),
          result: attributes.get('ai.toolCall.result') ?? attributes.get('ai.toolCall.output'),
          toolName: attributes.get('ai.toolCall.name'),
          toolCallId: attributes.get('ai.toolCall.id'),
        };
      },
    },
  ],
};

/** Version 4 does not report its version. */
function isVersion6OrLater(attributes: Attributes): boolean {
  const version = /\bai\/(\d+)\./.exec(parseText(attributes.get('ai.request.headers.user-agent')) ?? '');
  return Number(version?.[1]) >= 6 || attributes.has('ai.usage.inputTokenDetails.noCacheTokens');
}

function readMetadata(attributes: Attributes, parsedSpan: ParsedSpan): void {
  const metadata = parseFields(attributes.get('ai.response.providerMetadata'));
  if (!metadata) return;
  const { counts } = parsedSpan;
  const { anthropic, bedrock } = metadata;
  const openai = metadata.openai ?? metadata.azure;
  counts.record('cacheRead', getValueAtPath(openai, 'cachedPromptTokens'));
  counts.record('reasoning', getValueAtPath(openai, 'reasoningTokens'));
  parsedSpan.tier ??= parseText(getValueAtPath(openai, 'serviceTier'));
  counts.record('cacheRead', getValueAtPath(anthropic, 'cacheReadInputTokens'));
  counts.record('cacheWrite', getValueAtPath(anthropic, 'cacheCreationInputTokens'));
  readUsageBlock(parsedSpan, getValueAtPath(anthropic, 'usage'));
  counts.record('cacheRead', getValueAtPath(bedrock, 'usage', 'cacheReadInputTokens'));
  counts.record('cacheWrite', getValueAtPath(bedrock, 'usage', 'cacheWriteInputTokens'));
  readGeminiUsage(parsedSpan, getValueAtPath(metadata.google ?? metadata.vertex, 'usageMetadata'));
}
