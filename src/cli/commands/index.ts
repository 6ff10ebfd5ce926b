import type { Command } from 'commander';
import { addAuditCommand } from './audit.js';
import { addBaselinesCommand } from './baselines.js';
import { addBillsCommand } from './bills.js';
import { addBudgetsCommand } from './budgets.js';
import { addCasesCommand } from './cases.js';
import { addCheckCommand } from './check.js';
import { addDeadLettersCommand } from './dead-letters.js';
import { addDemoCommand } from './demo.js';
import { addDepartmentsCommand } from './departments.js';
import { addExchangeRatesCommand } from './exchange-rates.js';
import { addExplainCommand } from './explain.js';
import { addExportCommand } from './exports.js';
import { addFindingsCommand } from './findings.js';
import { addGroupsCommand } from './groups.js';
import { addKeysCommand } from './keys.js';
import { addPeriodsCommand } from './periods.js';
import { addPoolsCommand } from './pools.js';
import { addPricesCommand } from './prices.js';
import { addPrincipalsCommand } from './principals.js';
import { addReconcileCommand, addReportCommand } from './report.js';
import { addServeCommand } from './serve.js';
import { addServicesCommand } from './services.js';
import { addSettingsCommand } from './settings.js';
import { addSharesCommand } from './shares.js';
import { addSourcesCommand } from './sources.js';
import { addSpendCommand, addTracesCommand } from './spend.js';
import {
  addChecklistCommand,
  addStatementCommand,
  addStatementsCommand,
  addTrialBalanceCommand,
} from './statements.js';
import { addTemplatesCommand } from './templates.js';
import { addVerifyCommand } from './verify.js';
import { addWebhooksCommand } from './webhooks.js';
import { addWorkerCommand } from './worker.js';

/**
 * The commands, grouped as in `--help`. Every module here loads at start-up, so each imports heavy dependencies inside
 * its actions.
 */
export const COMMAND_GROUPS: Record<string, ((program: Command) => void)[]> = {
  'Getting started': [addDemoCommand, addCheckCommand],
  Ledger: [
    addReconcileCommand,
    addSourcesCommand,
    addReportCommand,
    addExplainCommand,
    addCasesCommand,
    addFindingsCommand,
    addVerifyCommand,
  ],
  Spend: [addSpendCommand, addTracesCommand],
  Rules: [addPricesCommand, addBaselinesCommand, addTemplatesCommand, addSharesCommand, addSettingsCommand],
  'Month end': [
    addChecklistCommand,
    addPeriodsCommand,
    addStatementCommand,
    addStatementsCommand,
    addBillsCommand,
    addPoolsCommand,
    addExchangeRatesCommand,
    addExportCommand,
    addTrialBalanceCommand,
    addBudgetsCommand,
  ],
  Administration: [
    addPrincipalsCommand,
    addDepartmentsCommand,
    addKeysCommand,
    addGroupsCommand,
    addAuditCommand,
    addDeadLettersCommand,
    addWebhooksCommand,
  ],
  Running: [addServeCommand, addWorkerCommand, addServicesCommand],
};
