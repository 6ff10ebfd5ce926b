import type { Finding } from './types.js';

/**
 * Removes the hashes of leaked values. With `principal`, also keeps only the events that involve its spans and removes
 * the ids of other traces in which a value recurs.
 */
export function redactFinding({ values: _, ...finding }: Finding, principal?: string): Finding {
  if (principal === undefined) return finding;
  const events = finding.events.filter(
    (event) => event.principal === principal || event.echoes.some((echo) => echo.principal === principal),
  );
  const visiblePrincipals = events.flatMap((event) => [event.principal, ...event.echoes.map((echo) => echo.principal)]);
  return {
    ...finding,
    events,
    principals: finding.principals.filter((name) => name === principal || visiblePrincipals.includes(name)),
    ...(finding.unresolved && { unresolved: finding.unresolved.filter((span) => span.principal === principal) }),
    ...(finding.recurrences && { recurrences: { ...finding.recurrences, traceIds: [] } }),
  };
}
