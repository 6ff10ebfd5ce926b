import { UserError } from '../../../common/errors.js';
import { type Day, toPeriod } from '../../../common/time.js';
import { normalizeTier } from '../../../pricing/model-names.js';
import type { BillCoverage, BillLine, BillOptions, BillReport } from '../types.js';
import type { BillEntry, ParsedReport, RawBillLine } from './bill-entry.js';
import { getMaxDay, getMinDay, listDaysInRange } from './dates.js';
import { sanitizeBillText } from './labels.js';
import type { NameResolver } from './name-resolver.js';

type ReportSource = Omit<BillCoverage, 'days'>;

/** The part of a report that comes from one parsed file or API query. */
export interface PartialReport extends BillReport {
  rowIds: Set<string>;
}

/** Whether two reports cover the same spend. A report with no account matches every account. */
export const isSameSource = (a: ReportSource, b: ReportSource): boolean =>
  a.provider === b.provider &&
  a.kind === b.kind &&
  a.part === b.part &&
  (a.account === undefined || b.account === undefined || a.account === b.account);

const sanitizeOptionalText = (text: string | undefined) => (text === undefined ? undefined : sanitizeBillText(text));

function toLine(
  raw: RawBillLine,
  provider: string,
  { day, lastDay = day }: BillEntry,
  resolver: NameResolver,
): BillLine {
  return {
    day,
    lastDay,
    project: sanitizeOptionalText(raw.project),
    key: sanitizeOptionalText(raw.key),
    model: sanitizeOptionalText(resolver.resolveModel(provider, raw.models ?? [], day) ?? raw.model?.toLowerCase()),
    tier: sanitizeOptionalText(raw.tier && normalizeTier(raw.tier)),
    bucket: raw.bucket,
    description: sanitizeOptionalText(raw.description),
    currency: raw.currency,
    prepaidAmount: raw.prepaidAmount,
    amount: raw.amount,
    listAmount: raw.listAmount,
    quantity: raw.quantity,
  };
}

const addOptional = (a: bigint | undefined, b: bigint | undefined) =>
  a === undefined || b === undefined ? undefined : a + b;

/** Sums lines with equal dimensions, and sorts them so that the result does not depend on row order. */
function aggregateLines(lines: BillLine[]): BillLine[] {
  const totals = new Map<string, BillLine>();
  for (const line of lines) {
    const { amount, listAmount, quantity, prepaidAmount, ...dimensions } = line;
    const absentFields = [listAmount, quantity, prepaidAmount].map((value) => value === undefined);
    const key = JSON.stringify([Object.values(dimensions), absentFields]);
    const total = totals.get(key);
    totals.set(
      key,
      total
        ? {
            ...line,
            amount: addOptional(total.amount, amount),
            prepaidAmount: addOptional(total.prepaidAmount, prepaidAmount),
            listAmount: addOptional(total.listAmount, listAmount),
            quantity: addOptional(total.quantity, quantity),
          }
        : line,
    );
  }
  return [...totals].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, line]) => line);
}

/** CSV exports omit days with no usage, so in each month a report covers every day from its first to its last. */
function listCoveredDays(entries: BillEntry[]): Day[] {
  const rangesByPeriod = new Map<string, [Day, Day]>();
  for (const { day, lastDay = day } of entries) {
    const [from, to] = rangesByPeriod.get(toPeriod(day)) ?? [day, lastDay];
    rangesByPeriod.set(toPeriod(day), [getMinDay(day, from), getMaxDay(lastDay, to)]);
  }
  return [...new Set([...rangesByPeriod.values()].flatMap(([from, to]) => listDaysInRange(from, to)))].sort();
}

export function toPartialReports(
  { format, files, entries }: ParsedReport,
  resolver: NameResolver,
  options: BillOptions,
): PartialReport[] {
  const groups = new Map<string, { source: ReportSource; entries: BillEntry[] }>();
  for (const entry of entries) {
    const provider = sanitizeBillText(resolver.resolveProvider(entry.provider, entry.day));
    const source = {
      provider,
      kind: entry.kind,
      part: entry.part,
      account: sanitizeOptionalText(options.account ?? entry.account),
    };
    groups.getOrInsert(JSON.stringify(source), { source, entries: [] }).entries.push(entry);
  }

  // Rows for days with no usage have no account, and apply to every account in the file.
  const allGroups = [...groups.values()];
  for (const unnamedGroup of allGroups.filter(({ source }) => source.account === undefined)) {
    const namedGroups = allGroups.filter(
      (group) => group !== unnamedGroup && isSameSource(group.source, unnamedGroup.source),
    );
    if (namedGroups.length === 0) continue;
    if (unnamedGroup.entries.some(({ lines }) => lines.length > 0)) {
      throw new UserError(
        'invalid',
        `${files[0]}: only some ${unnamedGroup.source.provider} rows name an account. Name it on every row, or pass --account.`,
      );
    }
    for (const group of namedGroups) group.entries = group.entries.concat(unnamedGroup.entries);
    unnamedGroup.entries = [];
  }

  // A cloud bill with no AI rows must not replace a report that has some.
  return allGroups
    .filter((group) => group.entries.some(({ lines }) => lines.length > 0))
    .map(({ source, entries }) => ({
      ...source,
      days: listCoveredDays(entries),
      formats: [format],
      files,
      lines: aggregateLines(
        entries.flatMap((entry) => entry.lines.map((raw) => toLine(raw, source.provider, entry, resolver))),
      ),
      rowIds: new Set(entries.flatMap(({ rowId }) => rowId ?? [])),
    }));
}

/**
 * Returns the `lines` of `current` that `previous` lacks. Shared days must be equal, unless both are parts of one cloud
 * export.
 */
function findNewLines(previous: PartialReport, current: PartialReport, lines: BillLine[]): BillLine[] {
  const previousDays = new Set(previous.days);
  const sharedDays = new Set(current.days.filter((day) => previousDays.has(day)));
  if (sharedDays.size === 0) return lines;
  const isSplitExport =
    previous.rowIds.size > 0 && current.rowIds.size > 0 && ![...current.rowIds].some((id) => previous.rowIds.has(id));
  if (isSplitExport) return lines;

  const serializeSharedDays = (partial: PartialReport) =>
    JSON.stringify(
      partial.lines.filter(({ day }) => sharedDays.has(day)),
      (_key, value) => (typeof value === 'bigint' ? `${value}` : value),
    );
  if (serializeSharedDays(previous) === serializeSharedDays(current))
    return lines.filter(({ day }) => !sharedDays.has(day));
  throw new UserError(
    'invalid',
    `${previous.files.join(', ')} and ${current.files.join(', ')} both contain the ${current.provider} ${current.kind} of ${[...sharedDays][0]}, and they differ. If one is a revision, import it alone. If they are for different accounts, import each with its own --account.`,
  );
}

/** Merges the partial reports of each source into one report, without counting any line twice. */
export function mergePartialReports(partials: PartialReport[]): BillReport[] {
  // Reports with an account come first, so that a duplicate with no account is the one dropped.
  const ordered = partials.toSorted((a, b) => Number(a.account === undefined) - Number(b.account === undefined));
  const reports = new Map<string, BillReport>();
  for (const [index, partial] of ordered.entries()) {
    const previousReports = ordered.slice(0, index).filter((other) => isSameSource(other, partial));
    const lines = previousReports.reduce((rest, other) => findNewLines(other, partial, rest), partial.lines);
    const otherAccountDays = new Set(
      previousReports.filter(({ account }) => account !== partial.account).flatMap(({ days }) => days),
    );
    const days = partial.days.filter((day) => !otherAccountDays.has(day));
    if (days.length === 0 && lines.length === 0) continue;

    const { provider, kind, part, account } = partial;
    const key = JSON.stringify([provider, kind, part, account]);
    const report = reports.get(key) ?? { provider, kind, part, account, days: [], formats: [], files: [], lines: [] };
    reports.set(key, {
      ...report,
      days: [...new Set([...report.days, ...days])].sort(),
      formats: [...new Set([...report.formats, ...partial.formats])],
      files: [...new Set([...report.files, ...partial.files])],
      lines: report.lines.concat(lines),
    });
  }
  return [...reports]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, report]) => ({ ...report, lines: aggregateLines(report.lines) }));
}
