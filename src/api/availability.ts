import { UserError } from '../common/errors.js';
import type { TemporalContext } from '../workers/connection.js';
import type { OperationContext } from './operation.js';

const NETWORK_ERROR_CODES =
  /^(?:ECONNREFUSED|ECONNRESET|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH)$/;
/**
 * Lost connections, exhausted resources, shutdowns and cancellations, a read-only standby, serialization failures and
 * deadlocks.
 */
const TRANSIENT_SQL_STATES = /^(?:08...|53...|57...|25006|40001|40P01)$/;
/** The pg driver gives these errors no code. */
const POSTGRES_CONNECTION_MESSAGES =
  /^(?:Connection terminated|timeout exceeded when trying to connect|Client has encountered a conn)/;
/** gRPC's DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED and UNAVAILABLE. */
const TRANSIENT_GRPC_STATUSES: unknown[] = [4, 8, 14];

function findUnavailableService(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  const { code, syscall } = error as { code?: unknown; syscall?: string };
  if (TRANSIENT_GRPC_STATUSES.includes(code) || error.message === 'Failed to connect before the deadline')
    return 'Temporal';
  const unreachable = NETWORK_ERROR_CODES.test(String(code)) || syscall === 'connect';
  if (unreachable || TRANSIENT_SQL_STATES.test(String(code)) || POSTGRES_CONNECTION_MESSAGES.test(error.message))
    return 'Postgres';
  return findUnavailableService(error.cause);
}

const createUnavailableError = (service: string, cause: unknown) =>
  new UserError('unavailable', `${service} is unavailable. Try again shortly.`, { cause });

/** Returns an `unavailable` UserError if `cause` comes from a Postgres or Temporal outage. */
export function toUnavailableError(cause: unknown): UserError | undefined {
  const service = findUnavailableService(cause);
  return service ? createUnavailableError(service, cause) : undefined;
}

const PROBE_TIMEOUT_MS = 3000;

/**
 * Returns the Temporal context after a successful probe. Without the probe, the client would keep retrying while the
 * caller waits.
 */
export async function requireTemporal(context: OperationContext): Promise<TemporalContext> {
  const temporalContext = await context.getTemporalContext();
  const { client } = temporalContext;
  try {
    await client.withDeadline(Date.now() + PROBE_TIMEOUT_MS, () => client.workflowService.getSystemInfo({}));
  } catch (cause) {
    throw createUnavailableError('Temporal', cause);
  }
  return temporalContext;
}
