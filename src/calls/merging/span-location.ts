import { listParentsFirst } from '../../common/span-tree.js';
import type { NormalizedSpan, Trace } from '../types.js';

/** A span's position in its trace's tree. */
export interface SpanLocation {
  /** The index in `Trace.spans`, or -1 for a cross-trace duplicate. */
  index: number;
  span: NormalizedSpan;
  parent: SpanLocation | undefined;
  root: SpanLocation | undefined;
  /** The highest ancestor reachable through spans of the same principal only, and the depth below it. */
  principalRoot: SpanLocation | undefined;
  depth: number;
  /** The nearest such ancestor that describes a call or holds usage. */
  enclosingCall: SpanLocation | undefined;
  /**
   * Whether a tool or agent span lies between this span and `enclosingCall`. Below a tool is unrelated work; below an
   * agent, separate requests.
   */
  hasToolBetween: boolean;
  hasAgentBetween: boolean;
  /** The nearest ancestor of any principal that describes a call or holds usage, with no tool between. */
  caller: SpanLocation | undefined;
  agentBelowCaller: boolean;
}

const CROSS_TRACE_DEPTH = 2 ** 29;

export const getPrincipalRoot = (location: SpanLocation): SpanLocation => location.principalRoot ?? location;

/** A failed request without usage cost nothing. One whose usage is invalid, or whose response had begun, may have. */
export const hasBillableCall = ({ call, failed }: NormalizedSpan): boolean =>
  call !== undefined &&
  (!failed ||
    call.usage !== undefined ||
    (call.notes?.some((note) => note === 'bad-count' || note === 'cancelled-stream') ?? false));

/** Returns every span's location, parents before their children. */
export function buildSpanLocations({ spans, parents }: Trace): SpanLocation[] {
  const byIndex = new Array<SpanLocation | undefined>(spans.length).fill(undefined);
  const locations: SpanLocation[] = [];
  for (const index of listParentsFirst(parents)) {
    const parent = parents[index] as number;
    const location = createLocation(parent < 0 ? undefined : byIndex[parent], index, spans[index] as NormalizedSpan);
    byIndex[index] = location;
    locations.push(location);
  }
  return locations;
}

/** The location of a span of another trace. If the call is billed in this trace, that span counts as the innermost. */
export function createCrossTraceLocation(span: NormalizedSpan): SpanLocation {
  const location = createLocation(undefined, -1, span);
  location.depth = CROSS_TRACE_DEPTH;
  return location;
}

function createLocation(parent: SpanLocation | undefined, index: number, span: NormalizedSpan): SpanLocation {
  const samePrincipalParent = parent?.span.principal === span.principal ? parent : undefined;
  const parentHasCall = parent !== undefined && hasBillableCall(parent.span);
  const intermediate = parentHasCall ? undefined : samePrincipalParent;
  const role = parent?.span.role;
  const isTool = role === 'tool' || role === 'retrieval';
  return {
    index,
    span,
    parent,
    root: parent && (parent.root ?? parent),
    principalRoot: samePrincipalParent && getPrincipalRoot(samePrincipalParent),
    depth: samePrincipalParent ? samePrincipalParent.depth + 1 : 0,
    enclosingCall: parentHasCall ? samePrincipalParent : samePrincipalParent?.enclosingCall,
    hasToolBetween: intermediate !== undefined && (intermediate.hasToolBetween || isTool),
    hasAgentBetween: intermediate !== undefined && (intermediate.hasAgentBetween || role === 'agent'),
    caller: parentHasCall ? parent : isTool ? undefined : parent?.caller,
    agentBelowCaller: !parentHasCall && (role === 'agent' || (parent?.agentBelowCaller ?? false)),
  };
}
