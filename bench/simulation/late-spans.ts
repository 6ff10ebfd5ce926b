// A reference model of what a late span may change. It shares no code with the rules that it checks.
import type { SimulatedSpan } from './traffic.js';
import { deduplicateSpans, type Verdict } from './verdicts.js';

function listAncestors(span: SimulatedSpan, spans: Map<number, SimulatedSpan>): SimulatedSpan[] {
  const parent = spans.get(span.parent ?? 0);
  return parent ? [parent, ...listAncestors(parent, spans)] : [];
}

/** The input tokens that `principal` pays for or must answer for, less a constant. */
function getLiability({ held, emitter, excess }: Verdict, principal: string): number {
  if (held?.kind !== 'claim') return 0;
  return principal === held.respondent ? excess : principal === emitter ? -excess : 0;
}

/** Returns the verdict that stands when a trace that was posted with `knownCopies` now has `copies`. */
export function applyLateSpans(
  before: Verdict | undefined,
  after: Verdict,
  knownCopies: readonly SimulatedSpan[],
  copies: readonly SimulatedSpan[],
): Verdict {
  if (!before?.cost || !after.cost) return after;
  const isNormal = !after.held && after.excess === 0;
  if (before.held && after.hasExpectedInput && (isNormal || !before.hasExpectedInput)) return after;

  const { emitter, span } = after;
  const spans = deduplicateSpans(copies);
  const lateCopies = copies.filter((copy) => !knownCopies.includes(copy));
  const newSpans = lateCopies.filter(({ id }) => !knownCopies.some((known) => known.id === id));
  const senders = [...new Set([...before.overruled, ...lateCopies.map(({ principal }) => principal)])];
  const ancestors = listAncestors(span, spans);
  const tiedSenders = newSpans
    .filter(({ id, principal, call }) => {
      if (ancestors.some((ancestor) => ancestor.id === id)) return true;
      if (principal !== emitter) return false;
      return call?.response === span.call?.response || before.overruled.length === 0 || !after.held;
    })
    .map(({ principal }) => principal);
  const keepVerdict = (overruled: string[]): Verdict => {
    const { held, excess } = before;
    const claim = held?.kind === 'claim' ? BigInt(excess) * after.inputRate : after.cost;
    return { ...before, cost: after.cost, held: held && { ...held, claim }, overruled };
  };

  const getIncrease = (principal: string) => getLiability(after, principal) - getLiability(before, principal);
  const gainingSenders = senders.filter(
    (sender) => getIncrease(sender) < 0 && !tiedSenders.some((tied) => tied !== sender || tied === emitter),
  );
  if (gainingSenders.length > 0) return keepVerdict([...before.overruled, ...gainingSenders]);
  if (tiedSenders.length > 0) return after;

  const getRoot = (member: SimulatedSpan) => listAncestors(member, spans).at(-1) ?? member;
  const sharesRoot = (principal: string) =>
    spans.values().some((other) => other.principal === principal && getRoot(other) === getRoot(span));
  const isAdmission = after.held?.kind === 'claim' && senders.includes(after.held.respondent);
  const isUnbilled = !before.held && after.held && !isAdmission;
  const volunteers = senders.filter((sender) => sender !== emitter || before.overruled.length === 0);
  const harmsOthers = [emitter, after.held?.respondent ?? emitter].some(
    (principal) => !volunteers.includes(principal) && getIncrease(principal) > 0,
  );
  const addsSuspect = before.overruled.length === 0 && after.held?.kind === 'quarantine' && senders.every(sharesRoot);
  return senders.length > 0 && (isUnbilled || (harmsOthers && !addsSuspect)) ? keepVerdict(senders) : after;
}
