import type { Call, NormalizedSpan, Trace } from '../calls/types.js';
import { findNearestAncestors } from '../common/span-tree.js';
import { getPrimarySpanIndex } from './exposure.js';
import { type AttributionRules, getTemplateLimit } from './rules.js';

/** Returns, for each span, the index of the nearest named agent span above it, or of a nearer foreign span. */
const findEnclosingAgents = ({ spans, parents }: Trace): number[] =>
  findNearestAncestors(parents, (parent, child) => {
    const { principal, role, entityName } = spans[parent] as NormalizedSpan;
    return principal !== spans[child]?.principal || (role === 'agent' && entityName !== undefined);
  });

/** Creates a lookup of a call's registered maximum input: by the template that it names, its agent, or its service. */
export function createTemplateLookup(trace: Trace, rules: AttributionRules): (call: Call) => number | undefined {
  if (rules.templates.length === 0) return () => undefined;
  let enclosingAgents: number[] | undefined;

  function findAgentName(call: Call): string | undefined {
    if (call.span.entityName !== undefined) return call.span.entityName;
    enclosingAgents ??= findEnclosingAgents(trace);
    const agent = trace.spans[enclosingAgents[getPrimarySpanIndex(call)] ?? -1];
    return agent?.principal === call.span.principal ? agent.entityName : undefined;
  }

  return (call) => {
    const { principal, service } = call.span;
    return (
      getTemplateLimit(rules, principal, 'template', call.context?.template) ??
      getTemplateLimit(rules, principal, 'agent', findAgentName(call)) ??
      getTemplateLimit(rules, principal, 'service', service)
    );
  };
}
