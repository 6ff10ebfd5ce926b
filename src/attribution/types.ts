import type { Money } from '../common/money.js';

export const CALL_CLASSES = [
  'normal',
  'span_anomaly_local',
  'cross_principal_anomaly',
  'trace_outlier',
  'unattributable',
] as const;
export type CallClass = (typeof CALL_CLASSES)[number];

export type Evidence = 'witnessed' | 'inferred';

/** A part of a call's cost that is billed now. */
export interface Charge {
  payer: string;
  /** Own payload; context inherited from `counterparty`; or a standing share of what `counterparty` inherited. */
  item: 'own' | 'inherited' | 'share';
  counterparty: string | undefined;
  amount: Money;
}

/** A part of a call's cost that is held until a case is decided. */
export interface Hold {
  kind: 'claim' | 'review' | 'quarantine';
  respondent: string;
  held: Money;
  /** Equal to `held` for a quarantine. */
  claim: Money;
  excessTokens: number | undefined;
  evidence: Evidence | undefined;
  /** The ids of the spans where the excess originated or, for a quarantine, that exposed the call. */
  causes: string[];
  /** A key of `HOLD_REASONS`. */
  reason: string;
}

/** A call's observed input by origin. The counts sum to the observed input. */
export interface InputSplit {
  own: number;
  /** `tokens` was expected; `excess` is claimed from the supplier. An empty `spanId` aggregates its remaining spans. */
  inherited: { supplier: string; spanId: string; tokens: number; excess: number }[];
  /** Excess that is the emitter's own, or untraceable. */
  excess: number;
  shared: number;
  unexplained: number;
}

/** Who pays for a priced call. Its charges and holds add up to the call's cost, gateway excess included. */
export interface Verdict {
  class: CallClass;
  expected: { tokens: number; from: 'manifest' | 'declared' | 'template' | 'baseline' | 'messages' } | undefined;
  ratio: number | undefined;
  /** For an excess over a baseline: the call in which it entered, which may be an earlier one. */
  originSpanId?: string | undefined;
  /** Undefined if own payload and inherited context cannot be distinguished. */
  split: InputSplit | undefined;
  charges: Charge[];
  /** At most one for each kind and respondent. */
  holds: Hold[];
  /** Keys of `VERDICT_NOTES`, such as `manifest-invalid`. */
  notes: string[] | undefined;
  /** Set on a verdict that was kept because these principals' late spans were not allowed to change it. */
  overruledSenders?: string[] | undefined;
}

/** What a call's recorded messages show about its input. Counts are scaled to the reported usage. */
export interface Provenance {
  /** Tokens in the recorded messages and tool definitions, capped at the observed input. */
  shown: number;
  /** The emitter's own text, excluding repeated copies. */
  own: number;
  /** Repeated copies that the emitter itself inserted. */
  ownRepeats: number;
  /**
   * The part of `ownRepeats` in text whose arrival at the emitter no span records. It may have arrived with the repeats.
   */
  unsourcedRepeats: number;
  /** By supplying span of another principal: `tokens` once, and `repeats` more in copies that the span inserted. */
  inherited: { spanIndex: number; tokens: number; repeats: number }[];
}
