import { isScopeVersionAtMost, setCacheConvention } from '../cache-convention.js';
import type { Dialect } from '../dialect.js';

/** The instrumentation of ruby_llm, whose input count is the cache misses for every provider. */
export const rubyLlm: Dialect = {
  name: 'ruby-llm',
  scope: /^OpenTelemetry::Instrumentation::RubyLLM$/,
  parse({ scope }, parsedSpan) {
    if (parsedSpan.counts.cacheRead === undefined && parsedSpan.counts.cacheWrite === undefined) return;
    setCacheConvention(parsedSpan, 'exclusive', isScopeVersionAtMost(scope, '0.7.1'));
  },
};
