export const BASE62 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';

/** A seeded pseudorandom generator (splitmix32), so that generated traffic is reproducible. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x2c9277b5);
  }

  /** Returns a number in [0, 1). */
  next(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** Returns an integer in [min, max]. */
  integer(min: number, max: number): number {
    return min + Math.floor(this.next() * (max - min + 1));
  }

  pick<T>(items: ArrayLike<T>): T {
    return items[this.integer(0, items.length - 1)] as T;
  }

  characters(length: number, alphabet: string): string {
    let text = '';
    while (text.length < length) text += this.pick(alphabet);
    return text;
  }

  hex(length: number): string {
    return this.characters(length, '0123456789abcdef');
  }

  normal(): number {
    return Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next());
  }

  /** Returns up to `count` of the items, in their original order. */
  sample<T>(items: readonly T[], count: number): T[] {
    let remainingCount = count;
    return items.filter((_, index) => this.chance(remainingCount / (items.length - index)) && remainingCount-- > 0);
  }
}
