import type { z } from 'zod';
import type { Operation } from '../operation.js';
import * as audit from './audit.js';
import * as baselines from './baselines.js';
import * as bills from './bills.js';
import * as budgets from './budgets.js';
import * as cases from './cases.js';
import * as exchangeRates from './exchange-rates.js';
import * as csvExports from './exports.js';
import * as findings from './findings.js';
import * as groups from './groups.js';
import * as keys from './keys.js';
import * as maintenance from './maintenance.js';
import { getMe } from './me.js';
import * as organisation from './organisation.js';
import * as periods from './periods.js';
import * as pools from './pools.js';
import * as prices from './prices.js';
import * as principals from './principals.js';
import * as report from './report.js';
import * as settings from './settings.js';
import * as shares from './shares.js';
import * as signingKeys from './signing-keys.js';
import * as sources from './sources.js';
import * as spend from './spend.js';
import * as spendQueries from './spend-queries.js';
import * as statements from './statements.js';
import * as templates from './templates.js';
import * as traces from './traces.js';
import * as webhooks from './webhooks.js';

/**
 * Every operation by its name, which is also its `operationId`. A module that is spread here must export only
 * operations.
 */
export const operations = {
  getMe,
  ...report,
  ...spend,
  ...spendQueries,
  ...cases,
  ...traces,
  ...findings,
  ...principals,
  ...signingKeys,
  ...baselines,
  ...templates,
  ...shares,
  ...prices,
  ...settings,
  ...periods,
  ...maintenance,
  ...sources,
  ...keys,
  ...groups,
  ...audit,
  ...webhooks,
  ...statements,
  ...csvExports,
  ...bills,
  ...budgets,
  ...pools,
  ...exchangeRates,
  ...organisation,
} satisfies Record<string, Operation>;

export type OperationName = keyof typeof operations;
export type OperationInput<Name extends OperationName> = z.input<(typeof operations)[Name]['input']>;
export type OperationOutput<Name extends OperationName> = Awaited<ReturnType<(typeof operations)[Name]['run']>>;
