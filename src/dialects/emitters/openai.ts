import { parseText } from '../attribute-values.js';
import type { Dialect } from '../dialect.js';

const PREFIXES = ['openai', 'gen_ai.openai', 'gen_ai'];

/** The convention's attributes for OpenAI's service tier, current and from before v1.37, and the neutral spelling. */
export const openaiTier: Dialect = {
  marker: /^(openai|gen_ai\.openai|gen_ai)\.(request|response)\.service_tier$/,
  parse({ attributes }, parsedSpan) {
    const readTier = (direction: string) =>
      PREFIXES.map((prefix) => parseText(attributes.get(`${prefix}.${direction}.service_tier`))).find(Boolean);
    parsedSpan.tier = readTier('response');
    parsedSpan.requestedTier = readTier('request');
  },
};
