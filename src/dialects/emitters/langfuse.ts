import { type Fields, isAbsent, parseFields, parseName, parseText } from '../attribute-values.js';
import { hasExclusiveApi, setCacheConvention } from '../cache-convention.js';
import {
  type Dialect,
  formatTemplateName,
  type ParsedSpan,
  reportUnknownUsage,
  type SpanRole,
  setRole,
} from '../dialect.js';
import { mapContentBySpanKind } from '../message-attributes.js';
import { readRequestedTier, readUsageBlock } from '../provider-response.js';
import { parseCount } from '../token-counts.js';
import { classifyUsageName, isCountName } from '../usage-names.js';

const ROLES = new Map<string | undefined, SpanRole>([
  ['generation', 'model'],
  ['embedding', 'model'],
  ['agent', 'agent'],
  ['tool', 'tool'],
  ['retriever', 'retrieval'],
]);

export const langfuse: Dialect = {
  name: 'langfuse',
  marker: /^langfuse\.observation\./,
  parse({ attributes, name }, parsedSpan) {
    const getAttribute = (key: string) => attributes.get(`langfuse.observation.${key}`);
    const type = parseText(getAttribute('type'))?.toLowerCase();
    setRole(parsedSpan, ROLES.get(type));
    if (parsedSpan.role === 'agent' || parsedSpan.role === 'tool') parsedSpan.entityName ??= name;
    parsedSpan.embedding ||= type === 'embedding';
    parsedSpan.failed ||= getAttribute('level') === 'ERROR';
    const model = parseText(getAttribute('model.name'));
    parsedSpan.provider ??= parseText(getAttribute('metadata.ls_provider'));
    parsedSpan.requestModel ??= parseText(getAttribute('metadata.ls_model_name')) ?? model;
    parsedSpan.responseModel ??= model;
    parsedSpan.template ??= formatTemplateName(
      parseText(getAttribute('prompt.name')),
      parseName(getAttribute('prompt.version')),
    );
    readRequestedTier(parsedSpan, getAttribute('model.parameters'));

    // An export has both the emitter's own counts and the server's interpretation of them. The emitter's take
    // precedence.
    const details = parseFields(getAttribute('usage_details'));
    if (!details || parsedSpan.counts.input !== undefined) return;
    if ('input' in details || 'output' in details) readUsageDetails(parsedSpan, details);
    else readUsageBlock(parsedSpan, details);
    parsedSpan.counts.record('total', details.total ?? details.total_tokens);
  },
  content: [
    {
      rank: 100,
      keys: /^langfuse\.observation\.(in|out)put$/,
      read: (attributes) =>
        mapContentBySpanKind(
          attributes.get('langfuse.observation.type'),
          attributes.get('langfuse.observation.input'),
          attributes.get('langfuse.observation.output'),
        ),
    },
  ],
};

/**
 * Langfuse subtracts each detail from `input` or `output`, so details are added back unless `total` shows otherwise.
 */
function readUsageDetails(parsedSpan: ParsedSpan, details: Fields): void {
  const { counts } = parsedSpan;
  let inputDetails = 0;
  let outputDetails = 0;
  for (const [key, value] of Object.entries(details)) {
    const name = classifyUsageName(key);
    if (name === 'input' || name === 'output' || name === 'total') continue;
    if (name === 'unknown') reportUnknownUsage(parsedSpan, `langfuse.observation.usage_details.${key}`, value);
    else if (isCountName(name)) counts.record(name, value);
    // Cache lifetimes divide the cache writes, which are added back already.
    if (/^cacheWrite\d/.test(name)) continue;
    if (/^(input|prompt)_|^cache/.test(key)) inputDetails += parseCount(value) ?? 0;
    if (/^(output|completion)_|^reasoning|^thoughts/.test(key)) outputDetails += parseCount(value) ?? 0;
  }
  inputDetails += Math.max(
    0,
    (counts.cacheWrite5m ?? 0) + (counts.cacheWrite1h ?? 0) + (counts.cacheWrite12h ?? 0) - (counts.cacheWrite ?? 0),
  );
  counts.record('input', details.input);
  counts.record('output', details.output);

  // If `total` equals `input` + `output`, they already include their details, unless they are copied from Anthropic.
  const excessTokens = (parseCount(details.total) ?? Number.NaN) - (counts.input ?? 0) - (counts.output ?? 0);
  const hasAnthropicFields =
    hasExclusiveApi(parsedSpan) && !isAbsent(details.cache_read_input_tokens ?? details.cache_creation_input_tokens);
  const isExcluded = (sideDetails: number, otherDetails: number) =>
    excessTokens !== 0 && (excessTokens !== otherDetails || excessTokens === sideDetails);
  const isInputExclusive = isExcluded(inputDetails, outputDetails);
  if (counts.input !== undefined && isInputExclusive) counts.input += inputDetails;
  const isAssumedExclusive = !isInputExclusive && hasAnthropicFields;
  setCacheConvention(parsedSpan, isAssumedExclusive ? 'exclusive' : 'inclusive', !isAssumedExclusive);
  if (counts.output !== undefined && isExcluded(outputDetails, inputDetails)) counts.output += outputDetails;
}
