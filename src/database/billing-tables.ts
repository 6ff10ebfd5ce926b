import type { ColumnType, Generated } from 'kysely';
import type { Money } from '../common/money.js';
import type { UNIT_NAMES } from '../common/price-units.js';
import type { Day, Period } from '../common/time.js';

export interface BillingTables {
  statements: {
    period: Period;
    principal: string;
    number: string;
    costCentre: string | null;
    total: Money;
    due: Money;
    document: string;
  };
  statementLists: { period: Period; list: string };
  statementAcceptances: { number: string; at: Generated<Date>; actor: string };
  billReports: {
    id: Generated<number>;
    provider: string;
    kind: 'cost' | 'usage';
    part: string | null;
    account: string | null;
    days: Day[];
    files: string[];
    actor: string;
    importedAt: Generated<Date>;
  };
  billLines: {
    reportId: number;
    day: Day;
    lastDay: Day;
    project: string | null;
    key: string | null;
    model: string | null;
    tier: string | null;
    bucket: Exclude<keyof typeof UNIT_NAMES, 'request'> | null;
    description: string | null;
    amount: Money | null;
    listAmount: Money | null;
    quantity: bigint | null;
    prepaidAmount: Money | null;
    /** Null for US dollars. */
    currency: string | null;
    /** The amount, list amount and prepaid amount in `currency`, from which the others are converted. */
    originalAmounts: ColumnType<never, (Money | undefined)[] | null, never>;
  };
  gapPostings: { transactionKey: string; usagePeriod: Period; document: string };
  /** `principal` is empty for all principals, and `filter` is a JSON array of conditions. */
  budgets: {
    principal: string;
    filter: Generated<string>;
    alertsOnForecast: Generated<boolean>;
    amount: Money;
    thresholds: number[];
    actor: string;
    setAt: Generated<Date>;
  };
  /** An empty `provider` is the rule of every provider that has none of its own. */
  gapRules: { period: Period; provider: string; rule: 'operator' | 'spend' | 'cause'; complete: boolean };
  /** The bills, pools or rates of the closed `usagePeriod` changed during `period`. */
  staleSettlements: { period: Period; usagePeriod: Period };
  /** The principals that paid their own provider when `period` closed. */
  directPayers: { period: Period; principal: string };
  periodApprovals: { period: Period; actor: string; at: Generated<Date> };
  /** Rates are decimal strings. `issuedUsdPerUnit` is frozen once the period is closed. */
  exchangeRates: {
    period: Period;
    currency: string;
    usdPerUnit: string;
    issuedUsdPerUnit: string | null;
    actor: string;
    setAt: Generated<Date>;
  };
  /** A null `department` ends the previous membership. */
  departmentMembers: { principal: string; fromDay: Day; department: string | null };
  budgetAlerts: {
    principal: string;
    filter: Generated<string>;
    isForecast: Generated<boolean>;
    period: Period;
    threshold: number;
    at: Generated<Date>;
  };
}
