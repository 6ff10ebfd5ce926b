import { Client, Connection } from '@temporalio/client';
import type { TemporalContext } from '../activities/temporal-context.js';
import { type Db, findLedgerIdentity } from '../database/connection.js';
import { getTaskQueue } from '../workflows/names.js';
import type { TemporalService } from './temporal-service.js';

export type { TemporalContext };

/** Connects lazily, so that ingest works while Temporal is down. The caller closes `client.connection`. */
export async function connectTemporal(
  db: Db,
  { connectionOptions, namespace }: TemporalService,
): Promise<TemporalContext> {
  // gRPC's default reconnect backoff grows to two minutes in a long outage.
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };
  const client = new Client({ connection: Connection.lazy({ ...connectionOptions, channelArgs }), namespace });
  return { db, client, taskQueue: getTaskQueue((await findLedgerIdentity(db)).id) };
}

/**
 * Sends one request without retries. The default client retries until its deadline, and then reports the deadline
 * instead of the cause.
 */
export async function probeTemporal(
  { connectionOptions, namespace }: TemporalService,
  timeoutMs: number,
): Promise<void> {
  const connection = Connection.lazy({ ...connectionOptions, interceptors: [] });
  try {
    await connection.withDeadline(Date.now() + timeoutMs, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
  } finally {
    await connection.close();
  }
}
