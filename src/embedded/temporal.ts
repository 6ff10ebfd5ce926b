import { join } from 'node:path';
import type { TemporalService } from '../workers/temporal-service.js';
import { isListening, LOOPBACK } from './ports.js';
import { ensureTemporal } from './programs.js';
import type { ServerDefinition, ServerRecord } from './server.js';

const NAMESPACE = 'default';
const DAY_SECONDS = 86_400;
const RETENTION_DAYS = 90;

export const SEARCH_ATTRIBUTES = {
  SpanledgerPeriod: 'Keyword',
  SpanledgerKind: 'Keyword',
  SpanledgerState: 'Keyword',
  SpanledgerPrincipal: 'KeywordList',
};

/** Without the first three, timers have a floor of 1 s and each activity in a sequence waits 100 ms. */
const DYNAMIC_CONFIG = {
  'history.transferProcessorMaxPollRPS': 1000,
  'history.timerProcessorMaxPollRPS': 1000,
  'history.timerProcessorMaxTimeShift': '"10ms"',
  'system.namespaceCacheRefreshInterval': '"1s"',
  // Otherwise the server reports its version to Temporal Technologies.
  'frontend.enableServerVersionCheck': 'false',
};

const toFlagArguments = (flag: string, values: Record<string, string | number>): string[] =>
  Object.entries(values).flatMap(([name, value]) => [flag, `${name}=${value}`]);

/**
 * Raises the development server's default retention of one day, and keeps any other value. Returns false if the server
 * is not ready.
 */
async function configureNamespace(address: string): Promise<boolean> {
  const { Connection, isGrpcServiceError } = await import('@temporalio/client');
  const connection = Connection.lazy({ address, interceptors: [] });
  const { workflowService } = connection;
  try {
    return await connection.withDeadline(Date.now() + 5_000, async () => {
      const { config } = await workflowService.describeNamespace({ namespace: NAMESPACE });
      const retention = config?.workflowExecutionRetentionTtl;
      if (retention?.seconds?.equals(DAY_SECONDS)) {
        const workflowExecutionRetentionTtl = { seconds: retention.seconds.multiply(RETENTION_DAYS) };
        await workflowService.updateNamespace({ namespace: NAMESPACE, config: { workflowExecutionRetentionTtl } });
      }
      return true;
    });
  } catch (error) {
    if (isGrpcServiceError(error)) return false;
    throw error;
  } finally {
    await connection.close();
  }
}

export function defineTemporalServer(home: string, persistent: boolean): ServerDefinition {
  const directory = join(home, 'temporal');
  return {
    name: 'Temporal',
    directory,
    portCount: 2,
    // A graceful stop waits for open long polls. Everything acknowledged is already in SQLite, so SIGKILL loses
    // nothing.
    stopSequence: [],

    async prepare(_previous, context) {
      return {
        program: await ensureTemporal(context),
        args: ([port, uiPort]) => [
          ...['server', 'start-dev', '--ip', LOOPBACK, '--port', `${port}`, '--ui-port', `${uiPort}`],
          ...['--db-filename', join(directory, 'temporal.db'), '--log-level', 'error'],
          // The server has no HOME, from which the default paths would be derived.
          ...['--env-file', join(directory, 'temporal.yaml'), '--config-file', join(directory, 'temporal.toml')],
          ...toFlagArguments('--sqlite-pragma', { journal_mode: 'WAL', synchronous: persistent ? 'FULL' : 'OFF' }),
          ...toFlagArguments('--dynamic-config-value', DYNAMIC_CONFIG),
          ...toFlagArguments('--search-attribute', SEARCH_ATTRIBUTES),
        ],
      };
    },

    async isReady({ ports }) {
      // The client is slow to load, so it loads while the server starts.
      const [listening] = await Promise.all([Promise.all(ports.map(isListening)), import('@temporalio/client')]);
      return listening.every(Boolean) && configureNamespace(`${LOOPBACK}:${ports[0]}`);
    },
  };
}

export function getEmbeddedTemporalService({ ports: [port, uiPort] }: ServerRecord): TemporalService {
  return {
    connectionOptions: { address: `${LOOPBACK}:${port}` },
    namespace: NAMESPACE,
    uiUrl: `http://${LOOPBACK}:${uiPort}`,
  };
}
