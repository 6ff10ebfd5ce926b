import { z } from 'zod';
import { formatCount } from '../../common/format.js';
import { formatUsd, type Money, sumMoney, toUsd } from '../../common/money.js';
import { getPeriodEnd, getPeriodRange, HOUR_MS, type Period } from '../../common/time.js';
import { formatRange } from '../../common/time-format.js';
import type { SourceCompleteness } from '../../sources/completeness.js';
import type { UnsettledCase } from '../statements/statement-builder.js';
import { usdSchema } from '../statements/statement-schema.js';
import { calculateGapTotals, listProvidersWithoutBill, type ProviderMonth } from '../tie-out/comparison.js';

const stepSchema = z.object({
  step: z.enum(['sources', 'pending', 'set-aside', 'unpriced', 'quarantined', 'cases', 'tie-out', 'approval']),
  done: z.boolean(),
  summary: z.string(),
  next: z.string().nullable().describe('The command that resolves the step'),
  count: z.number().nullable(),
  usd: usdSchema.nullable(),
});
type ChecklistStep = z.infer<typeof stepSchema>;

export const checklistSchema = z.object({
  period: z.string(),
  state: z.enum(['open', 'ended', 'closed']),
  graceEndsAt: z.string(),
  needsApproval: z.boolean(),
  ready: z.boolean().describe('Every step but the close is done. Only an incomplete source prevents a close'),
  steps: z.array(stepSchema),
});
export type Checklist = z.infer<typeof checklistSchema>;

export interface UnbilledCounts {
  pendingTraceCount: number;
  deadLetterSpanCount: number;
  unpricedCallCount: number;
}

export interface ChecklistInput extends UnbilledCounts {
  period: Period;
  now: Date;
  graceHours: number;
  requireApproval: boolean;
  close: { closedAt: Date; closedBy: string } | undefined;
  sources: readonly SourceCompleteness[];
  openCases: readonly UnsettledCase[];
  providerMonths: readonly ProviderMonth[];
  /** The comparisons of the closed periods that this one corrects. */
  correctedMonths: ReadonlyMap<Period, readonly ProviderMonth[]>;
  poolsWithoutAmount: readonly string[];
  currencyWithoutRate: string | undefined;
  approval: { actor: string; at: Date } | undefined;
}

/** Creates a step that is done when `itemCount` is 0. */
function createCountStep(
  step: ChecklistStep['step'],
  title: string,
  itemCount: number,
  next: string,
  amount?: Money,
): ChecklistStep {
  const amountSuffix = amount ? `, for ${formatUsd(amount)}` : '';
  return {
    step,
    done: itemCount === 0,
    summary: `${title}: ${itemCount === 0 ? 'none' : formatCount(itemCount)}${amountSuffix}`,
    next: itemCount === 0 ? null : next,
    count: itemCount,
    usd: amount === undefined ? null : toUsd(amount),
  };
}

function createSourceStep({ period, sources }: ChecklistInput): ChecklistStep {
  const { from, until } = getPeriodRange(period);
  const blocking = sources.filter(({ gaps, waiver }) => gaps.length > 0 && !waiver);
  const descriptions = sources.flatMap(({ name, gaps: [gap], waiver }) => {
    if (!gap) return [];
    return waiver
      ? `${name} is waived by ${waiver.actor} (${waiver.reason})`
      : `${name} is not complete from ${formatRange(gap)}`;
  });
  return {
    step: 'sources',
    done: blocking.length === 0,
    summary: `Sources: ${descriptions.join('; ') || 'all complete'}`,
    next: blocking[0] ? `sources sync ${blocking[0].name} --from ${from} --to ${until}` : null,
    count: blocking.length,
    usd: null,
  };
}

function createCaseStep(
  step: 'quarantined' | 'cases',
  title: string,
  { period, openCases }: ChecklistInput,
): ChecklistStep {
  const cases = openCases.filter(({ kind }) => (kind === 'quarantine') === (step === 'quarantined'));
  return createCountStep(
    step,
    title,
    cases.length,
    `cases list --period ${period}`,
    sumMoney(cases.map(({ held }) => held)),
  );
}

const listGaps = (months: readonly ProviderMonth[]): string[] =>
  months.flatMap((month) => {
    const { gapUsd } = calculateGapTotals([month]);
    return month.hasCostReport && gapUsd !== '0' ? `a gap of ${formatUsd(gapUsd)} to ${month.provider}` : [];
  });

function createTieOutStep(input: ChecklistInput): ChecklistStep {
  const { period, providerMonths, currencyWithoutRate: currency } = input;
  const billedMonths = providerMonths.filter((month) => month.hasCostReport);
  const problems = [
    ...listProvidersWithoutBill(providerMonths).map(({ provider }) => [
      `no bill from ${provider}`,
      'bills import FILE',
    ]),
    ...input.poolsWithoutAmount.map((name) => [`no bill line for pool ${name}`, 'bills import FILE']),
    ...listGaps(providerMonths).map((gap) => [gap, `bills compare --period ${period}`]),
    ...[...input.correctedMonths].flatMap(([corrected, months]) =>
      listGaps(months).map((gap) => [`${gap} in ${corrected}`, `bills compare --period ${corrected}`]),
    ),
    ...(currency
      ? [[`no exchange rate for ${currency}`, `exchange-rates set ${currency} USD --period ${period}`]]
      : []),
  ];
  return {
    step: 'tie-out',
    done: problems.length === 0,
    summary: `Providers' bills: ${problems.map(([problem]) => problem).join('; ') || 'no gap'}`,
    next: problems[0]?.[1] ?? null,
    count: problems.length,
    usd: calculateGapTotals(billedMonths).gapUsd,
  };
}

function createApprovalStep(
  { period, close, approval }: ChecklistInput,
  state: Checklist['state'],
  needsApproval: boolean,
): ChecklistStep {
  const pendingText = approval
    ? `approved on ${approval.at.toISOString().slice(0, 10)} by ${approval.actor}, and not yet issued`
    : 'not issued';
  const blocker = state === 'open' ? 'the period has not ended' : needsApproval ? 'waiting for approval' : pendingText;
  return {
    step: 'approval',
    done: close !== undefined,
    summary: `Statements: ${close ? `issued on ${close.closedAt.toISOString().slice(0, 10)} by ${close.closedBy}` : blocker}`,
    next: state === 'ended' ? `periods ${needsApproval ? 'approve' : 'close'} ${period}` : null,
    count: null,
    usd: null,
  };
}

/** Lists the steps to complete before a close, so that the period's statements need no correction. */
export function buildChecklist(input: ChecklistInput): Checklist {
  const { period, now, close } = input;
  const state = close ? 'closed' : getPeriodEnd(period) > now ? 'open' : 'ended';
  const needsApproval = input.requireApproval && !close && !input.approval;
  const steps = [
    ...(input.sources.length > 0 ? [createSourceStep(input)] : []),
    createCountStep('pending', 'Traces waiting to be reconciled', input.pendingTraceCount, 'reconcile'),
    createCountStep('set-aside', 'Spans set aside', input.deadLetterSpanCount, `set-aside list --period ${period}`),
    createCountStep('unpriced', 'Unpriced calls', input.unpricedCallCount, `report --period ${period}`),
    createCaseStep('quarantined', 'Open quarantines', input),
    createCaseStep('cases', 'Open claims, reviews and contests', input),
    createTieOutStep(input),
  ];
  return {
    period,
    state,
    graceEndsAt: new Date(getPeriodEnd(period).getTime() + input.graceHours * HOUR_MS).toISOString(),
    needsApproval,
    ready: state !== 'open' && steps.every(({ done }) => done),
    steps: [...steps, createApprovalStep(input, state, needsApproval)],
  };
}
