import { z } from 'zod';
import { CALL_CLASSES } from '../../attribution/types.js';
import { CASE_STATES } from '../../cases/types.js';
import { CASE_KINDS } from '../../ledger/holds.js';
import type { Report } from '../../reporting/types.js';
import { usdSchema } from '../schemas.js';

// Response schemas of the report and its parts.

export const evidenceSchema = z.enum(['witnessed', 'inferred']);
export const FINDING_KINDS = ['credential_leak', 'prompt_leak', 'tool_drift', 'score'] as const;

export const anomalySchema = z.object({
  class: z.enum(CALL_CLASSES),
  traceId: z.string(),
  spanId: z.string(),
  principal: z.string(),
  usd: usdSchema,
  ratio: z.number().optional(),
  z: z.number().optional(),
  likelyCause: z.string(),
});

export const caseSummarySchema = z.object({
  id: z.string(),
  revision: z.int(),
  kind: z.enum(CASE_KINDS),
  state: z.enum(CASE_STATES),
  period: z.string(),
  emitter: z.string(),
  respondent: z.string(),
  calls: z.int(),
  heldUsd: usdSchema,
  claimUsd: usdSchema,
  excessTokens: z.int().optional(),
  evidence: evidenceSchema.optional(),
  causes: z.array(z.object({ traceId: z.string(), spanId: z.string(), usd: usdSchema, calls: z.int() })).optional(),
  advice: z.object({ why: z.string(), next: z.string() }).optional(),
});

const findingEventSchema = z.object({
  causalSpanId: z.string(),
  principal: z.string(),
  spanIds: z.array(z.string()),
  echoes: z.array(z.object({ spanId: z.string(), principal: z.string(), link: evidenceSchema })),
  label: z.string(),
  effectiveSpans: z.number().optional(),
  exposedSpanId: z.string().optional(),
});

export const findingSchema = z.object({
  id: z.string(),
  kind: z.enum(FINDING_KINDS),
  traceId: z.string(),
  day: z.string(),
  startUs: z.number(),
  tool: z.string().optional(),
  attribution: z.enum(['span', 'shared_ancestor', 'refused']),
  code: z.literal('CorrelatedSpanAggregationError').optional(),
  severity: z.int().nullable(),
  events: z.array(findingEventSchema),
  unresolved: z.array(z.object({ spanId: z.string(), principal: z.string(), label: z.string() })).optional(),
  principals: z.array(z.string()),
  correlation: z
    .object({ measured: z.number().nullable(), bound: z.number(), exceeded: z.boolean(), traces: z.number() })
    .optional(),
  recurrences: z.object({ traces: z.int(), lastDay: z.string(), traceIds: z.array(z.string()) }).optional(),
  drift: z
    .object({ onsetUs: z.number(), days: z.array(z.object({ day: z.string(), traces: z.int(), drifted: z.int() })) })
    .optional(),
});

const principalSummarySchema = z.object({
  principal: z.string(),
  calls: z.int(),
  unpricedCalls: z.int(),
  emittedUsd: usdSchema,
  billedUsd: usdSchema,
  heldUsd: usdSchema,
  quarantinedUsd: usdSchema,
  gapUsd: usdSchema,
});

const healthIssueSchema = z.object({
  principal: z.string(),
  service: z.string(),
  code: z.string(),
  count: z.int(),
  usd: usdSchema.optional(),
  alternativeUsd: usdSchema.optional(),
  problem: z.string(),
  fix: z.string(),
});

export const reportSchema: z.ZodType<Report> = z.object({
  spans: z.int(),
  calls: z.int(),
  unpricedCalls: z.int(),
  tokens: z.object({ input: z.int(), cacheRead: z.int(), cacheWrite: z.int(), output: z.int() }),
  usd: z.object({ total: usdSchema, billed: usdSchema, held: usdSchema, quarantined: usdSchema }),
  responseCache: z.object({ hits: z.int(), savedUsd: usdSchema }),
  billedUsd: z.record(z.string(), usdSchema),
  classes: z.record(z.string(), z.int()),
  principals: z.array(principalSummarySchema),
  anomalies: z.array(anomalySchema),
  cases: z.array(caseSummarySchema),
  findings: z.array(findingSchema),
  health: z.array(healthIssueSchema),
  setAside: z.array(z.object({ reason: z.string(), spans: z.int() })),
});
