import { isDeepStrictEqual } from 'node:util';
import { compareText } from '../common/compare.js';
import { joinContentDigests } from '../content/join-digests.js';
import { mergeCopyEvidence } from './copy-evidence.js';
import { mergeDimensions } from './dimensions.js';
import { selectHighestScores } from './scores.js';
import type { NormalizedSpan } from './types.js';
import { countUsedBuckets, sumUsageTokens } from './usage.js';

const PRINCIPAL_SOURCE_RANK = { key: 2, named: 1, guessed: 0 };

const compareMappings = (a: NormalizedSpan, b: NormalizedSpan): number =>
  (a.mappingVersion ?? 0) - (b.mappingVersion ?? 0);

/** Resolves everything received under one span id into at most one span for each principal. */
export function resolveCopies(received: NormalizedSpan[]): NormalizedSpan[] {
  const logs = deduplicateLogs(received.filter((copy) => copy.role === 'log'));
  const spans = groupByOwner(received.filter((copy) => copy.role !== 'log')).map(mergeCopies);
  if (logs.length === 0) return spans;
  const owners = new Set(spans.map((span) => span.principal));
  return spans.map((span) =>
    mergeLogs(
      span,
      logs.filter(
        (log) => log.principal === span.principal || (log.principalFrom !== 'key' && !owners.has(log.principal)),
      ),
    ),
  );
}

/** Groups the copies that represent one span. The first copy of each group determines its principal. */
function groupByOwner(copies: NormalizedSpan[]): NormalizedSpan[][] {
  const groups = new Map<string, NormalizedSpan[]>();
  const firstSeen = new Map<string, NormalizedSpan>();
  copies.sort(
    (a, b) =>
      Number(b.principalFrom === 'key') - Number(a.principalFrom === 'key') ||
      compareMappings(b, a) ||
      PRINCIPAL_SOURCE_RANK[b.principalFrom] - PRINCIPAL_SOURCE_RANK[a.principalFrom] ||
      compareText(a.principal, b.principal) ||
      compareByValue(a, b),
  );
  for (const copy of copies) {
    // An id alone proves nothing, as any principal can send any id. Exports differ in precision below a millisecond.
    const matchKey = `${Math.round(copy.startUs / 1000)} ${copy.name}`;
    const match = firstSeen.get(matchKey);
    const principal =
      match && !groups.has(copy.principal) && isLessAuthoritativeCopy(match, copy) ? match.principal : copy.principal;
    groups.getOrInsert(principal, []).push(copy);
    if (!match) firstSeen.set(matchKey, copy);
  }
  return [...groups.values()];
}

/**
 * Whether `copy`, which names another principal, is the same span as `first`, received with less information about its
 * owner.
 */
function isLessAuthoritativeCopy(first: NormalizedSpan, copy: NormalizedSpan): boolean {
  if (copy.principalFrom === 'key') return false;
  if (first.principalFrom === 'key') return true;
  if (first.service !== copy.service) return false;
  return (
    compareMappings(first, copy) > 0 || copy.principalFrom === 'guessed' || isDeepStrictEqual(first.call, copy.call)
  );
}

const isTruncatedCopy = ({ call }: NormalizedSpan): boolean => call?.notes?.includes('truncated-by-store') ?? false;

/** The copy with the most usage wins, and the others fill in its missing fields. */
function mergeCopies(copies: NormalizedSpan[]): NormalizedSpan {
  const owner = copies[0] as NormalizedSpan;
  if (copies.length === 1) return owner;
  const ranked = copies.toSorted(
    (a, b) =>
      sumUsageTokens(b.call?.usage) - sumUsageTokens(a.call?.usage) ||
      countUsedBuckets(b.call?.usage) - countUsedBuckets(a.call?.usage) ||
      Number(b.call !== undefined) - Number(a.call !== undefined) ||
      Number(isTruncatedCopy(a)) - Number(isTruncatedCopy(b)) ||
      b.endUs - a.endUs ||
      compareByValue(a, b),
  );
  const findFirstDefined = <K extends keyof NormalizedSpan>(key: K) =>
    ranked.find((copy) => copy[key] !== undefined)?.[key];
  return {
    ...(ranked[0] as NormalizedSpan),
    ...mergeCopyEvidence(ranked),
    principal: owner.principal,
    principalFrom: owner.principalFrom,
    parentSpanId: findFirstDefined('parentSpanId'),
    sampled: copies.some((copy) => copy.sampled),
    links: findFirstDefined('links'),
    scores: selectHighestScores(copies.flatMap((copy) => copy.scores ?? [])),
    ancestor: findFirstDefined('ancestor'),
    serviceVersion: findFirstDefined('serviceVersion'),
    conversation: findFirstDefined('conversation'),
    dimensions: ranked.map((copy) => copy.dimensions).reduce(mergeDimensions),
    resourceDimensions: ranked.map((copy) => copy.resourceDimensions).reduce(mergeDimensions),
    model: findFirstDefined('model'),
    loopStep: findFirstDefined('loopStep'),
  };
}

function deduplicateLogs(logs: NormalizedSpan[]): NormalizedSpan[] {
  const copies = Map.groupBy(logs, (log) => JSON.stringify([log.principal, log.principalFrom, getLogKey(log)]));
  return [...copies.values()]
    .map(([log]) => log)
    .sort((a, b) => a.startUs - b.startUs || compareText(getLogKey(a), getLogKey(b)));
}

const getLogKey = (log: NormalizedSpan): string => JSON.stringify([log.startUs, log.name, log.scores, log.content]);

function mergeLogs(span: NormalizedSpan, logs: NormalizedSpan[]): NormalizedSpan {
  if (logs.length === 0) return span;
  // One record may have come both under the principal's key and from a collector.
  const sources = [span, ...new Map(logs.map((log) => [getLogKey(log), log])).values()];
  const digests = sources.flatMap((source) => source.content ?? []);
  return {
    ...span,
    scores: selectHighestScores(sources.flatMap((source) => source.scores ?? [])),
    content: digests.length > 1 ? joinContentDigests(digests) : digests[0],
  };
}

/** The final tie-breaker: it depends only on values, and sorts the more complete copy first. */
function compareByValue(a: NormalizedSpan, b: NormalizedSpan): number {
  const [first, second] = [JSON.stringify(a), JSON.stringify(b)];
  return second.length - first.length || compareText(first, second);
}
