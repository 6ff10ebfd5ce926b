import { UserError } from '../../common/errors.js';
import type { PriceBook } from '../../pricing/types.js';
import { validateBillFile } from './bill-file.js';
import { type ApiPage, parseApiPages } from './formats/api-pages.js';
import { parseApiReports } from './formats/api-reports.js';
import type { BillParseContext, ParsedReport } from './formats/bill-entry.js';
import { parseCsvReport } from './formats/csv-reports.js';
import { createNameResolver } from './formats/name-resolver.js';
import { mergePartialReports, toPartialReports } from './formats/report-merge.js';
import type { BillFile, BillOptions, ParsedBills } from './types.js';

/**
 * Parses providers' cost and usage reports. The pages of one report may span several files. Any error rejects all of
 * the files, with a `UserError` that names the file, the location and the cause.
 */
export function parseBills(files: BillFile[], priceBook: PriceBook, options: BillOptions = {}): ParsedBills {
  const context: BillParseContext = { options, notes: new Set() };
  const csvReports: ParsedReport[] = [];
  const pages: ApiPage[][] = [];
  for (const file of files.map(validateBillFile)) {
    if (/^\s*(?:\{|\[\s*[{\]])/.test(file.text)) pages.push(parseApiPages(file));
    else csvReports.push(parseCsvReport(file, context));
  }
  const resolver = createNameResolver(priceBook);
  const parsedReports = [...parseApiReports(pages.flat(), context), ...csvReports];
  const reports = mergePartialReports(parsedReports.flatMap((parsed) => toPartialReports(parsed, resolver, options)));
  if (reports.length === 0 && !csvReports.some(({ format }) => format === 'openai-empty-csv')) {
    throw new UserError('invalid', ['These files contain no AI costs or usage.', ...context.notes].join(' '));
  }
  return { reports, notes: [...context.notes] };
}
