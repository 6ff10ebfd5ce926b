const SPAN_ISSUE_CODES = new Set(['merged', 'sampled', 'no-calls-recognized']);

/** The heading for the `count` of a health issue. */
export const getHealthCountLabel = (code: string): string => (SPAN_ISSUE_CODES.has(code) ? 'Spans' : 'Calls');
