import type { Money } from '../../common/money.js';
import type { Day } from '../../common/time.js';
import type { Unit } from '../../pricing/types.js';

/** An uploaded file, before validation. */
export interface BillFile {
  name: string;
  text: string;
}

/** Options for what a file may leave ambiguous or unstated. */
export interface BillOptions {
  /** `--date-order`: whether 03/11/2026 is day first or month first. */
  dateOrder?: 'dmy' | 'mdy' | undefined;
  /** `--decimal`: whether 1,234 means 1.234 (`comma`) or 1234 (`point`). */
  decimal?: 'point' | 'comma' | undefined;
  /** `--provider`: the billing provider, for a plain CSV file with no provider column. */
  provider?: string | undefined;
  /** `--account`: separates this bill from those of other accounts at the same provider. */
  account?: string | undefined;
}

/** Usage or a charge reported by a provider. Rows with equal dimensions are summed into one line. */
export interface BillLine {
  /** The UTC day on which the charge or use began. */
  day: Day;
  /** Later than `day` only for a lump sum, such as a month's total. A report that replaces it must cover all its days. */
  lastDay: Day;
  /** The project or workspace, or a cloud sub-account. */
  project: string | undefined;
  /** The API key's name or id, or a cloud resource. Never an e-mail address. */
  key: string | undefined;
  /** The price book's name, or the bill's if the price book has no such model. */
  model: string | undefined;
  /** The price book's name, such as `standard` or `batch`. Undefined if the bill has no tier. */
  tier: string | undefined;
  /** Undefined when the line is not split by token type, or is for something else, such as storage or tax. */
  bucket: Exclude<Unit, 'request'> | undefined;
  /** The bill's own description of the line. */
  description: string | undefined;
  /** The ISO 4217 code of a parsed line's amounts, if it is not USD. A stored line is read in dollars. */
  currency?: string | undefined;
  /** The invoiced amount less `amount`: positive for a prepayment, and negative where one is amortised. */
  prepaidAmount?: Money | undefined;
  /** The cost, to the nearest picodollar. Set on every line of a cost report, and on no other. */
  amount: Money | undefined;
  /** The amount before discounts, if the bill has it. */
  listAmount: Money | undefined;
  /** Tokens or uses of `bucket`. Set on every line of a usage report, and on a cost line that gives it. */
  quantity: bigint | undefined;
}

/** What a report covers. A new report replaces a stored one on the days that they share, if `isSameSource` is true. */
export interface BillCoverage {
  /** The price book's name. */
  provider: string;
  /** Only cost reports add up to an invoice. Usage reports explain them. */
  kind: 'cost' | 'usage';
  /** Set where a provider divides one kind of report, as OpenAI does usage: `completions`, `embeddings`. */
  part: string | undefined;
  /** The organisation or billing account, if the file or the user names it. */
  account: string | undefined;
  /** Sorted. Includes days on which the report shows no spend. */
  days: Day[];
}

export type BillFormat =
  'openai-api' | 'openai-csv' | 'openai-empty-csv' | 'anthropic-api' | 'anthropic-csv' | 'focus' | 'plain';

export interface BillReport extends BillCoverage {
  formats: BillFormat[];
  files: string[];
  /** Sorted by day. */
  lines: BillLine[];
}

/** A stored report, limited to the days and lines of one period. */
export type PeriodBill = BillCoverage & { lines: BillLine[] };

export interface ParsedBills {
  /** No two reports have the same source and a day in common. */
  reports: BillReport[];
  /** Messages for the user: skipped rows, and known limits of these formats. */
  notes: string[];
}
