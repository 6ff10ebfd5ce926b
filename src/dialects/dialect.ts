import type { RecordedContent } from '../content/types.js';
import type { Attributes, AttributeValue, Span } from '../formats/span.js';
import { isAbsent, parseNumber } from './attribute-values.js';
import { createUnknownUsageNote, type NoteCode } from './notes.js';
import type { CountNames, TokenCounts } from './token-counts.js';

/** The target of a model request, as the emitter wrote it. */
export interface ModelRequest {
  provider: string | undefined;
  /** `server.address`. It identifies the billing provider when `provider` only names the client library. */
  host: string | undefined;
  requestModel: string | undefined;
  responseModel: string | undefined;
  /** The service tier that was served, or else the one requested. */
  tier: string | undefined;
  /** The inference geography, such as Anthropic's `inference_geo`. */
  region?: string | undefined;
  /** A gateway recorded the request, on behalf of a client that may record it too. */
  isGateway?: boolean | undefined;
}

export function pickModelRequest(request: ModelRequest): ModelRequest {
  const { provider, host, requestModel, responseModel, tier, region, isGateway } = request;
  return { provider, host, requestModel, responseModel, tier, region, isGateway };
}

export type SpanRole = 'model' | 'agent' | 'tool' | 'retrieval' | 'other';

/**
 * `request` is a span of the model call itself; `aggregate` is an agent or wrapper span that carries usage;
 * `detail` only adds to the request above it.
 */
export type CallLevel = 'request' | 'aggregate' | 'detail';

/**
 * Marks a part of a tool loop whose emitter adds up its requests: on the parent span (`summed`), or on each request
 * that follows a tool call (`running`).
 */
export type LoopStep = 'summed' | 'running';

/** A span's attributes as parsed by the dialects, before validation. Its strings are not yet sanitized. */
export interface ParsedSpan extends ModelRequest {
  dialect: string;
  role: SpanRole;
  entityName: string | undefined;
  template: string | undefined;
  failed: boolean;
  /** Set where the role does not imply it. `repeat` marks usage that other spans always hold, and is never billed. */
  level: CallLevel | 'repeat' | undefined;
  responseId: string | undefined;
  /** The requested tier. It is the fallback when `tier`, the served tier, is not recorded. */
  requestedTier: string | undefined;
  embedding: boolean;
  counts: TokenCounts;
  /** Usage that is billed on top of `counts`. `model` is undefined for the request's own model. */
  iterations: { model: string | undefined; counts: TokenCounts }[] | undefined;
  loopStep: LoopStep | undefined;
  inputIncludesCache: boolean;
  /** `inputIncludesCache` is known for this emitter and version, and not only assumed. */
  isCacheConventionVerified: boolean;
  /** The emitter writes cache counts whenever there are any, so their absence means zero. */
  recordsCache: boolean;
  notes: NoteCode[];
}

/** A group of attributes that hold a span's text. */
export interface ContentSource {
  /**
   * Spans often record one text in several ways. For each slot, the source with the lowest rank that has text wins.
   * Structured messages rank below 100, and generic input and output attributes from 100.
   */
  rank: number;
  /** Matches the names of its attributes. `read` runs on every span that has one, whatever dialects the span matches. */
  keys: RegExp;
  read(attributes: Attributes): RecordedContent;
}

/** How one emitter records usage and messages, where it differs from the OpenTelemetry convention. */
export interface Dialect {
  /** How reports name the emitter. A provider's extension of the convention has no name. */
  name?: string;
  /** `parse` runs on a span whose scope name, own name or any attribute name matches the respective pattern. */
  scope?: RegExp;
  spanName?: RegExp;
  marker?: RegExp;
  /** Count attributes that `classifyUsageName` does not recognize or would misread. They are read on every span. */
  counts?: CountNames;
  /** Refines `parsedSpan`, which holds the result of the convention and of the dialects listed before this one. */
  parse?(span: Span, parsedSpan: ParsedSpan): void;
  content?: readonly ContentSource[];
}

export const formatTemplateName = (name: string | undefined, version: string | undefined): string | undefined =>
  name !== undefined && version !== undefined ? `${name}@${version}` : name;

const MAX_NOTES = 16;

/** Adds a note for a non-zero usage attribute that no dialect recognizes. */
export function reportUnknownUsage({ notes }: ParsedSpan, name: string, value: AttributeValue | undefined): void {
  if (!isAbsent(value) && parseNumber(value) !== 0 && notes.length < MAX_NOTES)
    notes.push(createUnknownUsageNote(name));
}

/** Sets `role` unless the span already has one. A span explicitly given the role `other` is never a request. */
export function setRole(parsedSpan: ParsedSpan, role: SpanRole | undefined): void {
  if (role === undefined || parsedSpan.role !== 'other' || parsedSpan.level === 'repeat') return;
  parsedSpan.role = role;
  parsedSpan.level = role === 'other' ? 'aggregate' : undefined;
}

const HOSTED_RERANKER =
  /(?:^|[/. ])(?:rerank-|semantic-ranker|zerank)|cohere|voyage|jina.?(?:ai.?)?rerank(?!er)|bedrock|vertex|pinecone|nvidia/i;

/** A reranker is a model call if a provider hosts it. `source` is the name of its class or plugin. */
export function setReranker(parsedSpan: ParsedSpan, model: string | undefined, source: string): void {
  if (!HOSTED_RERANKER.test(`${source} ${model}`)) return;
  setRole(parsedSpan, 'model');
  parsedSpan.requestModel ??= model;
  parsedSpan.provider ??= /cohere|voyage|jina|bedrock|vertex/i.exec(source)?.[0].toLowerCase();
}

export const isClaudeModel = ({ requestModel, responseModel }: ParsedSpan): boolean =>
  /claude/i.test(responseModel ?? requestModel ?? '');
