import { sanitizeLabel } from '../common/label.js';
import { isAbsent, parseName } from '../dialects/attribute-values.js';
import type { ParsedSpan } from '../dialects/dialect.js';
import { hasFirstChunk } from '../dialects/response-start.js';
import { parseCount } from '../dialects/token-counts.js';
import type { Attributes, LogRecord, Span } from '../formats/span.js';
import type { PrincipalSettings } from '../settings/settings-schema.js';
import { toBuckets } from './buckets.js';
import { readConversationDigest } from './conversation.js';
import { readManifest } from './manifest.js';
import { isModelLike } from './model-like.js';
import { parseSpan, summarizeAttributes } from './parse-span.js';
import { digestResponseId, isProviderAssignedId } from './response-id.js';
import { hasSamplingEvidence } from './sampling.js';
import { readEvaluationScore, readSuppliedScores, selectHighestScores } from './scores.js';
import { resolveSpanOwner } from './span-owner.js';
import type { Iteration, NormalizedCall, NormalizedContext, NormalizedSpan } from './types.js';

const sanitizeOptionalLabel = (text: string | undefined): string | undefined =>
  text === undefined ? undefined : sanitizeLabel(text);

/** Reduces a span to the fields that are stored. The caller adds the digest of its text. */
export function normalizeSpan(
  span: Span,
  keyPrincipal: string | undefined,
  settings: PrincipalSettings,
): NormalizedSpan {
  const { principal, principalFrom, service } = resolveSpanOwner(span, keyPrincipal, settings);
  const summary = summarizeAttributes(span);
  const parsedSpan = parseSpan(span, summary);
  const context = parsedSpan && normalizeContext(span.attributes, parsedSpan);
  const call = parsedSpan && normalizeCall(span, parsedSpan);
  return {
    traceId: span.traceId,
    spanId: span.spanId,
    parentSpanId: span.parentSpanId,
    name: sanitizeLabel(span.name),
    startUs: span.startUs,
    endUs: span.endUs,
    failed: parsedSpan?.failed ?? span.failed,
    principal,
    principalFrom,
    service,
    role:
      call?.level === 'request' && (call.usage ?? call.responseId ?? call.notes)
        ? 'model'
        : (parsedSpan?.role ?? 'plain'),
    entityName: sanitizeOptionalLabel(parsedSpan?.entityName),
    sampled: hasSamplingEvidence(span, summary.sampling),
    links: span.links.length > 0 ? span.links.map(({ traceId, spanId }) => ({ traceId, spanId })) : undefined,
    call,
    context,
    scores: readSuppliedScores(span, summary.scores, settings.evaluations),
    ancestor: sanitizeOptionalLabel(parseName(span.attributes.get('spanledger.ancestor.id'))),
    content: undefined,
    serviceVersion: call && sanitizeOptionalLabel(parseName(span.resource.get('service.version'))),
    conversation: parsedSpan && readConversationDigest(span.attributes),
    model: call ? undefined : sanitizeOptionalLabel(parsedSpan?.requestModel),
    loopStep: parsedSpan?.loopStep,
    isModelLike: (!call && isModelLike(span, parsedSpan, summary.modelLike)) || undefined,
  };
}

/** Reduces a log record to the fields that are stored. The caller adds the digest of its text. */
export function normalizeLogRecord(
  record: LogRecord,
  keyPrincipal: string | undefined,
  settings: PrincipalSettings,
): NormalizedSpan {
  const { principal, principalFrom, service } = resolveSpanOwner(record, keyPrincipal, settings);
  return {
    traceId: record.traceId,
    spanId: record.spanId,
    parentSpanId: undefined,
    name: sanitizeLabel(record.name),
    startUs: record.timeUs,
    endUs: record.timeUs,
    failed: false,
    principal,
    principalFrom,
    service,
    role: 'log',
    entityName: undefined,
    sampled: false,
    links: undefined,
    call: undefined,
    context: undefined,
    scores: selectHighestScores(readEvaluationScore(record, settings.evaluations)),
    ancestor: undefined,
    content: undefined,
  };
}

function normalizeCall(span: Span, parsedSpan: ParsedSpan): NormalizedCall | undefined {
  if (parsedSpan.level === 'repeat') return undefined;
  const { role, notes } = parsedSpan;
  const model = parsedSpan.responseModel ?? parsedSpan.requestModel;
  parsedSpan.embedding ||= model !== undefined && /embed|rerank/i.test(model);
  const iterations = normalizeIterations(parsedSpan);
  const usage = toBuckets(parsedSpan);
  const hasCounts = usage !== undefined || parsedSpan.counts.invalid;
  const level = parsedSpan.level ?? inferLevel(span, parsedSpan, hasCounts);
  if (level === undefined || (level === 'aggregate' && !hasCounts && role !== 'model')) return undefined;

  const responseId = parsedSpan.responseId && digestResponseId(parsedSpan.responseId);
  if (parsedSpan.failed && level === 'request' && !hasCounts) {
    if ((responseId && isProviderAssignedId(responseId)) || hasFirstChunk(span)) notes.push('cancelled-stream');
  }

  if (span.storeLoss) notes.push(span.storeLoss);
  const requestedTier = parsedSpan.requestedTier === 'auto' ? undefined : parsedSpan.requestedTier;
  if (parsedSpan.tier === undefined && requestedTier !== undefined) notes.push('requested-tier');
  return {
    provider: sanitizeOptionalLabel(parsedSpan.provider),
    host: sanitizeOptionalLabel(parsedSpan.host),
    requestModel: sanitizeOptionalLabel(parsedSpan.requestModel),
    responseModel: sanitizeOptionalLabel(parsedSpan.responseModel),
    tier: sanitizeOptionalLabel(parsedSpan.tier ?? requestedTier),
    region: sanitizeOptionalLabel(parsedSpan.region?.toLowerCase()),
    isGateway: parsedSpan.isGateway,
    dialect: parsedSpan.dialect,
    scope: sanitizeLabel(span.scope.name),
    level,
    responseId,
    usage,
    notes: notes.length > 0 ? [...new Set(notes)].sort() : undefined,
    iterations,
  };
}

function normalizeIterations(parsedSpan: ParsedSpan): Iteration[] | undefined {
  if (!parsedSpan.iterations) return undefined;
  const iterations = parsedSpan.iterations.flatMap(({ model, counts }) => {
    parsedSpan.counts.invalid ||= counts.invalid;
    const usage = toBuckets({ ...parsedSpan, counts, notes: [] });
    return usage ? { model: sanitizeOptionalLabel(model), usage } : [];
  });
  return iterations.length > 0 ? iterations : undefined;
}

/** These describe other work than a model request, so a model beside them is only stamped on the span. */
const OTHER_WORK_ATTRIBUTES = [
  'gen_ai.tool.name',
  'tool.name',
  'tool_name',
  'mcp.method.name',
  'db.system.name',
  'db.system',
];

/** A span with no known operation is still a request if it has a model and either usage or a provider. */
function inferLevel(
  { attributes }: Span,
  parsedSpan: ParsedSpan,
  hasCounts: boolean,
): NormalizedCall['level'] | undefined {
  if (parsedSpan.role === 'model') return 'request';
  if (parsedSpan.role !== 'other') return 'aggregate';
  const hasModel = (parsedSpan.responseModel ?? parsedSpan.requestModel) !== undefined;
  if (hasCounts) return hasModel ? 'request' : 'aggregate';
  if (!hasModel || parsedSpan.provider === undefined) return undefined;
  return OTHER_WORK_ATTRIBUTES.some((key) => attributes.has(key)) ? undefined : 'request';
}

function normalizeContext(attributes: Attributes, parsedSpan: ParsedSpan): NormalizedContext | undefined {
  const readCount = (key: string): number | undefined => {
    const value = attributes.get(key);
    if (isAbsent(value)) return undefined;
    const tokens = parseCount(value);
    if (tokens === undefined) parsedSpan.notes.push('bad-context-count');
    return tokens;
  };
  const declaredTokens = readCount('spanledger.context.declared_tokens');
  const forwardedTokens = readCount('spanledger.context.forwarded_tokens');
  const sharedTokens = readCount('spanledger.context.shared_tokens');
  const template = sanitizeOptionalLabel(parseName(attributes.get('spanledger.template.hash')) ?? parsedSpan.template);
  const rawManifest = attributes.get('spanledger.context.manifest');
  const manifest = isAbsent(rawManifest) ? undefined : readManifest(rawManifest);
  if ((declaredTokens ?? forwardedTokens ?? sharedTokens ?? template ?? manifest) === undefined) return undefined;
  return { declaredTokens, forwardedTokens, sharedTokens, template, manifest };
}
