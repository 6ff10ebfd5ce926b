import { createEmptyUsage } from '../../../calls/usage.js';
import { type Day, getStartOfDayUs } from '../../../common/time.js';
import { getNameStem } from '../../../pricing/model-names.js';
import type { PriceBook } from '../../../pricing/types.js';

const ONE_TOKEN = { ...createEmptyUsage(), input: 1 };
const MAX_NAME_LENGTH = 200;

/** Words that surround the model in a meter name: token type, tier, region and unit. */
const STOP_WORD_PATTERN = new RegExp(
  `^(?:${[
    'input|inp|inpt|output|outp|outpt|opt|cached?|cchd|cd|caching|read|write|1h|5m|text|tokens?|count|units?|1[km]',
    'batch|flex|priority|standard|global|glbl|gl|regional|regnl|dz|dzone|data|zone|short|long|shortco|longco|context',
    'std|pp|wr|co|12h|cross|region|mantle',
    'amazon|bedrock|edition|azure|openai|generate|content|ga|predictions|mp|[a-z]{3}\\d',
  ].join('|')})$`,
);

const AWS_REGION_PREFIX = /^(?:US|EU|AP|CA|SA|ME|AF|IL|MX|UG)[A-Z]{0,3}\d?-/;

const tokenizeMeterName = (text: string): string[] =>
  text
    .replace(AWS_REGION_PREFIX, '')
    .replace(/([a-z])([A-Z][a-z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z0-9.]+/)
    .filter((word) => word !== '' && !STOP_WORD_PATTERN.test(word));

/** Equal for `Claude Haiku 3.5` and `claude-3-5-haiku`: the words sorted, then the numbers in their original order. */
function getNameSignature(fullName: string): string {
  const name = fullName.replace(/-instruct|(?<=\d)\.0(?!\d)/g, '');
  return [...(name.match(/[a-z]+/g) ?? []).sort(), ...(name.match(/\d+/g) ?? [])].join(' ');
}

/** Maps a bill's provider and model names to those of priced calls, so that the bill can be joined to the ledger. */
export function createNameResolver(priceBook: PriceBook) {
  const modelsByText = new Map<string, string | undefined>();
  const signatureIndexes = new Map<string, Map<string, string[]>>();

  const lookupPrice = (provider: string, model: string | undefined, day: Day) =>
    priceBook.price(
      { provider, host: undefined, requestModel: model, responseModel: undefined, tier: undefined },
      ONE_TOKEN,
      getStartOfDayUs(day),
    );

  function findPricedModel(provider: string, model: string, day: Day): string | undefined {
    const price = lookupPrice(provider, model, day);
    return price.provider === provider && (price.rate || price.unpriced !== 'unknown-model') ? price.model : undefined;
  }

  function getSignatureIndex(provider: string, day: Day): Map<string, string[]> {
    let index = signatureIndexes.get(provider);
    if (index) return index;
    index = new Map();
    for (const { model } of priceBook.listModels(getStartOfDayUs(day)).filter((entry) => entry.provider === provider)) {
      const key = getNameSignature(getNameStem(model.toLowerCase().replace(/^(?:[a-z]+\.)+/, '')));
      index.getOrInsert(key, []).push(model);
    }
    signatureIndexes.set(provider, index);
    return index;
  }

  /** Finds a snapshot that is priced apart from its model: `gpt-4o-2024-05-13` for `gpt-4o` and `0513`. */
  function findSnapshot(provider: string, name: string, monthDay: string, day: Day): string | undefined {
    const suffix = `-${monthDay.slice(0, 2)}-${monthDay.slice(2)}`;
    const snapshot = priceBook
      .listModels(getStartOfDayUs(day))
      .find(({ model }) => model.endsWith(suffix) && getNameStem(model) === name);
    return snapshot && findPricedModel(provider, snapshot.model, day);
  }

  function findModel(provider: string, text: string, day: Day): string | undefined {
    const exactMatch = findPricedModel(provider, text, day);
    if (exactMatch || !/\s|token/i.test(text)) return exactMatch;
    // Azure suffixes a snapshot with its month and day, and omits `gpt` from its newer meters.
    const [, name = '', monthDay] = /^(.*?)(?:-([01]\d[0-3]\d))?$/.exec(tokenizeMeterName(text).join('-')) ?? [];
    const snapshot = monthDay && findSnapshot(provider, name, monthDay, day);
    if (snapshot) return snapshot;
    const candidates = getSignatureIndex(provider, day).get(getNameSignature(name)) ?? [];
    const regionMatches = candidates.filter((model) => model.startsWith('global.') === /global/i.test(text));
    if (regionMatches.length === 1) return regionMatches[0];
    if (candidates.length === 1) return candidates[0];
    const variants = [name, name.replaceAll('.', '-'), ...(provider === 'azure' ? [`gpt-${name}`] : [])];
    return name ? variants.map((variant) => findPricedModel(provider, variant, day)).find(Boolean) : undefined;
  }

  return {
    resolveProvider(providerName: string, day: Day): string {
      const { provider } = lookupPrice(providerName, undefined, day);
      return provider === 'unknown' ? providerName.toLowerCase() : provider;
    },

    /** Returns the model for the first of `texts` that resolves to one. */
    resolveModel(provider: string, texts: (string | undefined)[], day: Day): string | undefined {
      for (const text of texts) {
        if (!text || text.length > MAX_NAME_LENGTH) continue;
        const key = `${day}\n${provider}\n${text}`;
        if (!modelsByText.has(key)) modelsByText.set(key, findModel(provider, text, day));
        if (modelsByText.get(key)) return modelsByText.get(key);
      }
      return undefined;
    },
  };
}

export type NameResolver = ReturnType<typeof createNameResolver>;
