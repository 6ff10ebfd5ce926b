import { parseText } from '../attribute-values.js';
import { setCacheConvention } from '../cache-convention.js';
import type { Dialect } from '../dialect.js';
import { TokenCounts } from '../token-counts.js';

/** The tracing built into Anthropic's SDK. */
export const anthropic: Dialect = {
  name: 'anthropic-sdk',
  scope: /^com\.anthropic\.sdk/,
  marker: /^anthropic\.(usage|request|response|message|session)\./,
  counts: { 'anthropic.usage.compaction.input_tokens': null, 'anthropic.usage.compaction.output_tokens': null },
  parse({ attributes }, parsedSpan) {
    setCacheConvention(parsedSpan, 'inclusive');
    if (attributes.has('anthropic.usage.compaction.input_tokens')) {
      const counts = new TokenCounts();
      counts.record('input', attributes.get('anthropic.usage.compaction.input_tokens'));
      counts.record('output', attributes.get('anthropic.usage.compaction.output_tokens'));
      parsedSpan.iterations ??= [{ model: undefined, counts }];
    }
    // Counting tokens and creating a session name a model too, but do not run it.
    if (parsedSpan.role === 'other' && parsedSpan.counts.output === undefined) parsedSpan.level = 'aggregate';
    parsedSpan.tier ??= parseText(attributes.get('anthropic.response.service_tier'));
    parsedSpan.requestedTier ??= parseText(attributes.get('anthropic.request.service_tier'));
  },
};
