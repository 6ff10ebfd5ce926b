import {
  createUsdFormatter,
  formatExactUsd,
  formatUsd,
  type Money,
  parseUsd,
  sumMoney,
  toUsd,
  USD_PATTERN,
  type Usd,
} from '../common/money.js';

export const sumUsd = (amounts: Usd[]): Money => sumMoney(amounts.map(parseUsd));

export const isZero = (usd: Usd): boolean => parseUsd(usd) === 0n;

/** The only conversion of money to a float. Use it only for lengths and positions in charts. */
export const toChartValue = (amount: Money | Usd): number =>
  Number(typeof amount === 'string' ? amount : toUsd(amount));

/** Parses user input such as `12.5`, `$1,200` or `.50`. A comma is accepted only as a thousands separator. */
export function parseAmountInput(text: string): Money | undefined {
  const normalizedText = text
    .trim()
    .replace(/^\$\s*/, '')
    .replace(/^\./, '0.');
  const decimalText = /^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(normalizedText)
    ? normalizedText.replaceAll(',', '')
    : normalizedText;
  return USD_PATTERN.test(decimalText) && !decimalText.startsWith('-') ? parseUsd(decimalText) : undefined;
}

export function requireAmount(text: string): Usd {
  const amount = parseAmountInput(text);
  if (amount === undefined) throw new Error(`"${text}" is not an amount. Write dollars with a point, as in 12.50.`);
  return toUsd(amount);
}

/**
 * Returns a formatter with the fewest decimals at which the printed `minuend - subtrahend` is correct, and none of the
 * three is printed as zero. Any other amount that would round to zero keeps its significant digits.
 */
export function createSubtractionFormatter(minuend: Money, subtrahend: Money): (amount: Money | Usd) => string {
  const amounts = [minuend, subtrahend, minuend - subtrahend] as const;
  for (let decimals = 2; ; decimals++) {
    const step = 10n ** BigInt(12 - decimals);
    const round = (amount: Money) => ((amount + step / 2n) / step) * step;
    const hasEnoughDigits = (amount: Money) =>
      round(amount) === amount || amount >= (decimals === 2 ? 10n : 100n) * step;
    if (round(minuend) - round(subtrahend) === round(minuend - subtrahend) && amounts.every(hasEnoughDigits)) {
      return (usd) => {
        const amount = typeof usd === 'string' ? parseUsd(usd) : usd;
        return amount !== 0n && round(amount) <= 0n
          ? formatUsd(amount)
          : padDecimals(formatExactUsd(round(amount)), decimals);
      };
    }
  }
}

/** One rounding for every amount on a case's page. */
export const createCaseFormatter = ({ heldUsd, restUsd }: { heldUsd: Usd; restUsd: Usd }) =>
  createSubtractionFormatter(parseUsd(heldUsd), parseUsd(restUsd));

const padDecimals = (text: string, decimals: number): string => text.padEnd(text.indexOf('.') + 1 + decimals, '0');

/** Returns a formatter that gives all `amounts` the same number of decimals, so that their decimal points align. */
export function createColumnFormatter(amounts: (Usd | null | undefined)[]): (amount: Money) => string {
  const maxAmount = amounts.reduce((max, usd) => (usd && parseUsd(usd) > max ? parseUsd(usd) : max), 0n);
  return createUsdFormatter(toUsd(maxAmount));
}
