import type { Span } from '../formats/span.js';
import type { ParsedSpan } from './dialect.js';

const EXCLUSIVE_MODEL = /claude|^arn:aws|^([a-z-]+\.)?(anthropic|amazon)\./i;
/** Gateways answer in OpenAI's format, whatever the model. They put a route before the model's name. */
const GATEWAY_MODEL = /^(?!arn:|projects\/|publishers\/)[^/]+\//;

/** Whether the provider's own input count leaves out cached tokens, as Anthropic's and Bedrock's do. */
export function hasExclusiveApi({ provider = '', requestModel, responseModel }: ParsedSpan): boolean {
  const model = requestModel ?? responseModel ?? '';
  if (GATEWAY_MODEL.test(model) || /openai|openrouter/i.test(provider)) return false;
  return EXCLUSIVE_MODEL.test(responseModel ?? model) || /bedrock|^aws/i.test(provider);
}

/** States what an emitter's input count holds. Evidence in the span's counts takes precedence. */
export function setCacheConvention(
  parsedSpan: ParsedSpan,
  reading: 'inclusive' | 'exclusive',
  isVerified = true,
): void {
  parsedSpan.inputIncludesCache = reading === 'inclusive';
  parsedSpan.isCacheConventionVerified = isVerified;
}

/** False for a scope with no version. */
export const isScopeVersionAtMost = ({ version }: Span['scope'], maxVersion: string): boolean =>
  /^\d/.test(version) && version.localeCompare(maxVersion, 'en', { numeric: true }) <= 0;
