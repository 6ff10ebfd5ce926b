/** Builds a URL from `path` and query `fields`. Empty and undefined fields are omitted. */
export function buildHref(path: string, fields: Record<string, string | null | undefined> = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(fields)) if (value) query.set(name, value);
  return query.size > 0 ? `${path}?${query}` : path;
}

export const buildBaselineHref = (id: string): string => `/baselines/${encodeURIComponent(id)}`;
export const buildCaseHref = (id: string): string => `/cases/${encodeURIComponent(id)}`;

export const buildFindingHref = (id: string): string => `/findings/${encodeURIComponent(id)}`;

export const buildTraceHref = (traceId: string, span?: string): string => buildHref(`/traces/${traceId}`, { span });

/** `principal` is a query parameter, because names such as `..` and `a/b` are not safe as path segments. */
export const buildStatementHref = (period: string, principal: string, fields = {}): string =>
  buildHref(`/statements/${period}`, { principal, ...fields });
