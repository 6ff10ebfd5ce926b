import { UserError } from './errors.js';

/** Picodollars. */
export type Money = bigint;
/** Dollars as an exact decimal string with no exponent: the representation in JSON, SQL and Temporal payloads. */
export type Usd = string;

const USD_DECIMALS = 12;
export const CENT: Money = 10n ** 10n;

export function toUsd(amount: Money): Usd {
  const digits = (amount < 0n ? -amount : amount).toString().padStart(USD_DECIMALS + 1, '0');
  const fraction = digits.slice(-USD_DECIMALS).replace(/0+$/, '');
  return `${amount < 0n ? '-' : ''}${digits.slice(0, -USD_DECIMALS)}${fraction && '.'}${fraction}`;
}

export const USD_PATTERN = /^(-?\d{1,18})(?:\.(\d{1,12})0*)?$/;

export function parseUsd(usd: Usd): Money {
  const match = USD_PATTERN.exec(usd);
  if (!match) {
    throw new UserError(
      'invalid',
      `"${usd.slice(0, 40)}" is not an amount in dollars, such as 12.50 (12 decimals at most)`,
    );
  }
  return BigInt(match[1] + (match[2] ?? '').padEnd(USD_DECIMALS, '0'));
}

export function sumMoney(amounts: Iterable<Money>): Money {
  let total = 0n;
  for (const amount of amounts) total += amount;
  return total;
}

export const minMoney = (a: Money, b: Money): Money => (a < b ? a : b);

/**
 * Divides `amount` in proportion to `weights`, whose sum must not be zero. The parts add up to it exactly, and each
 * is within a picodollar of its true share.
 */
export function apportionMoney(amount: Money, weights: readonly bigint[]): Money[] {
  const totalWeight = sumMoney(weights);
  let cumulativeWeight = 0n;
  let allocated = 0n;
  return weights.map((weight) => {
    cumulativeWeight += weight;
    const part = (amount * cumulativeWeight) / totalWeight - allocated;
    allocated += part;
    return part;
  });
}

const absMoney = (amount: Money): Money => (amount < 0n ? -amount : amount);

/** Rounds to the nearest multiple of `step`, half away from zero, so that a credit equals the negated charge. */
function roundTo(amount: Money, step: Money): Money {
  const rounded = ((absMoney(amount) + step / 2n) / step) * step;
  return amount < 0n ? -rounded : rounded;
}

export const roundToCents = (amount: Money): Money => roundTo(amount, CENT);

/** Rounds to cents and always writes both decimals, `-1234.50`: for invoices and journals. */
export function toCentsUsd(amount: Money): Usd {
  const [whole, fraction = ''] = toUsd(roundToCents(amount)).split('.');
  return `${whole}.${fraction.padEnd(2, '0')}`;
}

/** Formats with every significant digit: `$1,234.50`, `-$0.0000012`. */
export function formatExactUsd(amount: Money | Usd): string {
  const exact = typeof amount === 'string' ? parseUsd(amount) : amount;
  const [whole = '', fraction = ''] = toUsd(absMoney(exact)).split('.');
  return `${exact < 0n ? '-' : ''}$${whole.replace(/\B(?=(\d{3})+$)/g, ',')}.${fraction.padEnd(2, '0')}`;
}

/** Formats to cents from $1 up and to three significant digits below, so that only zero is shown as `$0.00`. */
export function formatUsd(amount: Money | Usd): string {
  const exact = typeof amount === 'string' ? parseUsd(amount) : amount;
  const step = 10n ** BigInt(Math.max(absMoney(exact).toString().length - 3, 0));
  return formatExactUsd(roundTo(exact, minMoney(step, CENT)));
}

/**
 * Creates a formatter that aligns the decimal points of related amounts: cents if `total` is at least $1, and two more
 * decimals for each factor of 100 below that. An amount that would round to zero keeps its significant digits.
 */
export function createUsdFormatter(total: Usd): (amount: Money | Usd) => string {
  const size = absMoney(parseUsd(total));
  let decimals = 2;
  while (size > 0n && decimals < USD_DECIMALS && size < 10n ** BigInt(USD_DECIMALS + 2 - decimals)) decimals += 2;
  return (amount) => {
    const exact = typeof amount === 'string' ? parseUsd(amount) : amount;
    const rounded = roundTo(exact, 10n ** BigInt(USD_DECIMALS - decimals));
    if (rounded === 0n) return formatUsd(exact);
    const [whole, fraction = ''] = formatExactUsd(rounded).split('.');
    return `${whole}.${fraction.padEnd(decimals, '0')}`;
  };
}
