import { z } from 'zod';
import { checklistSchema } from '../../billing/checklist/checklist.js';
import { getMonthEndChecklist } from '../../billing/checklist/checklist-service.js';
import { currencySchema } from '../../billing/currencies/conversion.js';
import { explainLines } from '../../billing/statements/explanation-service.js';
import { STATEMENT_ITEMS } from '../../billing/statements/items.js';
import { lineExplanationSchema, serializeBilledCall } from '../../billing/statements/line-explanation.js';
import { formatStatementCsv } from '../../billing/statements/statement-csv.js';
import { renderStatementHtml } from '../../billing/statements/statement-html.js';
import { statementSchema, statementSummarySchema } from '../../billing/statements/statement-schema.js';
import * as statements from '../../billing/statements/statement-service.js';
import { trialBalanceSchema } from '../../billing/trial-balance/trial-balance.js';
import { calculateTrialBalance } from '../../billing/trial-balance/trial-balance-service.js';
import { defineDownload, defineOperation, resolvePrincipalScope } from '../operation.js';
import { cursorMoneySchema, decodeCursor, paginationFields, toPage } from '../pagination.js';
import { daySchema, labelSchema, periodSchema, principalFilterSchema, traceIdSchema } from '../schemas.js';

const STATEMENT_PATH = '/statements/{period}/{principal}';
const statementKeySchema = z.strictObject({ period: periodSchema, principal: labelSchema });

const statementViewSchema = statementKeySchema.extend({
  currency: currencySchema.optional().describe('Also give the amounts in this currency'),
});

export const listStatements = defineOperation({
  method: 'GET',
  path: '/statements/{period}',
  summary: "A period's statements, with their totals and whether each has been accepted",
  access: 'principal',
  input: z.strictObject({ period: periodSchema, principal: principalFilterSchema }),
  output: z.object({ items: z.array(statementSummarySchema) }),
  run: async ({ db, caller }, input) => ({
    items: await statements.listStatements(db, input.period, resolvePrincipalScope(caller, input.principal)),
  }),
});

export const getStatement = defineOperation({
  method: 'GET',
  path: STATEMENT_PATH,
  summary: 'A statement: a draft until its period closes, and immutable afterwards',
  access: 'principal',
  input: statementViewSchema,
  output: statementSchema,
  run: ({ db, caller }, input) =>
    statements.findStatement(db, input.period, resolvePrincipalScope(caller, input.principal), input.currency),
});

export const downloadStatement = defineDownload({
  method: 'GET',
  path: `${STATEMENT_PATH}/file`,
  summary: 'A statement as CSV, or as a page to print',
  access: 'principal',
  input: statementViewSchema.extend({ format: z.enum(['csv', 'html']).default('html') }),
  output: ['text/csv', 'text/html'],
  async run({ db, caller }, { format, ...input }) {
    const statement = await statements.findStatement(
      db,
      input.period,
      resolvePrincipalScope(caller, input.principal),
      input.currency,
    );
    return {
      filename: `statement-${input.period}-${input.principal}.${format}`,
      contentType: `text/${format}`,
      body: format === 'csv' ? formatStatementCsv(statement) : renderStatementHtml(statement),
    };
  },
});

export const listStatementCalls = defineOperation({
  method: 'GET',
  path: `${STATEMENT_PATH}/calls`,
  summary: 'The calls behind a statement or some of its lines, with their rates and decisions',
  access: 'principal',
  input: statementKeySchema.extend({
    line: labelSchema.optional().describe('The id of one line'),
    day: daySchema.optional(),
    service: labelSchema.optional(),
    model: labelSchema.optional(),
    item: z.enum(STATEMENT_ITEMS).optional(),
    caseId: labelSchema.optional(),
    sort: z
      .enum(['day', 'cost'])
      .default('day')
      .describe('`cost` reads every selected call, so select a line or a day'),
    ...paginationFields,
  }),
  output: lineExplanationSchema,
  async run({ db, caller }, { cursor, ...input }) {
    const principal = resolvePrincipalScope(caller, input.principal);
    const after = decodeCursor(cursor, z.tuple([z.string(), traceIdSchema, z.int(), cursorMoneySchema.optional()]));
    const { found, ...explanation } = await explainLines(db, { ...input, principal, after });
    const page = toPage(
      found,
      input.limit,
      (row) => row.cursor,
      (row) => serializeBilledCall(row.billed, input.period),
    );
    return { ...explanation, ...page };
  },
});

export const acceptStatement = defineOperation({
  method: 'POST',
  path: `${STATEMENT_PATH}/acceptance`,
  summary: 'Accept an issued statement',
  access: 'principal',
  input: statementKeySchema,
  output: statementSummarySchema,
  run: ({ db, caller }, input) =>
    statements.acceptStatement(db, input.period, resolvePrincipalScope(caller, input.principal), caller.actor),
});

export const getChecklist = defineOperation({
  method: 'GET',
  path: '/periods/{period}/checklist',
  summary: 'What is left to do before a period closes',
  access: 'viewer',
  input: z.strictObject({ period: periodSchema }),
  output: checklistSchema,
  run: ({ db }, input) => getMonthEndChecklist(db, input.period),
});

export const getTrialBalance = defineOperation({
  method: 'GET',
  path: '/trial-balance',
  summary: 'The balance of every account',
  access: 'viewer',
  input: z.strictObject({ period: periodSchema.optional().describe('Only what was booked in this period') }),
  output: trialBalanceSchema,
  run: ({ db }, input) => calculateTrialBalance(db, input.period),
});
