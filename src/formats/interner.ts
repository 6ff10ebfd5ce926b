const SLOT_COUNT = 4096;
const WORDS_PER_SLOT = 16;
const MAX_BYTES = WORDS_PER_SLOT * 4;

/**
 * Decodes bytes to strings, and returns the same string instance when a short byte sequence repeats. That saves
 * decoding, allocation, and hashing in every later Map lookup. The cache is direct-mapped, so its size is fixed.
 */
export class Interner {
  private readonly words = new Int32Array(SLOT_COUNT * WORDS_PER_SLOT);
  private readonly lengths = new Uint8Array(SLOT_COUNT);
  private readonly strings = new Array<string>(SLOT_COUNT).fill('');

  constructor(private readonly decode: (bytes: Buffer, start: number, end: number) => string) {}

  read(bytes: Buffer, view: DataView, start: number, end: number): string {
    const length = end - start;
    if (length < 4 || length > MAX_BYTES) return this.decode(bytes, start, end);

    // Four bytes at a time. The last word overlaps the one before when the length is no multiple of four.
    const lastWordOffset = end - 4;
    const lastWord = view.getInt32(lastWordOffset, true);
    let hash = Math.imul(lastWord ^ length, 0x9e3779b1);
    for (let offset = start; offset < lastWordOffset; offset += 4) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ view.getInt32(offset, true), 0x9e3779b1);
    }
    const slot = (hash >>> 20) & (SLOT_COUNT - 1);

    const { words } = this;
    let wordIndex = slot * WORDS_PER_SLOT;
    let offset = start;
    while (offset < lastWordOffset && words[wordIndex] === view.getInt32(offset, true)) {
      offset += 4;
      wordIndex++;
    }
    if (offset >= lastWordOffset && words[wordIndex] === lastWord && this.lengths[slot] === length)
      return this.strings[slot] as string;

    for (; offset < lastWordOffset; offset += 4) words[wordIndex++] = view.getInt32(offset, true);
    words[wordIndex] = lastWord;
    this.lengths[slot] = length;
    const text = this.decode(bytes, start, end);
    this.strings[slot] = text;
    return text;
  }
}
