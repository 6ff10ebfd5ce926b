// Published prices that the genai-prices data does not represent. Each entry cites the provider's page.
import type { ModelIdentity } from './model-identity.js';

/** A surcharge on every token price of a call that is processed in a chosen region. */
export interface Uplift {
  provider: string;
  /** Matches the call's host, or the inference geography that the provider reported. */
  host?: RegExp;
  region?: RegExp;
  /** Matches the catalogue ids of the models that it applies to. */
  models: RegExp;
  percent: bigint;
  source: string;
}

const UPLIFTS: readonly Uplift[] = [
  {
    provider: 'openai',
    host: /^[a-z]{2}\.api\.openai\.com$/,
    // Models released on or after 5 March 2026, of which GPT-5.4 was the first.
    models: /^gpt-(?:5\.(?:[4-9]|\d\d)|[6-9]|\d\d(?!-turbo)|image-[2-9])/,
    percent: 10n,
    source: 'https://developers.openai.com/api/docs/guides/data-residency',
  },
  {
    provider: 'anthropic',
    region: /^us$/,
    // Claude 4.6 and later. Earlier models reject `inference_geo`.
    models: /^claude-[a-z]+-(?:4-[6-9]|[5-9])/,
    percent: 10n,
    source: 'https://platform.claude.com/docs/en/manage-claude/data-residency',
  },
  {
    provider: 'google',
    host: /^(?:(?!global-)[a-z0-9-]+-aiplatform|aiplatform\.[a-z0-9-]+\.rep)\.googleapis\.com$/,
    // Claude 4.5 and later, at regional and multi-region endpoints.
    models: /^claude-[a-z]+-(?:4-[5-9]|[5-9])/,
    percent: 10n,
    source: 'https://platform.claude.com/docs/en/build-with-claude/claude-on-vertex-ai',
  },
  {
    provider: 'x-ai',
    host: /^us\.api\.x\.ai$/,
    models: /^grok-/,
    percent: 10n,
    source: 'https://docs.x.ai/developers/advanced-api-usage/regions',
  },
];

export const findUplift = ({ provider, listed, host, region }: ModelIdentity): Uplift | undefined =>
  UPLIFTS.find(
    (uplift) =>
      uplift.provider === provider &&
      uplift.models.test(listed?.id ?? '') &&
      (uplift.host?.test(host ?? '') || uplift.region?.test(region ?? '')),
  );

/** A 12-hour cache write as a percentage of the input price, for the models that charge for cache writes. */
export const LONG_CACHE_WRITE = {
  providers: ['openai', 'azure'],
  models: /^gpt-/,
  percent: 250n,
  source: 'https://developers.openai.com/api/docs/guides/prompt-caching',
};

/** Models with one output modality, whose catalogue entry lists its price as plain output. */
export const SINGLE_MODALITY_MODELS = [
  { models: /gpt-image-/, unit: 'imageOutput', source: 'https://developers.openai.com/api/docs/pricing' },
  { models: /-tts\b/, unit: 'audioOutput', source: 'https://ai.google.dev/gemini-api/docs/pricing' },
] as const;
