import { z } from 'zod';
import { type Money, parseUsd, roundToCents, toCentsUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import type { Statement } from '../statements/statement-schema.js';

export const currencySchema = z
  .string()
  .regex(/^[A-Za-z]{3}$/, 'expected an ISO 4217 code, such as EUR')
  .toUpperCase();

export interface ExchangeRate {
  currency: string;
  /** The dollars that one unit of `currency` buys, as an exact decimal. */
  usdPerUnit: string;
  /** The month for which the rate was stored. */
  ratePeriod: Period;
}

const ONE_UNIT = parseUsd('1');

/** Converts dollars to hundredths of the currency. Running totals are rounded, so the results sum to the converted total. */
export function convertAmounts(amounts: readonly Money[], { usdPerUnit }: ExchangeRate): Money[] {
  const rate = parseUsd(usdPerUnit);
  let [runningTotal, convertedTotal] = [0n, 0n];
  return amounts.map((amount) => {
    runningTotal += amount;
    const converted = roundToCents((runningTotal * ONE_UNIT) / rate) - convertedTotal;
    convertedTotal += converted;
    return converted;
  });
}

export const convertUsd = (usd: string, rate: ExchangeRate): string =>
  toCentsUsd(convertAmounts([parseUsd(usd)], rate)[0] as Money);

export function convertStatement({ lines, totalUsd, dueUsd }: Statement, rate: ExchangeRate): Statement['converted'] {
  const amounts = convertAmounts(
    lines.map((line) => parseUsd(line.usd)),
    rate,
  );
  const [total, due] = [convertUsd(totalUsd, rate), dueUsd && convertUsd(dueUsd, rate)];
  return {
    ...rate,
    total,
    rounding: due && toCentsUsd(parseUsd(due) - parseUsd(total)),
    due,
    lines: Object.fromEntries(lines.map(({ id }, index) => [id, toCentsUsd(amounts[index] as Money)])),
  };
}
