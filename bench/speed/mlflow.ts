import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { findFreePort } from '../../src/embedded/ports.js';
import { createHttpExporter, sendAll } from './exporters.js';
import { measureSeconds } from './measure.js';
import { withServices } from './target.js';
import { loadRequests, type Traffic } from './traffic.js';

const START_ATTEMPTS = 240;

/**
 * `MLFLOW_BIN` is the bin directory of an environment with mlflow, psycopg2 and litellm. If unset, PATH is searched.
 */
export const findMlflow = (): string | undefined =>
  [process.env.MLFLOW_BIN, ...(process.env.PATH ?? '').split(delimiter)].find(
    (binDirectory) => binDirectory && existsSync(join(binDirectory, 'mlflow')),
  );

export interface Peer {
  version: string;
  /**
   * Spans per second, from the first request until the last response, by which time MLflow has stored and priced them.
   */
  measureRate(traffic: Traffic, connections: number): Promise<number>;
}

async function waitUntilHealthy(url: string): Promise<void> {
  for (let attempt = 0; attempt < START_ATTEMPTS; attempt++) {
    if ((await fetch(`${url}/health`).catch(() => undefined))?.ok) return;
    await sleep(500);
  }
  throw new Error(`MLflow at ${url} is not healthy after ${START_ATTEMPTS} attempts.`);
}

/** Runs MLflow at its best setting for two cores: two workers, on the same Postgres that Spanledger uses. */
export function withMlflow<T>(binDirectory: string, work: (peer: Peer) => Promise<T>): Promise<T> {
  return withServices(false, async ({ databaseUrl, home }) => {
    const env = {
      ...process.env,
      PATH: binDirectory + delimiter + process.env.PATH,
      MLFLOW_BACKEND_STORE_URI: databaseUrl.replace(/^\w+:/, 'postgresql+psycopg2:'),
      MLFLOW_DISABLE_TELEMETRY: 'true',
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: 'false',
      DO_NOT_TRACK: 'true',
      LITELLM_LOCAL_MODEL_COST_MAP: 'True',
    };
    const version = /[\d.]+/.exec(execFileSync('mlflow', ['--version'], { env, encoding: 'utf8' }))?.[0] ?? '';
    const port = await findFreePort();
    const url = `http://127.0.0.1:${port}`;
    const args = ['server', '--host', '127.0.0.1', '--port', `${port}`, '--workers', '2'];
    // Start a new process group, so that its workers are killed with it.
    const server = spawn('mlflow', args, { env, cwd: home, stdio: 'ignore', detached: true });
    const database = new pg.Pool({ connectionString: databaseUrl });
    const countStoredSpans = async () => Number((await database.query('select count(*) from spans')).rows[0].count);

    async function measureRate(traffic: Traffic, connections: number): Promise<number> {
      const [initialCount, bodies] = [await countStoredSpans(), await loadRequests(traffic)];
      const exporter = createHttpExporter(url, 'protobuf', { 'x-mlflow-experiment-id': '0' });
      const elapsedSeconds = await measureSeconds(() => sendAll(exporter, bodies, connections));
      const addedCount = (await countStoredSpans()) - initialCount;
      if (addedCount !== traffic.spans) throw new Error(`MLflow stored ${addedCount} of ${traffic.spans} spans.`);
      return traffic.spans / elapsedSeconds;
    }
    try {
      await waitUntilHealthy(url);
      return await work({ version, measureRate });
    } finally {
      await database.end();
      if (server.exitCode === null && process.kill(-(server.pid as number))) await once(server, 'exit');
    }
  });
}
