import { compareText } from '../../common/compare.js';

/** One trace's part of a conversation at one call site. */
export interface Turn {
  /** Identifies the call site and the conversation. */
  key: string;
  traceId: string;
  startUs: number;
  /** The input and output tokens of its last call, which the next turn is expected to send again. */
  contextTokens: number;
  /** The `contextTokens` of the turn before it, as known when its trace was evaluated. */
  previousTokens: number | null;
}

export const compareTurns = (a: Turn, b: Turn): number => a.startUs - b.startUs || compareText(a.traceId, b.traceId);

/** Sets `previousTokens` on each of `turns`, from the others and from the `stored` turns of other traces. */
export function linkTurns(turns: readonly Turn[], stored: readonly Turn[]): void {
  const storedByKey = Map.groupBy(stored, (turn) => turn.key);
  for (const [key, own] of Map.groupBy(turns, (turn) => turn.key)) {
    const traceIds = new Set(own.map((turn) => turn.traceId));
    const others = storedByKey.get(key)?.filter((turn) => !traceIds.has(turn.traceId)) ?? [];
    const ordered = own.concat(others).sort(compareTurns);
    for (const [index, turn] of ordered.entries()) {
      if (traceIds.has(turn.traceId)) turn.previousTokens = ordered[index - 1]?.contextTokens ?? null;
    }
  }
}
