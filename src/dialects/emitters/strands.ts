import type { Span } from '../../formats/span.js';
import { hasExclusiveApi, setCacheConvention } from '../cache-convention.js';
import type { Dialect, ParsedSpan } from '../dialect.js';

export const strands: Dialect = {
  name: 'strands',
  scope: /^strands[-.]/,
  marker: /^(gen_ai\.event\.start_time|(agent|event)_loop\.cycle_id)$/,
  parse(span, parsedSpan) {
    // Strands reports its tracer's name as the provider, and that is the service's name if one is set.
    if (parsedSpan.provider === 'strands-agents' || parsedSpan.provider === span.scope.name)
      parsedSpan.provider = undefined;
    // An agent's counts are cumulative over its lifetime. In a failed run they may come entirely from previous traces.
    if (parsedSpan.role === 'agent' && parsedSpan.failed) parsedSpan.level = 'repeat';
    else if (parsedSpan.role === 'agent') parsedSpan.notes.push('running-total');
    parsedSpan.recordsCache = true;
    if (hasExclusiveApi(parsedSpan)) readCacheConvention(span, parsedSpan);
  },
  content: [
    // Strands records messages as span events, so only these two are attributes.
    {
      rank: 80,
      keys: /^(system_prompt|gen_ai\.agent\.tools)$/,
      read: (attributes) => ({ system: attributes.get('system_prompt'), tools: attributes.get('gen_ai.agent.tools') }),
    },
  ],
};

/** Strands began to add cache to its input count in 1.17 for Bedrock, and later for Anthropic. Its scope has no version. */
function readCacheConvention({ attributes }: Span, parsedSpan: ParsedSpan): void {
  if (parsedSpan.counts.total === undefined) {
    setCacheConvention(parsedSpan, 'exclusive');
    return;
  }
  // Bedrock's own total always includes cache, so it shows an input that does not.
  const isBedrock = !parsedSpan.requestModel?.startsWith('claude');
  if (isBedrock || attributes.has('gen_ai.response.finish_reasons')) setCacheConvention(parsedSpan, 'inclusive');
  // Versions up to 1.19, which leave cache out of Anthropic's input and total, record times but no finish reasons.
  else if (attributes.has('gen_ai.event.start_time')) setCacheConvention(parsedSpan, 'exclusive', false);
}
