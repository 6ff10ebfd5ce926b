import type { Dialect } from '../dialect.js';

/** OpenTelemetry's instrumentation of AWS's Python client. It copies Bedrock's input count, which leaves out cache. */
export const botocore: Dialect = {
  name: 'botocore',
  scope: /^opentelemetry\.instrumentation\.botocore/,
  parse(_span, parsedSpan) {
    if (parsedSpan.counts.cacheRead === undefined && parsedSpan.counts.cacheWrite === undefined) {
      parsedSpan.inputIncludesCache = false;
    }
  },
};
