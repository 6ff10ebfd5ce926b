import { hostname } from 'node:os';
import type { FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { createAuthenticator, requireSender } from '../auth/key-service.js';
import { DRAIN_TIMEOUT_MS, waitForListening } from '../common/listen.js';
import { withTimeout } from '../common/timeout.js';
import type { Db } from '../database/connection.js';
import { createAcceptor } from '../ingest/accept-service.js';
import { type Receivers, startReceivers } from '../ingest/otlp/receivers.js';
import { DEFAULT_DISPATCHER_TIMING, startDispatcher } from '../notifications/dispatcher-service.js';
import { parseEmailSettings } from '../notifications/email-settings.js';
import { connectTemporal, type TemporalContext } from '../workers/connection.js';
import { superviseWorker, type WorkerSupervisor } from '../workers/supervisor.js';
import type { TemporalService } from '../workers/temporal-service.js';
import { type AppOptions, createApp } from './app.js';
import { type HealthChecks, registerHealthRoutes, StorageProbe } from './health.js';
import { registerMetrics } from './metrics.js';

/** Returns 503 for a hung Postgres before an exporter's usual 10-second timeout expires. */
const KEY_LOOKUP_TIMEOUT_MS = 8000;

export interface ServeOptions extends Pick<AppOptions, 'publicUrl' | 'tls' | 'oidc'> {
  /** The base URL that agents are told to send spans to. Defaults to the receiver's own port. */
  publicOtlpUrl?: string | undefined;
  services: { temporal?: TemporalService | undefined };
  db: Db;
  host: string;
  /** 0 picks a free port. */
  port: number;
  otlpHttpPort: number;
  otlpGrpcPort: number;
  logger: Logger;
  schedules: boolean;
}

export interface RunningServer {
  web: string;
  otlpHttp: string;
  otlpGrpc: string;
  /** Undefined for an external Temporal, unless the operator has configured it. */
  temporalUi: string | undefined;
  temporalContext: TemporalContext;
  /**
   * Completes in-flight requests and stops everything that `startServer` started. The database and services stay open.
   */
  close(): Promise<void>;
}

async function listen(app: FastifyInstance, host: string, port: number): Promise<string> {
  await app.ready();
  return waitForListening({ server: app.server, host, port, purpose: 'serve the API' }, app.listen({ host, port }));
}

/** Replaces a wildcard address, which no client can connect to, with the public host name. */
const toReachableUrl = (url: string, publicUrl: string | undefined): string =>
  url.replace(/0\.0\.0\.0|\[::\]/, publicUrl ? new URL(publicUrl).hostname : hostname());

async function drain(app: FastifyInstance): Promise<void> {
  const closed = app.close();
  await withTimeout(DRAIN_TIMEOUT_MS, closed).catch(() => app.server.closeAllConnections());
  await closed;
}

/**
 * Starts the API, receivers, dispatcher and worker. Postgres must be up; Temporal is connected when it becomes
 * reachable.
 */
export async function startServer(options: ServeOptions): Promise<RunningServer> {
  const { db, host, logger, schedules, publicUrl, tls, oidc } = options;
  const { temporal } = options.services;
  if (!temporal) throw new Error('startServer requires services.temporal');

  const email = parseEmailSettings(process.env);
  let receivers: Receivers | undefined;
  let supervisor: WorkerSupervisor | undefined;
  let dispatcher: ReturnType<typeof startDispatcher> | undefined;
  let closed: Promise<void> | undefined;
  const storageProbe = new StorageProbe(db);
  const health: HealthChecks = {
    getPostgresStatus: () => storageProbe.getStatus(),
    isTemporalUp: () => supervisor?.isUp() ?? false,
    isStopping: () => closed !== undefined,
  };

  const temporalContext = await connectTemporal(db, temporal);
  const getOtlpUrl = () => options.publicOtlpUrl ?? (receivers && toReachableUrl(receivers.httpUrl, publicUrl));
  const app = await createApp({
    db,
    temporalContext,
    logger,
    temporalUiUrl: temporal.uiUrl,
    publicUrl,
    tls,
    oidc,
    getOtlpUrl,
  });

  async function stop(): Promise<void> {
    // An in-flight decision waits for the worker to settle it, so the worker stops last.
    await Promise.all([receivers?.close(), drain(app), dispatcher?.stop()]);
    await supervisor?.stop();
    await temporalContext.client.connection.close();
  }
  const close = () => (closed ??= stop());

  try {
    const lookupKey = createAuthenticator(db);
    const authenticate = (token: string) => withTimeout(KEY_LOOKUP_TIMEOUT_MS, lookupKey(token));
    registerHealthRoutes(app, health);
    const accept = storageProbe.watchExports(await createAcceptor(db));
    const handler = registerMetrics(app, { db, health, authenticate, accept });
    receivers = await startReceivers({
      host,
      httpPort: options.otlpHttpPort,
      grpcPort: options.otlpGrpcPort,
      tls,
      handler: { ...handler, authenticate: (token) => authenticate(token).then(requireSender) },
      logger,
    });
    const web = await listen(app, host, options.port);
    dispatcher = startDispatcher(db, logger, DEFAULT_DISPATCHER_TIMING, {
      email,
      publicUrl: publicUrl ?? toReachableUrl(web, undefined),
    });
    supervisor = superviseWorker({ temporalContext, temporal, logger, schedules });
    await supervisor.firstAttempt;
    return {
      web,
      otlpHttp: receivers.httpUrl,
      otlpGrpc: receivers.grpcUrl,
      temporalUi: temporal.uiUrl,
      temporalContext,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
