// The syntax of `dimensions.NAME=SOURCE`.

/** Sources by dimension name. */
export type DimensionSettings = Record<string, string>;

export const DEFAULT_DIMENSIONS: DimensionSettings = {
  environment: 'deployment.environment.name,deployment.environment,langfuse.environment',
  agent: 'builtin:agent',
  version: 'service.version,langfuse.release,langfuse.version',
  conversation: 'builtin:conversation',
};

export const MAX_DIMENSIONS = 16;

export type DimensionSource =
  | { kind: 'agent' | 'conversation' }
  /** The first of `attributes` that is present gives the value. */
  | { kind: 'plain' | 'hashed'; attributes: string[] };

const HASH_PREFIX = 'hash:';
const NAME_PATTERN = /^[A-Za-z][\w-]{0,39}$/;
/** The grouping keys and FOCUS tags that are not dimensions. */
const RESERVED_NAMES = [
  'principal',
  'department',
  'service',
  'provider',
  'model',
  'day',
  'month',
  'trace',
  'costCentre',
];
const EMITTER_NAMESPACE =
  /^(gen_ai|llm|ai|langfuse|traceloop|mlflow|pydantic_ai|anthropic|genkit|gcp\.vertex|spring\.ai|db|retrieval|reranker|embedding|tool|input|output|user_prompt|prompt|events)\b/;
const CONTENT_SUFFIX =
  /(messages?|prompts?|completions?|instructions|contents?|arguments|args|results?|documents|inputs?|outputs?|text|events|template|variables|re(quest|sponse))(\.values?|\.\d+\b.*)?$/i;

export function parseDimensionSource(text: string): DimensionSource {
  if (text === 'builtin:agent') return { kind: 'agent' };
  if (text === 'builtin:conversation') return { kind: 'conversation' };
  const isHashed = text.startsWith(HASH_PREFIX);
  const attributes = (isHashed ? text.slice(HASH_PREFIX.length) : text).split(',').map((name) => name.trim());
  return { kind: isHashed ? 'hashed' : 'plain', attributes };
}

function findDimensionError(name: string, text: string): string | undefined {
  if (!NAME_PATTERN.test(name)) return 'the name must be a letter, then up to 39 letters, digits, _ or -';
  if (RESERVED_NAMES.includes(name) || name in Object.prototype) return 'the name is reserved';
  const source = parseDimensionSource(text);
  if (!('attributes' in source)) return undefined;
  if (source.attributes.some((attribute) => attribute === '' || /^(builtin|hash):/.test(attribute)))
    return `expected ATTRIBUTE[,...], hash:ATTRIBUTE[,...], builtin:agent or builtin:conversation, got ${text}`;
  const content = source.attributes.find((key) => EMITTER_NAMESPACE.test(key) && CONTENT_SUFFIX.test(key));
  if (content && source.kind === 'plain')
    return `${content} holds prompt or response text, which is never stored. hash:${content} keeps a keyed hash`;
  return undefined;
}

/** Returns the message of the first error in `dimensions`, if there is one. */
export function findDimensionsError(dimensions: DimensionSettings): string | undefined {
  const entries = Object.entries(dimensions);
  if (entries.length > MAX_DIMENSIONS)
    return `dimensions: at most ${MAX_DIMENSIONS} are allowed, got ${entries.length}`;
  for (const [name, text] of entries) {
    const error = findDimensionError(name, text);
    if (error) return `dimensions.${name}: ${error}`;
  }
  return undefined;
}
