import type { CSSProperties } from 'react';
import { OPERATOR } from '../../common/operator.js';

const COLOUR_COUNT = 10;

/** The colour indexes assigned in this browser, keyed by a hash of the principal's name. */
const colourIndexByHash = new Map<number, number>(JSON.parse(localStorage.getItem('colours') ?? '[]'));

const hashName = (name: string) =>
  [...name].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) >>> 0, 7);

/** Assigns the least used colour, starting the search at the name's hash. The assignment persists in localStorage. */
function assignColourIndex(name: string): number {
  const hash = hashName(name);
  const cachedIndex = colourIndexByHash.get(hash);
  if (cachedIndex !== undefined) return cachedIndex;
  const assignedIndexes = [...colourIndexByHash.values()];
  const useCounts = Array.from(
    { length: COLOUR_COUNT },
    (_, colourIndex) => assignedIndexes.filter((assignedIndex) => assignedIndex === colourIndex).length,
  );
  const minUseCount = Math.min(...useCounts);
  const nextIndex = useCounts.indexOf(minUseCount, hash % COLOUR_COUNT);
  const colourIndex = nextIndex < 0 ? useCounts.indexOf(minUseCount) : nextIndex;
  localStorage.setItem('colours', JSON.stringify([...colourIndexByHash.set(hash, colourIndex)]));
  return colourIndex;
}

export const getPrincipalColour = (name: string): string =>
  name === OPERATOR ? 'var(--muted)' : `var(--principal-${assignColourIndex(name)})`;

/** Sets `--colour`, which the style sheets use wherever something belongs to a principal. */
export const getPrincipalStyle = (name: string) => ({ '--colour': getPrincipalColour(name) }) as CSSProperties;

export function Principal({ name }: { name: string }) {
  const displayName = name === OPERATOR ? 'Operator' : name;
  return (
    <bdi className="principal" style={getPrincipalStyle(name)} data-initial={[...displayName][0]?.toUpperCase()}>
      {displayName}
    </bdi>
  );
}
