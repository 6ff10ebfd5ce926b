import type { Day } from '../common/time.js';
import type { ContentDigest } from '../content/types.js';
import type { CallLevel, LoopStep, ModelRequest, SpanRole } from '../dialects/dialect.js';
import type { SpanLink } from '../formats/span.js';
import type { NormalizedManifest } from './manifest.js';
import type { Usage } from './usage.js';

/** A step of a request that is billed on top of the response's usage, such as a compaction or an advisor's turn. */
export interface Iteration {
  /** Undefined for the request's own model. */
  model: string | undefined;
  usage: Usage;
}

/** What one span says about a model call, or about a roll-up of calls. */
export interface NormalizedCall extends ModelRequest {
  dialect: string;
  /** The instrumentation scope's name. One library never records a call twice side by side; two libraries do. */
  scope: string;
  level: CallLevel;
  /** A short digest of the provider's id for the response. */
  responseId: string | undefined;
  /** Absent when the span reports none. */
  usage: Usage | undefined;
  /** Codes for what had to be assumed or could not be read, such as `no-cache-split`. */
  notes: string[] | undefined;
  iterations?: Iteration[] | undefined;
}

/** The `spanledger.context.*` and template attributes. */
export interface NormalizedContext {
  declaredTokens: number | undefined;
  forwardedTokens: number | undefined;
  sharedTokens: number | undefined;
  /** `spanledger.template.hash`, or a dialect's prompt as `name@version`. */
  template: string | undefined;
  manifest: NormalizedManifest | undefined;
}

/** Values by dimension name. */
export type Dimensions = Readonly<Record<string, string>>;

/** The allow-list: every field that is ever stored for a span. */
export interface NormalizedSpan {
  traceId: string;
  spanId: string;
  parentSpanId: string | undefined;
  name: string;
  startUs: number;
  endUs: number;
  failed: boolean;
  principal: string;
  /** How the principal is known: by its key, named by an attribute or mapping, or guessed from `service.name`. */
  principalFrom: 'key' | 'named' | 'guessed';
  /** For a span from a file or collector: increases with each change of the settings that name its principal. */
  mappingVersion?: number | undefined;
  service: string;
  /**
   * `plain` has no GenAI or `spanledger.*` attribute. `log` is not a span: it holds the content or scores of log
   * records for the span with the same id, until the trace is assembled. `duplicate` is not a span either:
   * it is a copy of the span that its link names, which reports one of this trace's responses in another trace.
   */
  role: SpanRole | 'plain' | 'log' | 'duplicate';
  /** The agent's name, or on a tool span the tool's. */
  entityName: string | undefined;
  /** The span shows that its trace was sampled. */
  sampled: boolean;
  links: SpanLink[] | undefined;
  call: NormalizedCall | undefined;
  context: NormalizedContext | undefined;
  /** Finite supplied scores, by scorer. */
  scores: [scorer: string, score: number][] | undefined;
  /** `spanledger.ancestor.id`. */
  ancestor: string | undefined;
  content: ContentDigest | undefined;
  /** `service.version`, on a span that reports a call. */
  serviceVersion?: string | undefined;
  /** A digest of the conversation's id. */
  conversation?: string | undefined;
  /** The model named by a span that reports no call. */
  model?: string | undefined;
  loopStep?: LoopStep | undefined;
  /** The span reports no call, but has a model or token counts. */
  isModelLike?: true | undefined;
  /** The configured dimensions that its own attributes give. */
  dimensions?: Dimensions | undefined;
  /** Those that its resource gives, on a span that reports a call. */
  resourceDimensions?: Dimensions | undefined;
}

/** The distinct spans of one trace. It depends only on the set of spans received, never on their order. */
export interface Trace {
  traceId: string;
  /** Ordered by start, then span id, then principal. Two principals may each have a span with the same id. */
  spans: NormalizedSpan[];
  /** For each span, the index of its parent, or -1. Cycles are broken. */
  parents: number[];
  /** The day on which the first span started. */
  day: Day;
  /**
   * If the trace has cross-trace duplicates: those and its own spans, unresolved, as the other traces received them.
   */
  spansWithDuplicates: NormalizedSpan[] | undefined;
}

/** One request to a model provider, however many spans describe it. */
export interface Call extends ModelRequest {
  /** The span that best describes the call. It gives the call its id, principal, service and start. */
  span: NormalizedSpan;
  /** Indexes in `Trace.spans` of every span that describes the call, `span`'s first. */
  spanIndexes: number[];
  dialect: string;
  usage: Usage | undefined;
  notes: string[] | undefined;
  /** How many requests `usage` adds up, if more than one. Long-context prices depend on their average prompt. */
  requestCount?: number;
  /** Merged from its own principal's spans. */
  context: NormalizedContext | undefined;
  content: ContentDigest | undefined;
  /** Other principals' gateways that reported the same call, with their own usage. */
  gateways: GatewayReport[] | undefined;
}

export interface GatewayReport extends ModelRequest, Pick<NormalizedSpan, 'principal' | 'principalFrom'> {
  usage: Usage;
}
