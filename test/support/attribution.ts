import { type SigningKey, verifyManifests } from '../../src/attribution/manifest.js';
import type { AttributionRules } from '../../src/attribution/rules.js';
import type { Verdict } from '../../src/attribution/types.js';
import { attributeTrace } from '../../src/attribution/verdict.js';
import { findCalls } from '../../src/calls/find-calls.js';
import type { Trace } from '../../src/calls/types.js';
import { toUsd } from '../../src/common/money.js';
import type { Span } from '../../src/formats/span.js';
import { loadBundledCatalogue } from '../../src/pricing/catalogue.js';
import { createPriceBook, priceCall } from '../../src/pricing/price-book.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { assembleTestTrace, buildAgentSpan, buildChatSpan, type ChatOptions, toSpanId, toTraceId } from './spans.js';

export const RULES: AttributionRules = {
  settings: DEFAULT_SETTINGS.attribution,
  book: createPriceBook([{ catalogue: await loadBundledCatalogue(), adoptedUs: 0 }], []),
  verified: new Map(),
  templates: [],
  shares: [],
};

export type AttributionOptions = Partial<AttributionRules> & { outlier?: boolean };

export function runAttribution(trace: Trace, { outlier = false, ...overrides }: AttributionOptions = {}) {
  const rules = { ...RULES, ...overrides };
  const priced = findCalls(trace).map((call) => priceCall(rules.book, call));
  const verdicts = attributeTrace(trace, priced, rules, outlier);
  return priced.map((call, index) => ({ ...call, verdict: verdicts[index] }));
}

/** The verdict on the trace's last call. */
export const getLastVerdict = (spans: Span[], options?: AttributionOptions) =>
  runAttribution(assembleTestTrace(spans), options).at(-1)?.verdict as Verdict;

export async function getLastSignedVerdict(spans: Span[], keys: SigningKey[], options?: AttributionOptions) {
  const trace = assembleTestTrace(spans);
  const verified = await verifyManifests(findCalls(trace), keys);
  return runAttribution(trace, { ...options, verified }).at(-1)?.verdict as Verdict;
}

/** Formats a verdict as one line: its class, and each hold's respondent, excess tokens and reason. */
export const formatVerdict = (verdict: Verdict): string =>
  [
    verdict.class,
    ...verdict.holds.map(({ kind, respondent, excessTokens, reason, causes }) =>
      kind === 'quarantine'
        ? reason
        : `${respondent} ${excessTokens} ${reason} at ${causes.map((id) => Number(`0x${id}`))}`,
    ),
  ].join('; ');

export const formatCharges = (verdict: Verdict): string[] =>
  verdict.charges.map(({ payer, item, counterparty, amount }) =>
    [payer, item, counterparty, toUsd(amount)].filter(Boolean).join(' '),
  );

export const createLinks = (...ids: number[]) => ids.map((id) => ({ traceId: toTraceId(1), spanId: toSpanId(id) }));

// The default fixture: a planner (span 1) calls a retriever (2), which calls a writer (10).
type AgentOptions = Parameters<typeof buildAgentSpan>[0];

export const createPlannerSpan = (options?: AgentOptions) =>
  buildAgentSpan({ id: 1, principal: 'planner', from: 0, to: 60_000, ...options });

export const createRetrieverSpan = (options?: AgentOptions) =>
  buildAgentSpan({ id: 2, parent: 1, principal: 'retriever', to: 50_000, ...options });

/** A child of span 1 that has ended before the writer's call begins. */
export const createSiblingSpan = (id: number, principal: string, forwarded?: number) =>
  buildAgentSpan({ id, parent: 1, principal, forwarded });

/** $0.1075 for 41,000 tokens in, of which 2,000 were declared, and 500 out. */
export const createWriterCall = (options?: ChatOptions) =>
  buildChatSpan({ id: 10, parent: 2, principal: 'writer', input: 41_000, output: 500, declared: 2000, ...options });
