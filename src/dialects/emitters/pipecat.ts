import { hasExclusiveApi, setCacheConvention } from '../cache-convention.js';
import type { Dialect } from '../dialect.js';

/** Pipecat copies the provider's input count. Its scope has no version, so a change to that would not show. */
export const pipecat: Dialect = {
  name: 'pipecat',
  scope: /^pipecat(\.|$)/,
  parse(_span, parsedSpan) {
    if (hasExclusiveApi(parsedSpan)) setCacheConvention(parsedSpan, 'exclusive', false);
  },
};
