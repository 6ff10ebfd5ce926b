import type { Trace } from '../calls/types.js';
import { type Ancestor, createAncestorLookup, createSpanAncestor } from './ancestors.js';
import type { Anomalies } from './anomalies.js';
import { type Correlation, calculateEffectiveSpans } from './correlation.js';
import { createFinding, createFindingEvent, getSpanAt, sortDistinct } from './finding.js';
import { mergeInferredEchoes } from './inferred-echoes.js';
import type { ContentLineage } from './lineage.js';
import { type SpanGroup, SpanGroups } from './span-groups.js';
import type { Finding } from './types.js';

/** Groups a trace's anomalous spans, from all scorers, into independent events. */
export function createScoreFinding(
  trace: Trace,
  lineage: ContentLineage | undefined,
  scorerAnomalies: [Anomalies, ...Anomalies[]],
): Finding {
  const groups = new SpanGroups();
  const scorers = new Map<number, string[]>();
  for (const { scorer, copies, spans } of scorerAnomalies) {
    for (const copy of copies) for (const span of copy) groups.join(copy[0] as number, span, 'witnessed', 'copy');
    for (const span of new Set(spans.concat(copies.flat()))) {
      groups.getOrCreate(span);
      scorers.getOrInsert(span, []).push(scorer);
    }
  }
  const getLabel = (spans: Iterable<number>) =>
    sortDistinct([...spans].flatMap((span) => scorers.get(span) ?? [])).join(', ');
  const { rho, ...correlation }: Correlation = (
    scorerAnomalies.find((anomalies) => anomalies.correlation.exceeded) ?? scorerAnomalies[0]
  ).correlation;

  if (correlation.exceeded) {
    joinByAncestor(groups, createAncestorLookup(trace, lineage));
    const allGroups = groups.list();
    if (
      allGroups.length > 1 &&
      allGroups.every(({ basis }) => !basis) &&
      allGroups.some(({ causal }) => !getSpanAt(trace, causal).content)
    ) {
      const unresolved = allGroups.map(({ causal }) => {
        const { spanId, principal } = getSpanAt(trace, causal);
        return { spanId, principal, label: getLabel([causal]) };
      });
      const principals = sortDistinct(unresolved.map(({ principal }) => principal));
      const refused = createFinding(trace, 'score', [], 'refused');
      return {
        ...refused,
        code: 'CorrelatedSpanAggregationError',
        severity: null,
        unresolved,
        principals,
        correlation,
      };
    }
    if (lineage) mergeInferredEchoes(trace, lineage, groups, scorerAnomalies);
  }

  const allGroups = groups.list();
  const events = allGroups.map(({ causal, spans }) => ({
    ...createFindingEvent(trace, causal, spans, getLabel(spans.keys())),
    effectiveSpans: Math.round(100 * calculateEffectiveSpans(spans.size, rho)) / 100,
  }));
  return {
    ...createFinding(trace, 'score', events, allGroups.some(({ basis }) => basis) ? 'shared_ancestor' : 'span'),
    correlation,
  };
}

/**
 * Merges groups that share an ancestor. A group of copied content keeps its own origin, unless that span states an
 * ancestor span.
 */
function joinByAncestor(groups: SpanGroups, getAncestor: (span: number) => Ancestor | undefined): void {
  const childrenByAncestor = new Map<string, { ancestor: Ancestor; children: number[] }>();
  for (const { causal, basis } of groups.list()) {
    const ancestor = getAncestor(causal);
    if (basis && (ancestor?.span === undefined || !ancestor.stated)) continue;
    if (!ancestor || ancestor.key === createSpanAncestor(causal).key) continue;
    childrenByAncestor.getOrInsert(ancestor.key, { ancestor, children: [] }).children.push(causal);
  }
  const anomalous = new Set(groups.list().flatMap(({ spans }) => [...spans.keys()]));
  for (const { ancestor, children } of childrenByAncestor.values()) {
    if (children.length < 2 && !groups.getOrCreate(children[0] as number).basis && !anomalous.has(ancestor.span ?? -1))
      continue;
    const basis: SpanGroup['basis'] = ancestor.ambient ? 'ambient' : 'ancestor';
    for (const child of children) groups.join(ancestor.span ?? (children[0] as number), child, 'witnessed', basis);
  }
}
