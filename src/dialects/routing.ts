// Attributes that show how a request was served: by a gateway, from a response cache, in a region or in fast mode.
import { memoizeByName } from '../common/memoize.js';
import type { AttributeValue, Span } from '../formats/span.js';
import { parseText } from './attribute-values.js';
import type { ParsedSpan } from './dialect.js';

const SERVER_KIND = 2;
const OPENROUTER_ID = /^gen-\d{10}-\w+$/;
const isGatewayName = memoizeByName((name) =>
  /gateway|(?:llm|ai|model)[-_ .]?(?:proxy|router)|litellm|openrouter|bifrost|portkey|helicone/i.test(name),
);

type RoutingAttribute = 'cached' | 'cacheHit' | 'region' | 'speed' | 'parameters';

const ATTRIBUTE_PATTERNS: [RegExp, RoutingAttribute][] = [
  [/^(?:gen_ai|llm)\.response\.(?:is_|from_)?cached?$/, 'cached'],
  [/\.(?:cf.aig.cache.status|helicone.cache|x.(?:portkey|openrouter).cache.status)$/, 'cached'],
  [/^(?:gen_ai|llm|litellm|bifrost|portkey|helicone|metadata)\.(?:\w+\.)?cache[._](?:hit|status)$/, 'cacheHit'],
  [/(?:^|\.)inference_geo$/, 'region'],
  [/^(?:gen_ai|llm|anthropic)\.(?:\w+\.){0,2}(?:speed|fast_mode)$/, 'speed'],
  [/^(?:llm\.invocation_parameters|langfuse\.observation\.model\.parameters)$|\.anthropic.beta$/, 'parameters'],
];

export const isRoutingAttribute = (key: string): boolean => ATTRIBUTE_PATTERNS.some(([pattern]) => pattern.test(key));

const classifyAttribute = memoizeByName((key) => ATTRIBUTE_PATTERNS.find(([pattern]) => pattern.test(key))?.[1]);

/** Recorded HTTP headers are arrays. */
const toText = (value: AttributeValue | undefined): string =>
  typeof value === 'object' && !Array.isArray(value) ? JSON.stringify(value) : String(value);

const HIT = /^(?:true|1|(?:semantic[ _-])?hit)$/i;
const FAST_MODE = /^(?:fast|true)$|["']speed["']:\s*["']fast|\bfast-mode-\d/i;
const REQUESTED_REGION = /["']inference_geo["']:\s*["'](\w{1,16})["']/;

/** `keys` are the span's attributes that satisfy `isRoutingAttribute`. Call it after every dialect has run. */
export function readRouting(span: Span, keys: readonly string[], parsedSpan: ParsedSpan): void {
  const service = parseText(span.resource.get('service.name')) ?? '';
  if (span.kind === SERVER_KIND || isGatewayName(service)) parsedSpan.isGateway = true;
  // OpenRouter names the model's host as the provider, but bills the call itself.
  if (service === 'openrouter' || OPENROUTER_ID.test(parsedSpan.responseId ?? '')) parsedSpan.provider = 'openrouter';
  for (const key of keys) {
    const attribute = classifyAttribute(key);
    const text = toText(span.attributes.get(key));
    // Some emitters use "cache hit" for the provider's prompt cache, which is billed.
    const isCacheMark = attribute === 'cached' || (attribute === 'cacheHit' && !parsedSpan.counts.cacheRead);
    if (isCacheMark && HIT.test(text)) parsedSpan.notes.push('cached-response');
    if (attribute === 'region') parsedSpan.region ??= text;
    if (attribute === 'parameters') parsedSpan.region ??= REQUESTED_REGION.exec(text)?.[1];
    if ((attribute === 'speed' || attribute === 'parameters') && parsedSpan.tier !== 'fast' && FAST_MODE.test(text))
      parsedSpan.notes.push('fast-mode-requested');
  }
}
