import type { FastifyInstance } from 'fastify';
import { LRUCache } from 'lru-cache';
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Authenticator } from '../auth/key-service.js';
import { ALL_PRINCIPALS, toGrant } from '../auth/scope.js';
import { UserError } from '../common/errors.js';
import { type Money, toUsd } from '../common/money.js';
import { getPeriodAt } from '../common/time.js';
import { withTimeout } from '../common/timeout.js';
import type { Db } from '../database/connection.js';
import { type IngestHandler, REQUEST_OUTCOMES } from '../ingest/otlp/types.js';
import { CASE_KINDS } from '../ledger/holds.js';
import { listLastSeenTimes } from '../principals/principal-repository.js';
import {
  findLedgerGauges,
  findPendingGauges,
  listBilledTotals,
  listUnsettledTotals,
} from '../reporting/gauge-repository.js';
import type { HealthChecks } from './health.js';

/** Scrapes within this interval share one set of queries. */
const CACHE_TTL_MS = 1000;
const QUERY_TIMEOUT_MS = 5000;

/** Prometheus values are floats. The report has the exact amounts. */
const toDollars = (amount: Money): number => Number(toUsd(amount));

function createGaugeFactory(registry: Registry) {
  return (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name: `spanledger_${name}`, help, labelNames, registers: [registry] });
}

/** Ledger-wide metrics, identical in every process. They name no principal and no amount. */
async function collectLedgerMetrics(db: Db): Promise<string> {
  const registry = new Registry();
  const createGauge = createGaugeFactory(registry);
  const pending = await findPendingGauges(db);
  createGauge('pending_spans', 'Spans that are stored and not yet posted').set(pending.spans);
  createGauge('pending_age_seconds', 'Age of the oldest pending span').set(pending.ageSeconds);

  const ledger = await findLedgerGauges(db);
  createGauge('unposted_windows', 'Windows that are created and not yet posted').set(ledger.unpostedWindows);
  createGauge('failed_windows', 'Unposted windows that failed with a programming error').set(ledger.failedWindows);
  createGauge('unpriced_calls', 'Calls with no usage or no rate').set(ledger.unpricedCalls);
  createGauge('ledger_transactions', 'The length of the chain').set(ledger.transactions);
  const deliveries = createGauge('webhook_deliveries', 'Undelivered webhook events', 'state');
  deliveries.set({ state: 'pending' }, ledger.pendingDeliveries);
  deliveries.set({ state: 'failed' }, ledger.failedDeliveries);

  const cases = createGauge('cases', 'Unsettled cases', 'kind', 'state');
  for (const kind of CASE_KINDS) {
    for (const state of ['open', 'escalated']) cases.set({ kind, state }, 0);
  }
  for (const { kind, state, ...totals } of await listUnsettledTotals(db)) {
    cases.inc({ kind, state }, totals.cases);
  }
  return registry.metrics();
}

async function collectPrincipalMetrics(db: Db): Promise<string> {
  const registry = new Registry();
  const createGauge = createGaugeFactory(registry);
  const billed = createGauge('principal_billed_usd', 'Billed in the current period', 'principal');
  for (const { party, amount } of await listBilledTotals(db, getPeriodAt(new Date()))) {
    billed.set({ principal: party }, toDollars(amount));
  }
  const held = createGauge('principal_held_usd', 'Money in unsettled cases, by emitter', 'principal');
  const heldByKind = createGauge('held_usd', 'Money in unsettled cases', 'kind');
  for (const kind of CASE_KINDS) heldByKind.set({ kind }, 0);
  for (const totals of await listUnsettledTotals(db)) {
    held.inc({ principal: totals.emitter }, toDollars(totals.held));
    heldByKind.inc({ kind: totals.kind }, toDollars(totals.held));
  }
  const lastSeen = createGauge(
    'principal_last_seen_timestamp_seconds',
    'When a span of the principal was last posted',
    'principal',
  );
  for (const { name, lastSeenAt } of await listLastSeenTimes(db)) {
    if (lastSeenAt) lastSeen.set({ principal: name }, lastSeenAt.getTime() / 1000);
  }
  return registry.metrics();
}

/** Wraps the ingest handler with request, byte, item and duration metrics. */
function instrumentIngest({ authenticate, accept }: MetricsOptions, registry: Registry): IngestHandler {
  const createCounter = (name: string, help: string, ...labelNames: string[]) =>
    new Counter({ name: `spanledger_${name}`, help, labelNames, registers: [registry] });
  const requests = createCounter('ingest_requests_total', 'OTLP requests', 'result');
  const bytes = createCounter('ingest_bytes_total', 'Decompressed size of the request bodies');
  const itemCounters = {
    traces: createCounter('ingest_spans_total', 'Spans received', 'result'),
    logs: createCounter('ingest_log_records_total', 'Log records received', 'result'),
  };
  const duration = new Histogram({
    name: 'spanledger_ingest_duration_seconds',
    help: 'Time from reading a request to committing it',
    registers: [registry],
  });
  for (const result of REQUEST_OUTCOMES) requests.inc({ result }, 0);
  for (const result of ['accepted', 'rejected'])
    for (const itemCounter of Object.values(itemCounters)) itemCounter.inc({ result }, 0);

  return {
    authenticate,
    countRequest: (result) => requests.inc({ result }),
    async accept(request) {
      const startMs = performance.now();
      bytes.inc(request.body.byteLength);
      const exportResult = await accept(request);
      itemCounters[request.signal].inc({ result: 'accepted' }, exportResult.accepted);
      itemCounters[request.signal].inc({ result: 'rejected' }, exportResult.rejected);
      duration.observe((performance.now() - startMs) / 1000);
      return exportResult;
    },
  };
}

export interface MetricsOptions {
  db: Db;
  health: HealthChecks;
  authenticate: Authenticator;
  accept: IngestHandler['accept'];
}

/** Registers `/metrics`, and returns the instrumented handler for the OTLP receivers. */
export function registerMetrics(app: FastifyInstance, options: MetricsOptions): IngestHandler {
  const { db, health, authenticate } = options;
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const up = createGaugeFactory(registry)('up', 'Whether this process can use the service', 'service');
  const metricsCache = new LRUCache<typeof collectLedgerMetrics, string>({
    max: 2,
    ttl: CACHE_TTL_MS,
    fetchMethod: (collect) => withTimeout(QUERY_TIMEOUT_MS, collect(db)),
  });
  // A metric whose query fails is omitted, never reported as zero.
  const getCachedMetrics = (collect: typeof collectLedgerMetrics) => metricsCache.forceFetch(collect).catch(() => '');

  async function canSeeAllPrincipals(authorization: string | undefined): Promise<boolean> {
    if (authorization === undefined) return false;
    const identity = await authenticate(authorization.replace(/^Bearer +/i, ''));
    if (identity && toGrant(identity.role, identity.principal)?.principal === ALL_PRINCIPALS) return true;
    throw new UserError(
      identity ? 'forbidden' : 'unauthenticated',
      'Scrape with an operator key, a viewer key for all principals, or with no key.',
    );
  }

  app.get('/metrics', async (request, reply) => {
    const postgresStatus = await health.getPostgresStatus();
    const isReadable = postgresStatus !== 'down';
    up.set({ service: 'postgres' }, Number(postgresStatus === 'up'));
    up.set({ service: 'temporal' }, Number(health.isTemporalUp()));
    const includesMoney = isReadable && (await canSeeAllPrincipals(request.headers.authorization));
    const parts = [
      registry.metrics(),
      isReadable && getCachedMetrics(collectLedgerMetrics),
      includesMoney && getCachedMetrics(collectPrincipalMetrics),
    ];
    return reply.type(registry.contentType).send((await Promise.all(parts)).filter(Boolean).join('\n'));
  });
  return instrumentIngest(options, registry);
}
