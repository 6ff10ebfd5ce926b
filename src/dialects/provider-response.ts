import type { AttributeValue } from '../formats/span.js';
import { readIterations } from './anthropic-iterations.js';
import { type Fields, getValueAtPath, parseFields, parseText } from './attribute-values.js';
import { setCacheConvention } from './cache-convention.js';
import type { ParsedSpan } from './dialect.js';
import { type CountName, parseCount } from './token-counts.js';
import { recordUsageDetails } from './usage-details.js';

const GEMINI_MODALITIES: [list: string, modality: string, name: CountName][] = [
  ['prompt_tokens_details', 'AUDIO', 'audioInput'],
  ['cache_tokens_details', 'AUDIO', 'audioCacheRead'],
  ['candidates_tokens_details', 'AUDIO', 'audioOutput'],
  ['candidates_tokens_details', 'IMAGE', 'imageOutput'],
];

const toArray = (value: AttributeValue | undefined): AttributeValue[] => (Array.isArray(value) ? value : []);

/** Adds the counts and tier in a provider's own `usage` block to those from the span's attributes. */
export function readUsageBlock(parsedSpan: ParsedSpan, block: AttributeValue | undefined): void {
  const usage = parseFields(block);
  if (!usage) return;
  const { counts } = parsedSpan;
  recordUsageDetails(counts, usage);
  if (counts.input === undefined) counts.record('input', usage.prompt_tokens ?? usage.input_tokens);
  if (counts.output === undefined) counts.record('output', usage.completion_tokens ?? usage.output_tokens);
  compareInputCounts(parsedSpan, usage);
  readIterations(parsedSpan, usage);
  parsedSpan.region ??= parseText(usage.inference_geo);
  parsedSpan.tier = usage.speed === 'fast' ? 'fast' : (parsedSpan.tier ?? parseText(usage.service_tier));
}

/** The provider's own input count shows whether the emitter's includes cache. Only Anthropic's leaves it out. */
function compareInputCounts(parsedSpan: ParsedSpan, usage: Fields): void {
  const { counts } = parsedSpan;
  const providerInput = parseCount(usage.prompt_tokens ?? usage.input_tokens);
  if (providerInput === undefined) return;
  const cached =
    (parseCount(usage.cache_read_input_tokens) ?? 0) + (parseCount(usage.cache_creation_input_tokens) ?? 0);
  if (cached > 0 && usage.prompt_tokens === undefined) {
    if (counts.input === providerInput || counts.input === providerInput + cached) counts.uncached = providerInput;
  } else if (counts.input === providerInput) {
    if (counts.cacheRead || counts.cacheWrite) setCacheConvention(parsedSpan, 'inclusive');
  } else if (counts.input === providerInput - (counts.cacheRead ?? 0) - (counts.cacheWrite ?? 0)) {
    counts.uncached = counts.input;
  }
}

/** Gemini's `usage_metadata`, whose thinking and tool-prompt counts are outside the two main ones. */
export function readGeminiUsage({ counts }: ParsedSpan, block: AttributeValue | undefined): void {
  const getField = (source: AttributeValue | undefined, name: string) =>
    getValueAtPath(source, name) ??
    getValueAtPath(
      source,
      name.replace(/_(\w)/g, (_, letter: string) => letter.toUpperCase()),
    );
  const getCount = (name: string) => parseCount(getField(block, name)) ?? 0;
  if (getCount('prompt_token_count') === 0) return;
  counts.record('input', getCount('prompt_token_count') + getCount('tool_use_prompt_token_count'));
  counts.record('output', getCount('candidates_token_count') + getCount('thoughts_token_count'));
  counts.record('total', getField(block, 'total_token_count'));
  counts.record('reasoning', getField(block, 'thoughts_token_count'));
  counts.record('cacheRead', getCount('cached_content_token_count'));
  for (const [list, modality, name] of GEMINI_MODALITIES) {
    const entry = toArray(getField(block, list)).find((item) => getValueAtPath(item, 'modality') === modality);
    counts.record(name, getField(entry, 'token_count'));
  }
}

/**
 * Reads a recorded response of OpenAI, Anthropic, Gemini or LangChain. Anything else is ignored: it may be model
 * output, whose `model` or `id` field is user text.
 */
export function readResponse(parsedSpan: ParsedSpan, recorded: AttributeValue | undefined): void {
  if (typeof recorded === 'string' && !/usage/i.test(recorded)) return;
  const response = parseFields(recorded);
  if (!response) return;
  if (response.generations) {
    readLangChainResult(parsedSpan, response);
  } else if (response.candidates) {
    readGeminiUsage(parsedSpan, response.usage_metadata ?? response.usageMetadata);
  } else if (isProviderResponse(response)) {
    readHeader(parsedSpan, response);
    readUsageBlock(parsedSpan, response.usage);
    readServerTools(parsedSpan, response);
  }
}

const isProviderResponse = ({ object, type, role }: Fields): boolean =>
  object === 'chat.completion' || object === 'response' || (type === 'message' && role === 'assistant');

/** LangChain keeps the provider's details on the message, on the result or on both. */
function readLangChainResult(parsedSpan: ParsedSpan, result: Fields): void {
  const message = getValueAtPath(result, 'generations', 0, 0, 'message');
  const fields = getValueAtPath(message, 'kwargs') ?? message;
  readUsageBlock(parsedSpan, getValueAtPath(fields, 'usage_metadata'));
  // LangChain sets a cost of zero on a message that it takes from its own cache.
  if (getValueAtPath(fields, 'usage_metadata', 'total_cost') === 0) parsedSpan.notes.push('cached-response');
  for (const source of [getValueAtPath(fields, 'response_metadata'), result.llm_output ?? result.llmOutput]) {
    const details = parseFields(source);
    if (!details) continue;
    readHeader(parsedSpan, details);
    readUsageBlock(parsedSpan, details.token_usage ?? details.usage);
  }
}

function readHeader(parsedSpan: ParsedSpan, response: Fields): void {
  parsedSpan.responseId ??= parseText(response.id);
  parsedSpan.responseModel = parseText(response.model_name ?? response.model) ?? parsedSpan.responseModel;
  parsedSpan.tier ??= parseText(response.service_tier);
}

/** OpenAI charges for each search, but not for opening a page that it found. */
function readServerTools({ counts }: ParsedSpan, response: Fields): void {
  const findToolCalls = (type: string) =>
    toArray(response.output).filter((item) => getValueAtPath(item, 'type') === type);
  const searches = findToolCalls('web_search_call').filter(
    (item) => (getValueAtPath(item, 'action', 'type') ?? 'search') === 'search',
  );
  counts.record('webSearch', getValueAtPath(response, 'tool_usage', 'web_search', 'num_requests') ?? searches.length);
  counts.record('fileSearch', findToolCalls('file_search_call').length);
}

/** Reads the tier from a request's recorded parameters, which are parsed only when they name one. */
export function readRequestedTier(parsedSpan: ParsedSpan, parameters: AttributeValue | undefined): void {
  if (typeof parameters === 'string' && !parameters.includes('service_tier')) return;
  parsedSpan.requestedTier ??= parseText(parseFields(parameters)?.service_tier);
}
