import { z } from 'zod';
import { type AuditEntry, type AuditFilter, listAuditRows } from '../../auth/audit-repository.js';
import { createCsvTable } from '../../billing/exports/csv-table.js';
import type { Db } from '../../database/connection.js';
import { defineDownload, defineOperation } from '../operation.js';
import { createPageSchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import { periodSchema, timestampSchema } from '../schemas.js';

const EXPORT_PAGE_SIZE = 2000;

const auditEntrySchema = z.object({
  id: z.int(),
  at: timestampSchema,
  subject: z.string().describe('Stable: `key:K1`, `ISSUER#SUBJECT`, or `local` for direct database access'),
  actor: z.string(),
  role: z.string().nullable(),
  principal: z.string().nullable(),
  address: z.string().nullable(),
  action: z.string().describe('A route, or `sign-in`'),
  details: z.record(z.string(), z.unknown()),
});

const auditFilterSchema = z.strictObject({
  period: periodSchema.optional().describe('Only actions taken in this month'),
  subject: z.string().max(1000).optional(),
});

const serializeAuditEntry = (entry: AuditEntry) => ({ ...entry, at: entry.at.toISOString() });

export const listAuditEntries = defineOperation({
  method: 'GET',
  path: '/audit',
  summary: 'Sign-ins and changes, newest first',
  access: 'operator',
  input: auditFilterSchema.extend(paginationFields),
  output: createPageSchema(auditEntrySchema),
  async run({ db }, { limit, cursor, ...filter }) {
    const rows = await listAuditRows(db, filter, toKeysetRange({ limit, cursor }, z.int()));
    return toPage(rows, limit, (row) => row.id, serializeAuditEntry);
  },
});

async function* streamAuditCsv(db: Db, filter: AuditFilter): AsyncGenerator<string> {
  const table = createCsvTable(auditEntrySchema.keyof().options);
  yield table.header;
  for (let after: number | undefined; ;) {
    const rows = (await listAuditRows(db, filter, { limit: EXPORT_PAGE_SIZE, after })).map(serializeAuditEntry);
    if (rows.length === 0) return;
    yield table.formatRows(rows.map((row) => ({ ...row, id: String(row.id), details: JSON.stringify(row.details) })));
    after = rows.at(-1)?.id;
  }
}

export const exportAudit = defineDownload({
  method: 'GET',
  path: '/exports/audit',
  summary: 'The audit trail as CSV, newest first',
  access: 'operator',
  input: auditFilterSchema,
  output: ['text/csv'],
  run: async ({ db }, filter) => ({
    filename: `audit-${filter.period ?? 'all'}.csv`,
    contentType: 'text/csv',
    body: streamAuditCsv(db, filter),
  }),
});
