import type { CallClass } from './types.js';

const CLAIM_NEXT_STEP = 'The respondent accepts or disputes the claim, or the emitter withdraws it.';
const QUARANTINE_NEXT_STEP = 'The emitter accepts the cost, or disputes it for the operator to rule on.';

const UNCERTAIN_CALL_NEXT_STEP =
  'The emitter accepts the cost if it was a call of its own, or disputes it for the operator to absorb.';

const holdReasons = {
  'repeated-content': {
    why: "The recorded messages hold repeated copies of text that the respondent's span inserted.",
    next: `${CLAIM_NEXT_STEP} Look for a retry loop that appends its results.`,
  },
  'matched-content': {
    why: "The input is far above what was expected, and its text matches what the respondent's span produced.",
    next: CLAIM_NEXT_STEP,
  },
  'signed-manifest': {
    why: 'The respondent signed for more tokens than the emitter expected from it.',
    next: CLAIM_NEXT_STEP,
  },
  'forwarded-count': {
    why: "The input is far above what was expected, and the respondent's own span says that it forwarded these tokens.",
    next: CLAIM_NEXT_STEP,
  },
  'nearest-upstream': {
    why: 'The input is far above what was expected, and the respondent is the nearest other principal upstream.',
    next: `${CLAIM_NEXT_STEP} Recording spanledger.context.forwarded_tokens upstream replaces inference with evidence.`,
  },
  'preceding-step': {
    why: "The input grew far more than it normally does, and only the respondent's span ran just before that.",
    next: `${CLAIM_NEXT_STEP} Look at the size of that span's result.`,
  },
  'busy-suspect': {
    why: 'The input is far above what was expected. Of the principals upstream, only the respondent had far more spans or output than usual.',
    next: `${CLAIM_NEXT_STEP} Look for a retry loop that appends its results.`,
  },
  'no-expected-input': {
    why: "Another principal could have added to this call's input, and nothing says how large it was meant to be.",
    next: `${QUARANTINE_NEXT_STEP} With learned baselines on, it is released once its call site has enough calls. Otherwise set spanledger.context.declared_tokens, register a template for its service or agent, or record messages.`,
  },
  'template-unregistered': {
    why: "Another principal could have added to this call's input, and the template that it names is not registered.",
    next: 'Run `spanledger templates register NAME --principal P --max-input N`, which releases the calls that it explains.',
  },
  'shared-context': {
    why: "The excess was added by a shared cache or the collector, so it is no principal's action.",
    next: QUARANTINE_NEXT_STEP,
  },
  'counts-too-small': {
    why: "The input is far above what was expected, and the suppliers' own counts do not explain it.",
    next: `${QUARANTINE_NEXT_STEP} Recording messages on both sides would show where the text came from.`,
  },
  'several-suspects': {
    why: 'More than one principal could have caused the excess, and nothing tells which.',
    next: `${QUARANTINE_NEXT_STEP} Ask each supplier to record spanledger.context.forwarded_tokens.`,
  },
  'gateway-only': {
    why: "The client's own span has no usage, or names a model with no rate, so the cost rests on a gateway's report.",
    next: `${QUARANTINE_NEXT_STEP} Recording usage in the client, or an alias for its model, avoids this.`,
  },
  'possible-copy': {
    why: 'A client recorded a call with the same model, token counts and duration, and was billed. This gateway span is probably a copy of it.',
    next: `${UNCERTAIN_CALL_NEXT_STEP} A traceparent header or a response id on both sides avoids this.`,
  },
  'sent-by-two-keys': {
    why: "The same span also arrived under another principal's key, and was billed there.",
    next: `${UNCERTAIN_CALL_NEXT_STEP} Export each service under one key.`,
  },
  'cache-disputed': {
    why: 'The client and its gateway disagree on whether a response cache answered, so the provider may not have billed the call.',
    next: `${UNCERTAIN_CALL_NEXT_STEP} A gateway that sends with a collector key is believed.`,
  },
  'gateway-excess': {
    why: "A gateway reported this call at a higher cost than its client did. The client's own figures stand.",
    next: `${QUARANTINE_NEXT_STEP} Compare the two spans' models and token counts.`,
  },
};

const verdictNotes = {
  'late-span-overruled': {
    problem:
      "A span that arrived after this call was posted would have favored its sender or moved another principal's cost, so the call kept its verdict.",
    fix: 'Send all spans of a trace within `reconcile.quietSeconds`, or import its files together. To change this call, dispute its case or contest its charge.',
  },
  'manifest-invalid': {
    problem: 'The context manifest is malformed or one of its signatures does not verify, so it was ignored.',
    fix: "Register each supplier's public key with `spanledger principals add-key P FILE`, and list each signed part once, unchanged, in the trace it was signed for.",
  },
  'mostly-inherited': {
    problem: "Most of the input is other principals' text. Messages alone reveal only repetition, not unwanted text.",
    fix: 'Set spanledger.template.hash and run `spanledger templates register NAME --principal P --max-input N`.',
  },
};

export type HoldReason = keyof typeof holdReasons;

/** The provider may never have billed a call that is quarantined for one of these reasons. */
export const UNCERTAIN_CALL_REASONS: readonly string[] = [
  'possible-copy',
  'sent-by-two-keys',
  'cache-disputed',
] satisfies HoldReason[];

export type VerdictNote = keyof typeof verdictNotes;

/** The explanation and next step for each `Hold.reason`. */
export const HOLD_REASONS: Record<string, { why: string; next: string }> = holdReasons;

/** What each code in `Verdict.notes` means. */
export const VERDICT_NOTES: Record<string, { problem: string; fix: string }> = verdictNotes;

export interface CauseHints {
  /** The `reason` of the call's first hold. */
  reason?: string | undefined;
  /** The number of calls in the trace. */
  traceCalls?: number | undefined;
}

/** From this call count, fan-out is the more likely cause of an outlier trace. */
const FAN_OUT_CALLS = 10;

const UNTRACEABLE_CAUSES = new Map<string | undefined, string>([
  ['no-expected-input', 'no expected input to judge by'],
  ['template-unregistered', 'its template is not registered'],
  ['shared-context', 'bloat from a shared cache or the collector'],
  ['counts-too-small', 'retries or bloat that no supplier owns up to'],
  ['several-suspects', 'retries or bloat from one of several principals'],
  ['gateway-only', 'only a gateway says what it cost'],
  ['possible-copy', "probably a gateway's copy of a billed call"],
  ['sent-by-two-keys', 'one span sent under two keys'],
  ['cache-disputed', 'possibly an answer from a response cache'],
]);

function describeOutlierCause(traceCalls: number | undefined): string {
  if (traceCalls === undefined) return 'harder work or fan-out';
  return traceCalls >= FAN_OUT_CALLS ? `fan-out over ${traceCalls} calls` : 'harder work than usual';
}

/** Returns a short description of an anomaly's probable cause. Each hint makes it more specific. */
export function describeLikelyCause(callClass: CallClass, { reason, traceCalls }: CauseHints = {}): string {
  const upstream = reason === 'repeated-content' ? 'retries upstream' : 'retries or bloat upstream';
  const hasClaim = reason !== undefined && reason !== 'gateway-excess';
  switch (callClass) {
    case 'normal':
      return '';
    case 'span_anomaly_local':
      return "retries or bloat in the emitter's own prompt";
    case 'cross_principal_anomaly':
      return upstream;
    case 'trace_outlier':
      return hasClaim ? `${upstream}, in a costly trace` : describeOutlierCause(traceCalls);
    case 'unattributable':
      return UNTRACEABLE_CAUSES.get(reason) ?? 'no evidence of who caused the cost';
  }
}
