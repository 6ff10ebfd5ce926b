import { setCacheConvention } from '../cache-convention.js';
import type { Dialect } from '../dialect.js';

/** Mastra's OpenTelemetry exporter. Older versions put a whole loop's usage on one span, above a span for each step. */
export const mastra: Dialect = {
  name: 'mastra',
  marker: /^mastra\.span\.type$/,
  parse({ attributes }, parsedSpan) {
    setCacheConvention(parsedSpan, 'inclusive');
    if (attributes.get('mastra.span.type') === 'model_step') parsedSpan.loopStep = 'summed';
  },
};
