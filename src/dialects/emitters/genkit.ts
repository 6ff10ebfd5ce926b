import type { AttributeValue } from '../../formats/span.js';
import { parseFields, parseText } from '../attribute-values.js';
import { setCacheConvention } from '../cache-convention.js';
import { type Dialect, type ParsedSpan, type SpanRole, setReranker, setRole } from '../dialect.js';
import { readResponse } from '../provider-response.js';
import { parseCount } from '../token-counts.js';
import { recordUsageDetails } from '../usage-details.js';

const ROLES = new Map<string | undefined, SpanRole>([
  ['model', 'model'],
  ['background-model', 'model'],
  ['embedder', 'model'],
  ['flow', 'agent'],
  ['tool', 'tool'],
  ['tool.v2', 'tool'],
  ['retriever', 'retrieval'],
]);

/** Genkit has no `gen_ai` attributes. Usage is in the output of a model's action, which its ancestors repeat. */
export const genkit: Dialect = {
  name: 'genkit',
  marker: /^genkit:metadata:subtype$/,
  parse({ attributes, name }, parsedSpan) {
    const subtype = parseText(attributes.get('genkit:metadata:subtype'));
    const action = parseText(attributes.get('genkit:name')) ?? name;
    // An action's name is the plugin, a slash and the model.
    const [, plugin, model] = /^(?:([^/]+)\/)?(.*)$/s.exec(action) ?? [];
    setRole(parsedSpan, ROLES.get(subtype));
    if (subtype === 'reranker') setReranker(parsedSpan, model, action);
    parsedSpan.failed ||= attributes.get('genkit:state') === 'error';
    if (parsedSpan.role !== 'model') {
      parsedSpan.entityName ??= action;
      return;
    }
    parsedSpan.provider ??= plugin;
    parsedSpan.requestModel ??= model;
    parsedSpan.embedding ||= subtype === 'embedder';
    if (!parsedSpan.embedding) readOutput(parsedSpan, attributes.get('genkit:output'));
  },
};

function readOutput(parsedSpan: ParsedSpan, recorded: AttributeValue | undefined): void {
  const output = parseFields(recorded);
  const usage = parseFields(output?.usage);
  if (!output || !usage) return;
  const { counts } = parsedSpan;
  counts.record('input', usage.inputTokens);
  counts.record('output', usage.outputTokens);
  counts.record('total', usage.totalTokens);
  counts.record('cacheRead', usage.cachedContentTokens);
  counts.record('reasoning', usage.thoughtsTokens);
  recordUsageDetails(counts, usage.custom);
  // The plugins copy the provider's counts: Gemini's output leaves out thinking, and Anthropic's input leaves out cache.
  if (/google|vertex/.test(parsedSpan.provider ?? '') && counts.output !== undefined)
    counts.output += parseCount(usage.thoughtsTokens) ?? 0;
  if (parsedSpan.provider === 'anthropic') setCacheConvention(parsedSpan, 'exclusive', false);
  readResponse(parsedSpan, output.raw ?? output.custom);
}
