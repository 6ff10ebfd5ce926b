// A reference model of cases and payers. It shares no code with the ledger that it checks.
import { applyLateSpans } from './late-spans.js';
import type { SimulatedSpan } from './traffic.js';
import { deduplicateSpans, evaluateTrace, type HoldReason, type ModelRules, type Verdict } from './verdicts.js';

const OPERATOR = '@operator';
/** The fixed-point denominator of proportions. */
const PROPORTION_SCALE = 10n ** 30n;

export const sumAmounts = (amounts: bigint[]): bigint => amounts.reduce((sum, amount) => sum + amount, 0n);

interface Call {
  trace: number;
  period: string;
  emitter: string;
  cost: bigint;
  present: boolean;
  /** The number of times that its trace has been posted. */
  postingCount: number;
  hold?: Hold | undefined;
  verdict?: Verdict | undefined;
}

interface Hold extends HoldReason {
  call: Call;
  modelCase: ModelCase;
  /** Set by a decision or a contest: the claim and the other payers' amounts, as proportions of the call's cost. */
  claimed?: bigint;
  payers?: [string, bigint][];
}

export interface ModelCase {
  /** The id of the corresponding ledger case, once matched. */
  id?: string;
  kind: HoldReason['kind'];
  period: string;
  emitter: string;
  respondent: string;
  holds: Set<Hold>;
  answered: boolean;
  escalated: boolean;
  /** A proportion of the claim. */
  offer?: bigint | undefined;
  outcome?: 'accepted' | 'withdrawn' | 'ruled' | 'released';
  /** Whether the settlement has been posted. */
  settled: boolean;
}

/** The holds of a case at one revision. */
export type CaseSnapshot = { hold: Hold; cost: bigint; claim: bigint; postingCount: number }[];

export interface ModelDecision {
  action: 'accept' | 'dispute' | 'withdraw' | 'rule';
  as: string;
  /** With `accept`, an offer. */
  amount?: bigint;
  payers?: { principal: string; amount: bigint }[];
}

export const getHeldAmount = ({ holds }: ModelCase): bigint => sumAmounts([...holds].map(({ call }) => call.cost));
export const getClaimAmount = ({ holds }: ModelCase): bigint => sumAmounts([...holds].map(({ claim }) => claim));
export const createSnapshot = ({ holds }: ModelCase): CaseSnapshot =>
  [...holds].map((hold) => ({ hold, cost: hold.call.cost, claim: hold.claim, postingCount: hold.call.postingCount }));

export class Model {
  readonly rules: ModelRules = { rates: new Map(), templates: new Map() };
  readonly cases: ModelCase[] = [];
  readonly calls = new Map<string, Call>();
  readonly spans = new Map<number, number>();
  readonly #postedCopies = new Map<number, SimulatedSpan[]>();

  /** Evaluates and posts `traces` as one window. */
  post(traces: Map<number, SimulatedSpan[]>): void {
    for (const [trace, spans] of traces) {
      this.spans.set(trace, deduplicateSpans(spans).size);
      const knownCopies = this.#postedCopies.get(trace) ?? [];
      this.#postedCopies.set(trace, spans);
      const verdicts = evaluateTrace(spans, this.rules);
      for (const [key, { period, emitter }] of verdicts) {
        if (!this.calls.has(key))
          this.calls.set(key, { trace, period, emitter, cost: 0n, present: true, postingCount: 0 });
      }
      for (const [key, call] of this.calls) {
        if (call.trace !== trace) continue;
        const evaluated = verdicts.get(key);
        const verdict = evaluated && applyLateSpans(call.verdict, evaluated, knownCopies, spans);
        Object.assign(call, {
          verdict,
          cost: verdict?.cost ?? 0n,
          present: verdict !== undefined,
          postingCount: call.postingCount + 1,
        });
        this.#updateHold(call, verdict?.held);
      }
    }
    for (const candidate of this.cases.filter(({ holds }) => holds.size === 0)) {
      Object.assign(candidate, { outcome: 'released', answered: true, settled: true, offer: undefined });
    }
  }

  /** Returns false if the principal is billed nothing for that trace in that period. */
  contest(emitter: string, respondent: string, trace: number, period: string): boolean {
    const isContestable = ({ hold }: Call) =>
      !hold || (hold.kind === 'contest' && hold.modelCase.outcome === 'withdrawn' && hold.modelCase.settled);
    const calls = [...this.calls.values()]
      .filter((call) => call.trace === trace && call.period === period && call.emitter === emitter && call.cost)
      .filter(isContestable);
    for (const call of calls) {
      // A withdrawn contest keeps the amounts that it had when a new one superseded it.
      if (call.hold) call.hold.call = { ...call };
      this.#addHold(call, { kind: 'contest', respondent, claim: call.cost, witnessed: false }).claimed =
        PROPORTION_SCALE;
    }
    return calls.length > 0;
  }

  /**
   * Predicts whether the ledger accepts a decision. Returns `either` if a call was reposted with the same amounts,
   * because it may have changed in ways that the model does not track.
   */
  predict(
    modelCase: ModelCase,
    snapshot: CaseSnapshot,
    { action, as }: ModelDecision,
  ): 'accepted' | 'rejected' | 'either' {
    const nextResponder =
      modelCase.offer === undefined ? !modelCase.answered && modelCase.respondent : modelCase.emitter;
    const mayWithdraw = as === modelCase.emitter && nextResponder !== false && modelCase.kind !== 'quarantine';
    const allowed = { accept: as === nextResponder, dispute: as === nextResponder, withdraw: mayWithdraw };
    if (modelCase.outcome || !{ ...allowed, rule: as === OPERATOR && modelCase.escalated }[action]) return 'rejected';
    if (
      snapshot.some(
        ({ hold, cost, claim }) => !modelCase.holds.has(hold) || hold.call.cost !== cost || hold.claim !== claim,
      )
    )
      return 'rejected';
    return snapshot.some(({ hold, postingCount }) => hold.call.postingCount !== postingCount) ? 'either' : 'accepted';
  }

  decide(modelCase: ModelCase, snapshot: CaseSnapshot, { action, amount, payers = [] }: ModelDecision): void {
    const { offer, respondent } = modelCase;
    Object.assign(modelCase, { answered: true, offer: undefined });
    for (const hold of [...modelCase.holds].filter(
      (candidate) => !snapshot.some((snapshotEntry) => snapshotEntry.hold === candidate),
    )) {
      modelCase.holds.delete(hold);
      this.#addHold(hold.call, hold);
    }
    const claim = getClaimAmount(modelCase);
    if (action === 'dispute') modelCase.escalated = true;
    else if (action === 'withdraw') this.#assignPayers(modelCase, 'withdrawn', []);
    else if (action === 'rule') this.#assignPayers(modelCase, 'ruled', payers);
    else if (amount !== undefined) modelCase.offer = (amount * PROPORTION_SCALE) / claim;
    else
      this.#assignPayers(modelCase, 'accepted', [
        { principal: respondent, amount: (claim * (offer ?? PROPORTION_SCALE)) / PROPORTION_SCALE },
      ]);
  }

  expire(modelCase: ModelCase): void {
    if (modelCase.outcome || (modelCase.answered && modelCase.offer === undefined)) return;
    Object.assign(modelCase, { answered: true, escalated: true, offer: undefined });
  }

  /**
   * Applies the standing answers of `standingPrincipal`: accepts its quarantines, and witnessed claims up to `limit`,
   * oldest first.
   */
  close(period: string, standingPrincipal: string, limit: bigint): void {
    const unansweredCases = this.cases.filter(
      (candidate) => candidate.period === period && candidate.respondent === standingPrincipal && !candidate.answered,
    );
    let remainingLimit = limit;
    for (const modelCase of unansweredCases.sort((a, b) => Number(a.id?.slice(1)) - Number(b.id?.slice(1)))) {
      const witnessed = [...modelCase.holds].every((hold) => hold.witnessed);
      if (witnessed && getClaimAmount(modelCase) <= remainingLimit) remainingLimit -= getClaimAmount(modelCase);
      else if (modelCase.kind !== 'quarantine') continue;
      this.decide(modelCase, createSnapshot(modelCase), { action: 'accept', as: standingPrincipal });
    }
    for (const modelCase of this.cases) if (modelCase.period === period && modelCase.outcome) modelCase.settled = true;
  }

  /** The billed, held and quarantined amounts of all calls, or of the calls in `period`. */
  calculateBalances(period?: string) {
    const balances = { billed: new Map<string, bigint>(), held: 0n, quarantined: 0n };
    const addBilled = (payer: string, amount: bigint) =>
      balances.billed.set(payer, (balances.billed.get(payer) ?? 0n) + amount);
    for (const call of this.calls.values()) {
      const { hold, cost, emitter } = call;
      if (period !== undefined && call.period !== period) continue;
      if (hold && !hold.modelCase.settled) {
        balances[hold.kind === 'quarantine' ? 'quarantined' : 'held'] += cost;
        continue;
      }
      addBilled(emitter, cost);
      for (const [payer, proportion] of hold?.payers ?? []) {
        addBilled(payer, (cost * proportion) / PROPORTION_SCALE);
        addBilled(emitter, -((cost * proportion) / PROPORTION_SCALE));
      }
    }
    return balances;
  }

  #updateHold(call: Call, reason: HoldReason | undefined): void {
    const { hold } = call;
    if (hold?.claimed !== undefined && (hold.modelCase.outcome || call.cost > 0n)) {
      hold.claim = (call.cost * hold.claimed) / PROPORTION_SCALE;
    } else if (hold && hold.kind === reason?.kind && hold.respondent === reason.respondent) {
      Object.assign(hold, reason);
    } else {
      hold?.modelCase.holds.delete(hold);
      call.hold = reason && this.#addHold(call, reason);
    }
  }

  #addHold(call: Call, reason: HoldReason): Hold {
    const parties = { kind: reason.kind, period: call.period, emitter: call.emitter, respondent: reason.respondent };
    let modelCase = this.cases.find(
      (candidate) => !candidate.answered && getCaseKey(candidate) === getCaseKey(parties),
    );
    if (!modelCase) {
      modelCase = { ...parties, holds: new Set(), answered: false, escalated: false, settled: false };
      this.cases.push(modelCase);
    }
    call.hold = { ...reason, call, modelCase };
    modelCase.holds.add(call.hold);
    return call.hold;
  }

  /**
   * A single payer of at most the claim pays in proportion to each call's claim. Any other division is in proportion to
   * call cost.
   */
  #assignPayers(
    modelCase: ModelCase,
    outcome: ModelCase['outcome'],
    payers: NonNullable<ModelDecision['payers']>,
  ): void {
    const [held, claim] = [getHeldAmount(modelCase), getClaimAmount(modelCase)];
    const otherPayers = payers.filter(({ principal, amount }) => principal !== modelCase.emitter && amount > 0n);
    const isDividedByClaim = otherPayers.length === 1 && otherPayers.every(({ amount }) => amount <= claim);
    for (const hold of modelCase.holds) {
      const claimed = (hold.claim * PROPORTION_SCALE) / hold.call.cost;
      hold.claimed = claimed;
      hold.payers = otherPayers.map(({ principal, amount }) => [
        principal,
        isDividedByClaim ? (amount * claimed) / claim : (amount * PROPORTION_SCALE) / held,
      ]);
    }
    modelCase.outcome = outcome;
  }
}

export const getCaseKey = (candidate: { kind: string; period: string; emitter: string; respondent: string }): string =>
  [candidate.kind, candidate.period, candidate.emitter, candidate.respondent].join(' ');
