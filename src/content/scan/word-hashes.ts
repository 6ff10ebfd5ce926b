import { getCharacterClass, JOINER, OTHER, UPPER } from '../../common/character-classes.js';

/** Words as 32-bit hashes that ignore letter case, spacing and punctuation. They are compared, and never stored. */
export interface WordHashes {
  hashes: number[];
  /** For each sentence, the index after its last word. */
  sentenceEnds: number[];
  /** How many of the words are single characters of a script that is written without spaces. */
  unspaced: number;
}

const SENTENCE_END = new Set([...'.!?:"\n。！？'].map((character) => character.charCodeAt(0)));
const FNV_OFFSET_BASIS = 0x811c9dc5 | 0;

export const mixFnv = (hash: number, value: number): number => Math.imul(hash ^ value, 0x01000193);

const isUnspaced = (code: number) => (code >= 0x3040 && code < 0xa000) || (code >= 0x0e00 && code < 0x0f00);
const isLetter = (code: number) => (code >= 0xc0 && code < 0x2000) || (code >= 0xac00 && code < 0xd7a4);

export function readWordHashes(text: string): WordHashes {
  const words: WordHashes = { hashes: [], sentenceEnds: [], unspaced: 0 };
  let hash = FNV_OFFSET_BASIS;
  for (let index = 0; index <= text.length; index++) {
    const code = index < text.length ? text.charCodeAt(index) : 10;
    const characterClass = getCharacterClass(code);
    if (characterClass !== OTHER ? characterClass !== JOINER : isLetter(code) && !isUnspaced(code)) {
      hash = mixFnv(hash, characterClass === UPPER ? code | 32 : code);
      continue;
    }
    if (hash !== FNV_OFFSET_BASIS) words.hashes.push(hash);
    hash = FNV_OFFSET_BASIS;
    if (code === 32) continue;
    if (isUnspaced(code)) {
      words.hashes.push(mixFnv(FNV_OFFSET_BASIS, code));
      words.unspaced++;
    } else if (SENTENCE_END.has(code)) words.sentenceEnds.push(words.hashes.length);
  }
  return words;
}

/** One hash for the words from `start` up to `end`. It is a small integer, which V8 keeps unboxed. */
export function hashWordRange(hashes: number[], start: number, end: number): number {
  let hash = FNV_OFFSET_BASIS;
  for (let index = start; index < end; index++) hash = mixFnv(hash ^ (hash >>> 15), hashes[index] as number);
  return hash >> 1;
}
