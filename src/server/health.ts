import type { FastifyInstance } from 'fastify';
import { LRUCache } from 'lru-cache';
import pg from 'pg';
import { withTimeout } from '../common/timeout.js';
import type { Db } from '../database/connection.js';
import type { IngestHandler } from '../ingest/otlp/types.js';
import { probePendingInsert } from '../traces/pending-repository.js';

const PROBE_TIMEOUT_MS = 3000;
/** The health routes are unauthenticated, so the result is cached to bound the query rate. */
const PROBE_CACHE_TTL_MS = 500;
/** An unready process receives no exports that could show a recovery, so a full disk is assumed for only this long. */
const DISK_FULL_TTL_MS = 30_000;

const DISK_FULL = '53100';
/** SQLSTATEs with which a server that can be read rejects a write: read-only, no privilege, disk full. */
const WRITE_REJECTIONS = new Set(['25006', '42501', DISK_FULL]);

const getSqlState = (error: unknown): string => (error instanceof pg.DatabaseError && error.code) || '';

export type PostgresStatus = 'up' | 'unwritable' | 'down';

export interface HealthChecks {
  getPostgresStatus(): Promise<PostgresStatus>;
  isTemporalUp(): boolean;
  isStopping(): boolean;
}

/** Reports whether a span can be stored. */
export class StorageProbe {
  readonly #statusCache: LRUCache<'status', PostgresStatus>;
  #diskFullUntilMs = 0;

  constructor(db: Db) {
    this.#statusCache = new LRUCache({
      max: 1,
      ttl: PROBE_CACHE_TTL_MS,
      fetchMethod: (): Promise<PostgresStatus> =>
        withTimeout(PROBE_TIMEOUT_MS, probePendingInsert(db)).then(
          () => 'up',
          (error) => (WRITE_REJECTIONS.has(getSqlState(error)) ? 'unwritable' : 'down'),
        ),
    });
  }

  async getStatus(): Promise<PostgresStatus> {
    const status = await this.#statusCache.forceFetch('status');
    return status === 'up' && performance.now() < this.#diskFullUntilMs ? 'unwritable' : status;
  }

  /** On a full disk the probe's row may still fit in an allocated page, so the results of real exports count too. */
  watchExports(accept: IngestHandler['accept']): IngestHandler['accept'] {
    return async (request) => {
      try {
        const result = await accept(request);
        if (result.accepted > 0) this.#diskFullUntilMs = 0;
        return result;
      } catch (error) {
        if (getSqlState(error) === DISK_FULL) this.#diskFullUntilMs = performance.now() + DISK_FULL_TTL_MS;
        throw error;
      }
    };
  }
}

/** Readiness excludes Temporal: a process that can store spans should keep receiving them. */
export function registerHealthRoutes(app: FastifyInstance, health: HealthChecks): void {
  app.get('/healthz', async () => ({ alive: true }));
  app.get('/readyz', async (_request, reply) => {
    const postgres = await health.getPostgresStatus();
    const ready = postgres === 'up' && !health.isStopping();
    return reply.code(ready ? 200 : 503).send({ ready, postgres, temporal: health.isTemporalUp() ? 'up' : 'down' });
  });
}
