import { z } from 'zod';
import { currencySchema } from '../../billing/currencies/conversion.js';
import { findReportingRate } from '../../billing/currencies/exchange-rate-service.js';
import { streamCallsCsv, streamFocusCsv, streamJournalCsv } from '../../billing/exports/export-service.js';
import { streamFromSnapshot } from '../../billing/exports/spool-service.js';
import { requirePayer } from '../../billing/statements/statement-service.js';
import { defineDownload, resolvePrincipalScope } from '../operation.js';
import { periodSchema, principalFilterSchema } from '../schemas.js';

const exportSchema = z.strictObject({ period: periodSchema, principal: principalFilterSchema });
const journalSchema = exportSchema.extend({
  currency: currencySchema.optional().describe('By default the reporting currency'),
  by: z.enum(['principal', 'department']).optional().describe('One line per principal (the default) or per department'),
});

const defineCsvExport = <Input extends typeof exportSchema | typeof journalSchema>(
  name: string,
  summary: string,
  generateCsv: typeof streamJournalCsv,
  inputSchema: Input,
) =>
  defineDownload({
    method: 'GET',
    path: `/exports/${name}`,
    summary,
    access: 'principal',
    input: inputSchema,
    output: ['text/csv'],
    async run({ db, caller }, input: z.output<typeof journalSchema>) {
      // Rejects a missing rate before the response starts.
      if (input.currency) await findReportingRate(db, input.period, input.currency);
      const principal = resolvePrincipalScope(caller, input.principal);
      if (principal !== undefined) await requirePayer(db, principal);
      return {
        filename: `${[name, input.period, principal].filter(Boolean).join('-')}.csv`,
        contentType: 'text/csv',
        body: streamFromSnapshot(db, (snapshot) => generateCsv(snapshot, input.period, principal, input)),
      };
    },
  });

export const exportFocus = defineCsvExport(
  'focus',
  'What a period booked, as FOCUS 1.3 cost and usage',
  streamFocusCsv,
  exportSchema,
);
export const exportJournal = defineCsvExport(
  'journal',
  'A balanced journal entry for an accounting system',
  streamJournalCsv,
  journalSchema,
);
export const exportCalls = defineCsvExport('calls', 'Every call that a period billed', streamCallsCsv, exportSchema);
