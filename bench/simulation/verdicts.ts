// A reference model of pricing and attribution. It shares no code with the rules that it checks.
import type { SimulatedSpan } from './traffic.js';

export interface ModelRules {
  /** Picodollars per token, keyed by model, or by `<model> November` for a rate that starts on 1 November. */
  rates: Map<string, { input: bigint; output: bigint }>;
  /** The maximum input tokens of each registered template. */
  templates: Map<string, number>;
}

export interface HoldReason {
  kind: 'claim' | 'quarantine' | 'contest';
  respondent: string;
  claim: bigint;
  witnessed: boolean;
}

export interface Verdict {
  period: string;
  emitter: string;
  /** Zero for a call that has no rate. */
  cost: bigint;
  held: HoldReason | undefined;
  span: SimulatedSpan;
  inputRate: bigint;
  hasExpectedInput: boolean;
  /** The tokens above the expected input, or 0 if the span ratio does not fire. */
  excess: number;
  /** The senders whose late spans were not allowed to change this verdict. */
  overruled: string[];
}

/** A trace's spans by id. Of two copies, the one with more output tokens is kept. */
export function deduplicateSpans(copies: readonly SimulatedSpan[]): Map<number, SimulatedSpan> {
  const byOutput = copies.toSorted((a, b) => (a.call?.output ?? 0) - (b.call?.output ?? 0));
  return new Map(byOutput.map((span) => [span.id, span]));
}

const calculateExcess = (input: number, expected = input): number =>
  input > 3 * expected && input - expected >= 500 ? input - expected : 0;

/** The cause of an excess: a foreign span, the emitter, or `nobody` if it is untraceable. */
function findCause(
  span: SimulatedSpan,
  spans: Map<number, SimulatedSpan>,
  expected: number | undefined,
): SimulatedSpan | 'emitter' | 'nobody' {
  const foreignAncestors: SimulatedSpan[] = [];
  for (let ancestor = spans.get(span.parent ?? 0); ancestor; ancestor = spans.get(ancestor.parent ?? 0)) {
    if (ancestor.principal !== span.principal) foreignAncestors.push(ancestor);
  }
  // The gateway only relays calls, unless one of its spans has arrived without the client's span and so counts as its
  // own call.
  const isActive = (principal: string) =>
    principal !== 'gateway' ||
    [...spans.values()].some((other) => other.principal === principal && !spans.has(other.parent ?? 0));
  const precedingSpans = [...spans.values()].filter(
    (other) => other.principal !== span.principal && other.end <= span.start && isActive(other.principal),
  );
  if (foreignAncestors.length + precedingSpans.length === 0) return 'emitter';
  if (expected === undefined) return 'nobody';
  if (calculateExcess(span.call?.input ?? 0, expected) === 0 || !foreignAncestors[0]) return 'emitter';
  if (foreignAncestors[0].witness) return foreignAncestors[0];
  return precedingSpans.some((other) => !foreignAncestors.some(({ principal }) => principal === other.principal))
    ? 'nobody'
    : foreignAncestors[0];
}

/** The verdict on each call in a trace, by a key that is stable when the call's spans change. */
export function evaluateTrace(
  copies: readonly SimulatedSpan[],
  { rates, templates }: ModelRules,
): Map<string, Verdict> {
  const spans = deduplicateSpans(copies);
  const verdicts = new Map<string, Verdict>();
  for (const span of spans.values()) {
    const { call, principal: emitter } = span;
    if (!call || spans.get(span.parent ?? 0)?.call) continue;
    const period = new Date(span.start).toISOString().slice(0, 7);
    const rate = (period === '2025-11' && rates.get(`${call.model} November`)) || rates.get(call.model);
    const cost = rate ? BigInt(call.input) * rate.input + BigInt(call.output) * rate.output : 0n;
    const expected = call.declared ?? templates.get(call.template ?? '');
    const cause = findCause(span, spans, expected);
    const excess = calculateExcess(call.input, expected);

    let held: HoldReason | undefined;
    if (rate && cause === 'nobody') held = { kind: 'quarantine', respondent: emitter, claim: cost, witnessed: false };
    if (rate && typeof cause === 'object') {
      const claim = BigInt(excess) * rate.input;
      held = { kind: 'claim', respondent: cause.principal, claim, witnessed: cause.witness === true };
    }
    verdicts.set(`${call.response} ${emitter}`, {
      period,
      emitter,
      cost,
      held,
      span,
      inputRate: rate?.input ?? 0n,
      hasExpectedInput: expected !== undefined,
      excess,
      overruled: [],
    });
  }
  return verdicts;
}
