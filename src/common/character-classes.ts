export const OTHER = 0;
const LOWER = 1;
export const UPPER = 2;
/** `_` and `-`, which join the words of an identifier. */
export const JOINER = 4;

/** A character's class is the 1-based index of the first pattern that it matches, or 0. */
const CLASSES = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  return [/[a-z]/, /[A-Z]/, /\d/, /[_-]/].findIndex((pattern) => pattern.test(character)) + 1;
});

export const getCharacterClass = (code: number): number => (code < 128 ? (CLASSES[code] as number) : OTHER);

/**
 * Counts transitions between adjacent lower-case letters, upper-case letters and digits. A capital that starts a word
 * is not counted.
 */
export function countClassChanges(text: string): number {
  let changes = 0;
  let previous = OTHER;
  for (let index = 0; index < text.length; index++) {
    const characterClass = getCharacterClass(text.charCodeAt(index));
    const current = characterClass === JOINER ? OTHER : characterClass;
    if (previous && current && current !== previous && !(previous === UPPER && current === LOWER)) changes++;
    previous = current;
  }
  return changes;
}

/** Random hex and base 62 change class at about 45% of their characters, and camel-case words at about 15%. */
export function isRandomLooking(text: string): boolean {
  const changeRate = countClassChanges(text) / text.length;
  if (changeRate >= 0.22 || changeRate < 0.09) return changeRate >= 0.22;
  // By chance some random values change less often, but they still have far more capitals than words do.
  return text.replace(/[^A-Z]+/g, '').length >= 0.25 * text.length && /[a-z]/.test(text);
}
