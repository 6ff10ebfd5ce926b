/** Compares by UTF-16 code unit, so that the order is independent of the locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
