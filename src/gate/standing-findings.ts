import { compareText } from '../common/compare.js';
import { sortDistinct } from './finding.js';
import type { Finding } from './types.js';

const MAX_TRACE_IDS = 200;

/**
 * A value that recurs across traces is one standing finding: a new finding with no new value becomes a recurrence of
 * the finding that first had it. `storedFindings` needs only those that share a value or an id with `newFindings`.
 * Returns the new and changed findings without mutating the arguments.
 */
export function mergeStandingFindings(storedFindings: readonly Finding[], newFindings: readonly Finding[]): Finding[] {
  const findings = new Map(storedFindings.map((finding) => [finding.id, finding]));
  const findingIdByValue = new Map<string, string>();
  const indexValues = ({ id, values = [] }: Finding) => {
    for (const value of values) if (!findingIdByValue.has(value)) findingIdByValue.set(value, id);
  };
  for (const finding of storedFindings.toSorted(compareByStart)) indexValues(finding);

  const changed = new Map<string, Finding>();
  const saveFinding = (finding: Finding) => {
    findings.set(finding.id, finding);
    changed.set(finding.id, finding);
  };
  for (const finding of newFindings.toSorted(compareByStart)) {
    const previous = findings.get(finding.id);
    const standingIds = new Set(finding.values?.map((value) => findingIdByValue.get(value)));
    if (previous || standingIds.size === 0 || standingIds.has(undefined)) {
      saveFinding(previous?.recurrences ? keepRecurrences(previous, finding) : finding);
      indexValues(finding);
    } else for (const id of standingIds) saveFinding(addRecurrence(findings.get(id as string) as Finding, finding));
  }
  return [...changed.values()];
}

const compareByStart = (a: Finding, b: Finding) => a.startUs - b.startUs || compareText(a.id, b.id);

const mergePrincipals = (a: Finding, b: Finding) => sortDistinct(a.principals.concat(b.principals));

/** A reprocessed trace keeps the recurrences of its previous finding. */
function keepRecurrences(previous: Finding, finding: Finding): Finding {
  return { ...finding, recurrences: previous.recurrences, principals: mergePrincipals(previous, finding) };
}

function addRecurrence(standing: Finding, recurrence: Finding): Finding {
  const { traces, lastDay, traceIds } = standing.recurrences ?? { traces: 0, lastDay: standing.day, traceIds: [] };
  const isCounted = traceIds.includes(recurrence.traceId);
  return {
    ...standing,
    principals: mergePrincipals(standing, recurrence),
    recurrences: {
      traces: isCounted ? traces : traces + 1,
      lastDay: compareText(recurrence.day, lastDay) > 0 ? recurrence.day : lastDay,
      traceIds: isCounted ? traceIds : traceIds.concat(recurrence.traceId).slice(-MAX_TRACE_IDS),
    },
  };
}
