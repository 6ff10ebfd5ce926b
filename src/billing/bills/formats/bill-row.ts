import { UserError } from '../../../common/errors.js';
import type { Money } from '../../../common/money.js';
import { type DateOrder, detectDateOrder, parseTimestamp } from './dates.js';
import { normalizeColumnName, quoteBillText } from './labels.js';
import {
  type Decimal,
  type DecimalMark,
  detectDecimalMark,
  isIntegerDecimal,
  parseBillDecimal,
  scaleDecimal,
} from './numbers.js';

/** Resolves ambiguous numbers and dates. Each returns undefined if neither an option nor the file determines it. */
export interface LocaleConventions {
  getDecimalMark(): DecimalMark | undefined;
  getDateOrder(): DateOrder | undefined;
}

const BLANK_PATTERN = /^(?:|-{1,2}|null|none|n\/a|nan)$/i;
const OTHER_CURRENCY_PATTERN = /[€£¥₹₩]|\b(?!usd)[a-z]{3}\b|\b(?!us)[a-z]{1,2}\$/i;

const normalizedNames = new Map<string, string>();

/** A CSV row or an API result. Each getter takes a column's alternative names, in order of preference. */
export class BillRow {
  constructor(
    private readonly location: string,
    private readonly columns: ReadonlyMap<string, number[]>,
    readonly cells: readonly string[],
    private readonly conventions: LocaleConventions,
  ) {}

  fail(problem: string): never {
    throw new UserError('invalid', `${this.location}: ${problem}`);
  }

  hasColumn(name: string): boolean {
    return this.getColumnIndexes(name).length > 0;
  }

  getText(...names: string[]): string | undefined {
    return this.findCell(names)?.text;
  }

  getDecimal(...names: string[]): Decimal | undefined {
    const cell = this.findCell(names);
    if (!cell) return undefined;
    const { name, text } = cell;
    const detectedMark = detectDecimalMark(text);
    const mark =
      detectedMark ??
      (/[.,]/.test(text) && parseBillDecimal(text, 'point') ? this.conventions.getDecimalMark() : 'point');
    if (!mark) {
      this.fail(
        `${name} ${quoteBillText(text)} is ambiguous. Pass --decimal point or --decimal comma to set the decimal mark.`,
      );
    }
    const problem =
      /^[^#].*\d|^\d/.test(text) && OTHER_CURRENCY_PATTERN.test(text)
        ? 'is not in US dollars. Give the number alone, and its currency code in a currency column'
        : 'is not a number in a supported format';
    return parseBillDecimal(text, mark) ?? this.fail(`${name} ${quoteBillText(text)} ${problem}.`);
  }

  getDollars(...names: string[]): Money | undefined {
    const value = this.getDecimal(...names);
    return value && scaleDecimal(value, 12);
  }

  getCents(...names: string[]): Money | undefined {
    const value = this.getDecimal(...names);
    return value && scaleDecimal(value, 10);
  }

  /** Returns 0 for a blank cell. */
  getCount(...names: string[]): bigint {
    const text = this.getText(...names) ?? '';
    // A count is an integer, so the separator in `1,234` or `1.234` groups thousands.
    const hasThousandsSeparator = /^[1-9]\d{0,2}[.,](?!000)\d{3}$/.test(text);
    const value = hasThousandsSeparator ? parseBillDecimal(text.replace(/\D/, ''), 'point') : this.getDecimal(...names);
    if (value && (value.digits < 0n || !isIntegerDecimal(value)))
      this.fail(`${names[0]} must be an integer >= 0, got ${quoteBillText(text)}.`);
    return value ? scaleDecimal(value, 0) : 0n;
  }

  getTimeMs(...names: string[]): number {
    const { name, text } = this.findCell(names) ?? this.fail(`${names[0]} is empty.`);
    const [dayFirst, monthFirst] = [parseTimestamp(text, 'dmy'), parseTimestamp(text, 'mdy')];
    if (dayFirst === undefined || monthFirst === undefined || dayFirst === monthFirst) {
      return dayFirst ?? monthFirst ?? this.fail(`${name} ${quoteBillText(text)} is not a date such as 2026-11-03.`);
    }
    const order = this.conventions.getDateOrder() ?? detectDateOrder(text);
    if (!order)
      this.fail(
        `${name} ${quoteBillText(text)} may be day first or month first. Pass --date-order dmy or --date-order mdy.`,
      );
    return order === 'dmy' ? dayFirst : monthFirst;
  }

  /** Returns an ISO 4217 code, or undefined for US dollars. */
  getCurrency(...names: string[]): string | undefined {
    const currency = this.getText(...names);
    if (!currency || /^(?:usd|us\$|\$)$/i.test(currency)) return undefined;
    if (!/^[a-z]{3}$/i.test(currency)) this.fail(`the currency ${quoteBillText(currency)} is not a code such as EUR.`);
    return currency.toUpperCase();
  }

  /** Returns a quantity of tokens or calls, whose unit may include a multiplier: `1K Tokens`, `1000_tokens`. */
  getScaledQuantity(quantityColumn: string, unitText: string): bigint | undefined {
    const unit = /^(?:1(0*) ?([km])?)?[ _]?(?:token|call)s?$|^1(0*) ?([km])$/i.exec(unitText.replaceAll(',', ''));
    const quantity = unit && unit[0].length < 20 ? this.getDecimal(quantityColumn) : undefined;
    if (!unit || !quantity) return undefined;
    const suffixPower = { k: 3, m: 6 }[(unit[2] ?? unit[4] ?? '').toLowerCase()] ?? 0;
    return scaleDecimal(quantity, (unit[1] ?? unit[3] ?? '').length + suffixPower);
  }

  private getColumnIndexes(name: string): number[] {
    return this.columns.get(normalizedNames.getOrInsertComputed(name, normalizeColumnName)) ?? [];
  }

  private findCell(names: string[]): { name: string; text: string } | undefined {
    for (const name of names) {
      const [text, ...others] = this.getColumnIndexes(name).map((index) => this.cells[index] ?? '');
      if (others.some((other) => other !== text)) this.fail(`two columns are named ${name}, and their values differ.`);
      if (text !== undefined && !BLANK_PATTERN.test(text)) return { name, text };
    }
    return undefined;
  }
}

export function indexColumns(names: readonly string[]): Map<string, number[]> {
  return Map.groupBy(names.keys(), (index) => normalizeColumnName(names[index] as string));
}
