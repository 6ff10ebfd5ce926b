import type { Catalogue, CatalogueModel, CatalogueProvider } from './catalogue.js';
import { findModel, matchesLogic } from './model-names.js';

/** Provider names that the catalogue lacks or maps incorrectly, most specific first. */
const PROVIDER_PATTERNS: [RegExp, string][] = [
  [/azure|^az\.ai|^microsoft/, 'azure'],
  [/bedrock|^aws\b|^amazon/, 'aws'],
  [/vertex|^gcp\b|^google|^gemini/, 'google'],
  [/openrouter/, 'openrouter'],
  [/^github(?:$|.?copilot)/, 'github-copilot'],
  [/^x[-_.]?ai\b/, 'x-ai'],
  [/^together/, 'together'],
  [/^fireworks/, 'fireworks'],
];

/** Frameworks that report their own name as the provider. */
const FRAMEWORK_PATTERN =
  /^$|^(?:unknown|none|custom|_?other|gcp\.vertex\.agent)$|langchain|langgraph|litellm|strands|llama.?index|crewai|pydantic|autogen|semantic.?kernel|agent.?framework|mlflow|vercel|^gateway/;

/** Vendors whose client libraries are used to reach other providers too. */
export const CLIENT_VENDORS = new Set(['openai', 'anthropic', 'google']);

/** Vendors to search for a model whose name matches no provider's `modelMatch`. */
const FALLBACK_VENDORS = ['openai', 'google', 'mistral', 'cohere', 'perplexity'];

const findProviderById = (catalogue: Catalogue, id: string): CatalogueProvider | undefined =>
  catalogue.providers.find((provider) => provider.id === id);

export const isListedProvider = (catalogue: Catalogue, id: string): boolean =>
  findProviderById(catalogue, id) !== undefined;

/** The catalogue's id for a provider, or else the spelling in lower case. Undefined for a framework's name. */
export function normalizeProvider(catalogue: Catalogue, spelling: string | undefined): string | undefined {
  const name = (spelling ?? '').trim().toLowerCase();
  if (isListedProvider(catalogue, name)) return name;
  if (FRAMEWORK_PATTERN.test(name)) return undefined;
  const firstWord = name.split(/[., ]/)[0] ?? name;
  return (
    PROVIDER_PATTERNS.find(([pattern]) => pattern.test(name))?.[1] ??
    findProviderById(catalogue, firstWord)?.id ??
    catalogue.providers.find(({ providerMatch }) => providerMatch && matchesLogic(providerMatch, name))?.id ??
    name
  );
}

/** In a rule, a framework's name is a valid provider: an operator may name its own gateway `litellm`. */
export const normalizeRuleProvider = (catalogue: Catalogue, spelling: string): string =>
  normalizeProvider(catalogue, spelling) ?? spelling;

/** Removes the scheme, port and path that some emitters include in the host. */
export const normalizeHost = (address: string): string =>
  address
    .trim()
    .toLowerCase()
    .replace(/^\w+:\/\//, '')
    .replace(/(?::\d+)?(?:\/.*)?$/, '');

export function findProviderByHost(catalogue: Catalogue, host: string): string | undefined {
  if (/(?:^|\.)bedrock-[\w.-]+\.(?:amazonaws\.com|api\.aws)$/.test(host)) return 'aws';
  if (/\.(?:ai\.azure\.com|openai\.azure\.us|api\.cognitive\.microsoft\.com)$/.test(host)) return 'azure';
  if (host.endsWith('.api.openai.com')) return 'openai';
  if (host.endsWith('.githubcopilot.com')) return 'github-copilot';
  if (host.endsWith('.openrouter.ai')) return 'openrouter';
  if (host.endsWith('.api.x.ai')) return 'x-ai';
  const url = `https://${host}/`;
  return catalogue.providers.find(({ apiPattern }) => new RegExp(`^(?:${apiPattern})`).test(url))?.id;
}

const BEDROCK_ID =
  /^arn:aws[\w-]*:bedrock:|^(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen|nvidia|writer|google)\.[a-z]/;

/** Bedrock and Vertex use model id formats that no other provider does. */
export function findProviderByModelId(name: string): string | undefined {
  if (BEDROCK_ID.test(name)) return 'aws';
  return /^claude-.*@|^(?:projects|publishers)\//.test(name) ? 'google' : undefined;
}

/** A provider's own model, or else one that it resells. */
export function findProviderModel(
  catalogue: Catalogue,
  providerId: string,
  name: string,
): { model: CatalogueModel; resold: boolean } | undefined {
  for (const id of [providerId, ...(findProviderById(catalogue, providerId)?.resells ?? [])]) {
    const model = findModel(findProviderById(catalogue, id)?.models ?? [], name);
    if (model) return { model, resold: id !== providerId };
  }
  return undefined;
}

/** Returns the id of the vendor that develops the model. */
export function findModelVendor(catalogue: Catalogue, name: string): string | undefined {
  return (
    catalogue.providers.find(({ modelMatch }) => modelMatch && matchesLogic(modelMatch, name))?.id ??
    FALLBACK_VENDORS.find((id) => findProviderModel(catalogue, id, name))
  );
}

/** A closed model cannot be self-hosted, so its vendor or a reseller bills the call regardless of any proxy. */
export const isClosedModel = (vendor: string, name: string): boolean =>
  (CLIENT_VENDORS.has(vendor) || vendor === 'x-ai') && !/gpt-oss|gemma|whisper/.test(name);
