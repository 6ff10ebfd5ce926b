import { memoizeByName } from '../common/memoize.js';
import { parseFields } from '../dialects/attribute-values.js';
import { type ParsedSpan, reportUnknownUsage } from '../dialects/dialect.js';
import { parseOtelSpan } from '../dialects/emitters/otel.js';
import { DIALECTS } from '../dialects/registry.js';
import { isRoutingAttribute, readRouting } from '../dialects/routing.js';
import { type CountName, TokenCounts } from '../dialects/token-counts.js';
import { recordUsageDetails } from '../dialects/usage-details.js';
import { classifyUsageName, isCountName } from '../dialects/usage-names.js';
import type { Span } from '../formats/span.js';
import { isModelLikeKey } from './model-like.js';
import { SAMPLING_ATTRIBUTES } from './sampling.js';
import { SCORE_PREFIX } from './scores.js';

const GEN_AI = /^(gen_ai|llm|spanledger)\./;
const USAGE = /^((\w+\.)?gen_ai\.(aggregated_)?usage|llm\.token_count|(llm|ai|anthropic|codex)\.usage)\.(?!.*cost)/;
const COUNT_NAMES = new Map(DIALECTS.flatMap((dialect) => Object.entries(dialect.counts ?? {})));

interface AttributeClass {
  isGenAi: boolean;
  /** One bit for each of `DIALECTS`. */
  dialects: number;
  count: CountName | undefined;
  list: 'unknownUsage' | 'scores' | 'sampling' | 'routing' | 'modelLike' | undefined;
}

/** What one pass over a span's attributes finds. The lists hold attribute names. */
export interface AttributeSummary extends Record<NonNullable<AttributeClass['list']>, string[]> {
  isGenAi: boolean;
  dialects: number;
  counts: TokenCounts;
}

const getDialectMask = (pattern: 'scope' | 'spanName' | 'marker', name: string): number =>
  DIALECTS.reduce((mask, dialect, index) => (dialect[pattern]?.test(name) ? mask | (1 << index) : mask), 0);

const getScopeDialectMask = memoizeByName((name) => getDialectMask('scope', name));
const getNameDialectMask = memoizeByName((name) => getDialectMask('spanName', name));

/** Returns the count that an attribute holds: null if it is known and has no price, and undefined if it is unknown. */
function getCountName(key: string): CountName | null | undefined {
  if (COUNT_NAMES.has(key)) return COUNT_NAMES.get(key);
  // Without a unit, a name such as `cache_hit` may be a flag.
  if (!USAGE.test(key) || !/token|search|fetch/i.test(key)) return undefined;
  const name = classifyUsageName(key.replace(USAGE, ''));
  if (isCountName(name)) return name;
  return name === 'included' ? null : undefined;
}

function getListName(key: string): AttributeClass['list'] {
  if (key.startsWith(SCORE_PREFIX) && key !== SCORE_PREFIX) return 'scores';
  if (SAMPLING_ATTRIBUTES.has(key)) return 'sampling';
  if (isRoutingAttribute(key)) return 'routing';
  if (USAGE.test(key)) return getCountName(key) === undefined ? 'unknownUsage' : undefined;
  return isModelLikeKey(key) && !key.startsWith('gen_ai.') ? 'modelLike' : undefined;
}

const classifyAttribute = memoizeByName((key): AttributeClass => {
  const dialects = getDialectMask('marker', key);
  const isGenAi = dialects !== 0 || GEN_AI.test(key) || USAGE.test(key);
  return { isGenAi, dialects, count: getCountName(key) ?? undefined, list: getListName(key) };
});

export function summarizeAttributes({ attributes, name, scope }: Span): AttributeSummary {
  const nameMask = getNameDialectMask(name);
  const summary: AttributeSummary = {
    isGenAi: nameMask !== 0,
    dialects: nameMask | getScopeDialectMask(scope.name),
    counts: new TokenCounts(),
    unknownUsage: [],
    scores: [],
    sampling: [],
    routing: [],
    modelLike: [],
  };
  for (const key of attributes.keys()) {
    const { isGenAi, dialects, count, list } = classifyAttribute(key);
    summary.isGenAi ||= isGenAi;
    summary.dialects |= dialects;
    if (count) summary.counts.record(count, attributes.get(key));
    else if (list) summary[list].push(key);
  }
  return summary;
}

/** Parses a span with every dialect that it matches. Returns undefined for a span with no GenAI attribute. */
export function parseSpan(span: Span, summary: AttributeSummary): ParsedSpan | undefined {
  if (!summary.isGenAi) return undefined;
  const parsedSpan = parseOtelSpan(span, summary.counts);
  for (const key of summary.unknownUsage) {
    const value = span.attributes.get(key);
    const details = /details$/i.test(key) ? parseFields(value) : undefined;
    if (details) recordUsageDetails(summary.counts, details, `${key.replace(USAGE, '')}.`);
    else reportUnknownUsage(parsedSpan, key, value);
  }
  if (summary.dialects !== 0) applyDialects(span, summary.dialects, parsedSpan);
  readRouting(span, summary.routing, parsedSpan);
  return parsedSpan;
}

function applyDialects(span: Span, dialectMask: number, parsedSpan: ParsedSpan): void {
  for (const [index, dialect] of DIALECTS.entries()) {
    if ((dialectMask & (1 << index)) === 0) continue;
    parsedSpan.dialect = dialect.name ?? parsedSpan.dialect;
    dialect.parse?.(span, parsedSpan);
  }
}
