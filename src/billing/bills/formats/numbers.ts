import type { BillOptions } from '../types.js';

export type DecimalMark = NonNullable<BillOptions['decimal']>;

/** The value `digits * 10 ** exponent`. */
export interface Decimal {
  digits: bigint;
  exponent: number;
}

const MAX_NUMBER_LENGTH = 120;
const MAX_INTEGER_DIGITS = 15;

const NUMBER_PATTERNS: Record<DecimalMark, RegExp> = {
  point: /^(\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i,
  comma: /^(\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d*))?(?:e([+-]?\d{1,4}))?$/i,
};

/** Parses a number in a program's or spreadsheet's format: `-1,234.5`, `($3.20)`, `1 234,5`, `0E-6176`. */
export function parseBillDecimal(text: string, mark: DecimalMark): Decimal | undefined {
  if (text.length > MAX_NUMBER_LENGTH) return undefined;
  const normalized = text
    .replace(/usd|(?:us)?\$|^'/gi, '')
    .replace(/(?<=\d)[\s'’](?=\d{3}(?!\d))/g, '')
    .replace(/[−–]/g, '-')
    .trim();
  const negative = /^-\s*(.*)$|^(.*)-$|^\((.*)\)$/.exec(normalized);
  const unsigned = negative ? negative.slice(1).join('') : normalized.replace(/^\+/, '');
  const [, integerPart = '', fraction = '', exponent = '0'] = NUMBER_PATTERNS[mark].exec(unsigned.trim()) ?? [];
  if (integerPart === '' && fraction === '') return undefined;
  const digits = BigInt(integerPart.replace(/\D/g, '') + fraction);
  if (digits === 0n) return { digits, exponent: 0 };
  const scale = Number(exponent) - fraction.length;
  if (digits.toString().length + scale > MAX_INTEGER_DIGITS) return undefined;
  return { digits: negative ? -digits : digits, exponent: scale };
}

/** Returns the only decimal mark with which `text` is valid, if there is one. */
export function detectDecimalMark(text: string): DecimalMark | undefined {
  const isValidWithPoint = parseBillDecimal(text, 'point') !== undefined;
  if (isValidWithPoint === (parseBillDecimal(text, 'comma') !== undefined)) return undefined;
  return isValidWithPoint ? 'point' : 'comma';
}

/** Multiplies by `10 ** power` and rounds to the nearest integer. */
export function scaleDecimal({ digits, exponent }: Decimal, power: number): bigint {
  const shift = exponent + power;
  if (shift >= 0) return digits * 10n ** BigInt(shift);
  const divisor = 10n ** BigInt(-shift);
  return (digits + (digits < 0n ? -divisor : divisor) / 2n) / divisor;
}

export const isIntegerDecimal = ({ digits, exponent }: Decimal): boolean =>
  exponent >= 0 || digits % 10n ** BigInt(-exponent) === 0n;
