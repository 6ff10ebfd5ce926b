import { z } from 'zod';
import { CALL_CLASSES } from '../../attribution/types.js';
import { listAnomalyRows } from '../../reporting/listing-repository.js';
import { serializeAnomaly } from '../../reporting/report.js';
import { loadReport } from '../../reporting/report-service.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, cursorMoneySchema, paginationFields, toKeysetRange, toPage } from '../pagination.js';
import { scopeFields, traceIdSchema } from '../schemas.js';
import { anomalySchema, reportSchema } from '../views/report.js';

export const getReport = defineOperation({
  method: 'GET',
  path: '/report',
  summary: 'Totals, anomalies, cases, findings and the health of the data',
  access: 'principal',
  input: z.strictObject(scopeFields),
  output: reportSchema,
  run: ({ db, caller }, { period, principal }) =>
    loadReport(db, { period, principal: resolvePrincipalScope(caller, principal) }),
});

export const listAnomalies = defineOperation({
  method: 'GET',
  path: '/anomalies',
  summary: 'Calls that are not normal, costliest first',
  access: 'principal',
  input: z.strictObject({
    ...scopeFields,
    class: z.enum(CALL_CLASSES).exclude(['normal']).optional(),
    ...paginationFields,
  }),
  output: createPageSchema(anomalySchema.extend({ day: z.string() })),
  async run({ db, caller }, { period, principal, limit, cursor, class: callClass }) {
    const filter = { period, principal: resolvePrincipalScope(caller, principal), callClass };
    const range = toKeysetRange({ limit, cursor }, z.tuple([cursorMoneySchema, traceIdSchema, z.string(), z.string()]));
    const rows = await listAnomalyRows(db, filter, range);
    return toPage(
      rows,
      limit,
      (row) => [String(row.cost), row.traceId, row.spanId, row.principal],
      (row) => ({ ...serializeAnomaly(row), day: row.day }),
    );
  },
});
