import type { ColumnType, Generated } from 'kysely';
import type { NonCallItem } from '../common/charge-items.js';
import type { Money } from '../common/money.js';
import type { Day, Period } from '../common/time.js';
import type { AuthTables } from './auth-tables.js';
import type { BaselineTables } from './baseline-tables.js';
import type { BillingTables } from './billing-tables.js';
import type { NotificationTables } from './notification-tables.js';
import type { SourceTables } from './source-tables.js';
import type { SpendTables } from './spend-tables.js';

/** Read as a value, and written as JSON text (see `toJson`). */
export type Json<T> = ColumnType<T, string, string>;
export type OptionalJson<T> = ColumnType<T | null, string | null | undefined, string | null>;
/** Money inside a JSON column: picodollars as a decimal string. */
export type StoredMoney = string;

// This directory imports no domain, so the types below restate the schema. The compiler compares them with the domains'
// own types in each repository.

type PayersJson = { principal: string; amount: StoredMoney }[];
type AccountColumn = 'billed' | 'held' | 'quarantined' | 'prepaid';
type OutcomeColumn = 'accepted' | 'withdrawn' | 'ruled' | 'released';
type StepColumn =
  | OutcomeColumn
  | 'opened'
  | 'contested'
  | 'offered'
  | 'disputed'
  | 'commented'
  | 'reminded'
  | 'expired'
  | 'settled'
  | 'signal_ignored';

interface CostLineColumns {
  day: Day;
  principal: string;
  service: string;
  provider: string;
  model: string;
  rateId: string;
}

interface ShareColumns {
  account: AccountColumn;
  party: string;
  item: 'own' | 'inherited' | 'share' | 'hold' | 'case' | 'recovered' | 'claim' | NonCallItem;
  counterparty: string;
  caseId: string;
}

interface UsageColumns {
  input: number;
  cacheRead: number;
  cacheWrite5m: number;
  cacheWrite1h: number;
  cacheWrite12h: number;
  output: number;
  audioInput: number;
  audioCacheRead: number;
  audioOutput: number;
  imageInput: number;
  imageOutput: number;
  webSearch: number;
  fileSearch: number;
}

/** A change to what is billed for one call, and the period in which it was booked. */
export type StoredAdjustmentLine = CostLineColumns &
  ShareColumns & { spanId: string; period: Period; amount: StoredMoney };

export interface WindowResult {
  traces: number;
  spans: number;
  calls: number;
  setAside: number;
  /** The change in the cost of all calls, and in what is held and quarantined. */
  usd: { total: string; held: string; quarantined: string };
}

/** Tables and columns by their names in camel case. `numeric` is always picodollars, and is read as `Money`. */
export interface Tables
  extends SpendTables,
    AuthTables,
    BaselineTables,
    BillingTables,
    NotificationTables,
    SourceTables {
  ledger: {
    id: string;
    hashKey: Buffer;
    headSeq: number;
    headHash: string;
    rulesVersion: number;
    scheduledSince: Date | null;
    createdAt: Date;
  };
  settings: { version: Generated<number>; value: Json<object>; actor: string; createdAt: Generated<Date> };
  catalogues: { id: Generated<number>; version: string; adoptedAt: Date; data: Json<unknown>; actor: string };
  rules: {
    id: Generated<number>;
    kind: 'price' | 'template' | 'signingKey' | 'share' | 'pool';
    key: string;
    value: Json<unknown>;
    actor: string;
    createdAt: Generated<Date>;
    removedAt: Date | null;
    removedBy: string | null;
  };
  principals: {
    name: string;
    costCentre: string | null;
    acceptsQuarantine: Generated<boolean>;
    acceptsClaimsUpTo: Money | null;
    lastSeenAt: Date | null;
    silenceReportedAt: Date | null;
    paysProvider: Generated<boolean>;
    archivedAt: Date | null;
    /** The principal that is billed for this one, from `mergedFrom`. */
    mergedInto: string | null;
    mergedFrom: Day | null;
    createdAt: Generated<Date>;
  };
  pending: {
    id: Generated<number>;
    traceId: string;
    startUs: number;
    receivedAt: Generated<Date>;
    isFollowUp: Generated<boolean>;
    spans: number;
    pack: string | null;
  };
  windows: {
    id: Generated<number>;
    fromUs: number;
    toUs: number;
    traces: number;
    spans: number;
    pendingIds: string[] | null;
    cutAt: Generated<Date>;
    findings: number | null;
    driftObservations: OptionalJson<unknown[]>;
    failedAt: Date | null;
    postedAt: Date | null;
    bookedIn: OptionalJson<Record<Period, Period>>;
    result: OptionalJson<WindowResult>;
  };
  traces: {
    traceId: string;
    startUs: number;
    windowId: number;
    day: Day;
    lastDay: Day;
    revision: number;
    settingsVersion: number;
    spans: number;
    /** The last revision whose span detail was pruned, or 0. */
    prunedRevision: Generated<number>;
    pack: string;
    record: string;
  };
  earlierRecords: { traceId: string; revision: number; windowId: number; record: string };
  setAside: {
    id: string;
    startUs: number | null;
    dismissedAt: Date | null;
    dismissedBy: string | null;
    dismissedReason: string | null;
    at: Generated<Date>;
    principal: string | null;
    traceId: string | null;
    spanId: string | null;
    reason: string;
    spans: number;
    pack: string | null;
  };
  baselines: { kind: 'agent' | 'fleet' | 'gate'; key: string; day: Day; summary: Json<unknown> };
  driftStates: { tool: string; state: Json<unknown> };
  findings: {
    id: string;
    kind: 'credential_leak' | 'prompt_leak' | 'tool_drift' | 'score';
    traceId: string;
    day: Day;
    severity: number | null;
    principals: string[];
    document: Json<unknown>;
    raisedAt: Generated<Date>;
    dismissedAt: Date | null;
    dismissedBy: string | null;
    dismissedReason: string | null;
  };
  events: {
    id: Generated<number>;
    at: Generated<Date>;
    type: string;
    data: Json<Record<string, unknown>>;
    dispatched: Generated<boolean>;
  };
  periods: { period: Period; closedAt: Generated<Date>; closedBy: string };
  transactions: {
    seq: number;
    key: string;
    postedAt: Date;
    entries: number;
    inputHash: string;
    previousHash: string;
    hash: string;
  };
  entries: {
    seq: number;
    position: number;
    period: Period;
    usagePeriod: Period;
    account: AccountColumn | 'provider';
    party: string;
    amount: Money;
  };
  /** `period` is where the amounts were booked. It is later than `day`'s own period for a correction. */
  usageTotals: CostLineColumns &
    UsageColumns & { id: string; period: Period; calls: number; cost: Money; gatewayExcess: Money };
  chargeTotals: CostLineColumns & ShareColumns & { id: string; period: Period; amount: Money };
  counters: {
    id: string;
    day: Day;
    principal: string;
    service: string;
    kind: 'spans' | 'class' | 'note' | 'unpriced' | 'merged' | 'sampled';
    code: string;
    detail: string;
    count: number;
    amount: Money;
  };
  rates: {
    id: string;
    provider: string;
    model: string;
    tier: string;
    aboveTokens: number;
    source: string;
    list: Json<Record<string, StoredMoney>>;
    contracted: Json<Record<string, StoredMoney>>;
  };
  adjustments: { id: Generated<number>; traceId: string; transactionKey: string; moves: Json<StoredAdjustmentLine[]> };
  anomalies: {
    traceId: string;
    spanId: string;
    principal: string;
    day: Day;
    class: 'unattributable' | 'trace_outlier' | 'cross_principal_anomaly' | 'span_anomaly_local' | 'normal';
    cost: Money;
    ratio: number | null;
    z: number | null;
    likelyCause: string;
  };
  cases: {
    id: Generated<string>;
    kind: 'claim' | 'review' | 'quarantine' | 'contest';
    emitter: string;
    respondent: string;
    period: Period;
    state: 'open' | 'escalated' | 'settled';
    revision: Generated<number>;
    answered: Generated<boolean>;
    offer: Money | null;
    outcome: OutcomeColumn | null;
    payers: OptionalJson<PayersJson>;
    calls: Generated<number>;
    inferredCalls: Generated<number>;
    excessTokens: Generated<number>;
    held: Generated<Money>;
    claim: Generated<Money>;
    reasons: ColumnType<Record<string, number>, string | undefined, string>;
    openedAt: Generated<Date>;
    deadline: Date;
    remindedAt: Date | null;
    settledAt: Date | null;
    stale: Generated<boolean>;
  };
  holds: CostLineColumns & {
    id: Generated<number>;
    caseId: string;
    traceId: string;
    spanId: string;
    held: Money;
    claim: Money;
    excessTokens: number | null;
    evidence: 'witnessed' | 'inferred' | null;
    causes: string[];
    reason: string;
    joinedRevision: number;
    changedRevision: number;
    released: Generated<boolean>;
    /** A withdrawn contest's hold that a later contest has replaced. It still counts in its case, and nowhere else. */
    superseded: Generated<boolean>;
    contestedCharges: OptionalJson<
      { item: 'own' | 'inherited' | 'share'; counterparty: string; amount: StoredMoney }[]
    >;
    basis: OptionalJson<{ cost: StoredMoney; held: StoredMoney; claim: StoredMoney }>;
    payers: OptionalJson<PayersJson>;
  };
  caseSteps: {
    id: Generated<number>;
    caseId: string;
    at: Generated<Date>;
    step: StepColumn;
    actor: string;
    onBehalfOf: string | null;
    decisionId: string | null;
    revision: number | null;
    amount: Money | null;
    reason: string | null;
  };
}
