/** Identifies a call or span within a trace. Span ids are unique only within a principal. */
export const getCallKey = (call: { spanId: string; principal: string }): string => call.spanId + call.principal;
