import { createHash } from 'node:crypto';
import type { MatchLogic } from '@pydantic/genai-prices';
import type { Day } from '../common/time.js';

/** Dollars for a million tokens or a thousand uses; with tiers, by the size of the prompt. */
export type QuotedPrice = number | { base: number; tiers: { start: number; price: number }[] };

export interface PriceEntry {
  constraint?: { start_date?: Day; start_time?: string; end_time?: string } | undefined;
  /** Request conditions for these prices, such as `{service_tier: 'flex'}`. */
  when?: Record<string, string> | undefined;
  prices: Record<string, QuotedPrice | undefined>;
}

export interface CatalogueModel {
  id: string;
  match: MatchLogic;
  /** The last entry whose constraint holds applies. */
  prices: PriceEntry[];
  variants: PriceEntry[];
  /** The source data has no prices both for free models and for models with unknown prices. True for the former. */
  free: boolean;
}

export interface CatalogueProvider {
  id: string;
  apiPattern: string;
  providerMatch?: MatchLogic | undefined;
  modelMatch?: MatchLogic | undefined;
  /** Providers whose models this one resells at their standard prices. */
  resells: string[];
  models: CatalogueModel[];
}

/** A snapshot of the genai-prices data, as plain JSON. */
export interface Catalogue {
  /** A hash of the contents, so equal data has the same version regardless of its source. */
  version: string;
  providers: CatalogueProvider[];
}

/** The part of a genai-prices data file that is read. */
export interface SourceProvider {
  id: string;
  api_pattern: string;
  provider_match?: MatchLogic | undefined;
  model_match?: MatchLogic | undefined;
  fallback_model_providers?: string[] | undefined;
  models: {
    id: string;
    match: MatchLogic;
    price_comments?: string | undefined;
    prices: PriceEntry[] | PriceEntry['prices'];
    price_variants?: PriceEntry[] | undefined;
  }[];
}

const FREE_NAME_PATTERN = /:free$|^moderation$/;
const FREE_COMMENT_PATTERN = /free of charge|included in the subscription/i;

const trimEntry = ({ constraint, when, prices }: PriceEntry): PriceEntry => ({
  constraint: constraint && {
    start_date: constraint.start_date,
    start_time: constraint.start_time,
    end_time: constraint.end_time,
  },
  when,
  prices,
});

function toCatalogue(source: SourceProvider[]): Catalogue {
  const json = JSON.stringify(
    source.map(
      (provider): CatalogueProvider => ({
        id: provider.id,
        apiPattern: provider.api_pattern,
        providerMatch: provider.provider_match,
        modelMatch: provider.model_match,
        resells: provider.fallback_model_providers ?? [],
        models: provider.models.map((model) => {
          const prices = Array.isArray(model.prices) ? model.prices : [{ prices: model.prices }];
          return {
            id: model.id,
            match: model.match,
            prices: prices.map(trimEntry),
            variants: (model.price_variants ?? []).map(trimEntry),
            free:
              prices.every((entry) => Object.keys(entry.prices).length === 0) &&
              (FREE_NAME_PATTERN.test(model.id) || FREE_COMMENT_PATTERN.test(model.price_comments ?? '')),
          };
        }),
      }),
    ),
  );
  return { version: createHash('sha256').update(json).digest('hex').slice(0, 12), providers: JSON.parse(json) };
}

let bundledCataloguePromise: Promise<Catalogue> | undefined;

/** Loads the data bundled in the genai-prices package, with no network access. */
export function loadBundledCatalogue(): Promise<Catalogue> {
  bundledCataloguePromise ??= import('@pydantic/genai-prices').then(async ({ waitForUpdate }) =>
    toCatalogue((await waitForUpdate()) ?? []),
  );
  return bundledCataloguePromise;
}

/** Validates the parsed JSON of a genai-prices `data.json` and converts it to a catalogue. */
export async function parseCatalogue(json: unknown): Promise<Catalogue> {
  const { parseCatalogueSource } = await import('./catalogue-schema.js');
  return toCatalogue(parseCatalogueSource(json));
}
