import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { TestWorkflowEnvironment } from '@temporalio/testing';
import pg from 'pg';
import { inject, vi } from 'vitest';
import { startPglite } from '../../src/embedded/pglite.js';
import { definePostgresServer, getDatabaseUrl } from '../../src/embedded/postgres.js';
import { ensurePostgres, getPostgresInstallCommand } from '../../src/embedded/programs.js';
import { startServer } from '../../src/embedded/server.js';
import { defineTemporalServer, getEmbeddedTemporalService, SEARCH_ATTRIBUTES } from '../../src/embedded/temporal.js';

export { generateHomePath } from './homes.js';

const home = inject('runHome');
const taskContext = { log: (line: string) => void process.stderr.write(`${line}\n`) };
const generateUniqueName = () => `test_${randomBytes(6).toString('hex')}`;

/** False on PGlite. Guard tests that need several sessions or persistent state with `test.skipIf(!hasRealPostgres)`. */
export const hasRealPostgres = (await ensurePostgres({}, taskContext)) !== undefined;

if (!hasRealPostgres) {
  const advice = `No Postgres was found. To install it: ${getPostgresInstallCommand()}`;
  if (process.env.CI === 'true') throw new Error(`CI must not skip tests. ${advice}`);
  taskContext.log(`These tests run on PGlite, and those that need a real Postgres are skipped. ${advice}`);
}

/** Runs one statement on a new connection. */
export async function runQuery(url: string, statement: string) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(statement)).rows;
  } finally {
    await client.end();
  }
}

/** Creates an empty database on the run's shared Postgres. */
export async function createDatabase(): Promise<{ url: string; drop(): Promise<void> }> {
  if (!hasRealPostgres) {
    const { url, close } = await startPglite(home);
    return { url, drop: close };
  }
  const server = definePostgresServer(home, false);
  const adminUrl = getDatabaseUrl(server, await startServer(server, taskContext));
  const name = generateUniqueName();
  await runQuery(adminUrl, `create database ${name} template template0`);
  const url = new URL(adminUrl);
  url.pathname = name;
  // Force only as a fallback: it would send an error to connections that a pool has just begun to close.
  const drop = () =>
    runQuery(adminUrl, `drop database if exists ${name}`).catch(() =>
      runQuery(adminUrl, `drop database ${name} (force)`),
    );
  return { url: url.href, drop: async () => void (await drop()) };
}

/**
 * Creates a namespace with the search attributes on the run's shared Temporal server, so tests may reuse workflow ids
 * and task queues. Pass `environment.namespace` to workers, and call `teardown()` at the end.
 */
export async function createTemporalEnvironment(): Promise<TestWorkflowEnvironment> {
  const [record, { TestWorkflowEnvironment }] = await Promise.all([
    startServer(defineTemporalServer(home, false), taskContext),
    import('@temporalio/testing'),
  ]);
  const { address } = getEmbeddedTemporalService(record).connectionOptions;
  const namespace = generateUniqueName();
  const environment = await TestWorkflowEnvironment.createFromExistingServer({ address, namespace });
  const { workflowService, operatorService } = environment.connection;
  await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
  const types = { Keyword: 2, KeywordList: 7 };
  const searchAttributes = Object.fromEntries(
    Object.entries(SEARCH_ATTRIBUTES).map(([name, type]) => [name, types[type]]),
  );
  const waitOptions = { timeout: 30_000, interval: 50 };
  await vi.waitFor(() => operatorService.addSearchAttributes({ namespace, searchAttributes }), waitOptions);
  await vi.waitFor(() => environment.client.workflow.count('SpanledgerKind = "case"'), waitOptions);
  return environment;
}

export const CLI_PATH = join(import.meta.dirname, '../../dist/src/cli/main.js');

/** Starts the built CLI. Unless `env` overrides it, all commands of one test file share one home. */
export const spawnCli = (args: string[], env: NodeJS.ProcessEnv = {}) =>
  spawn(process.execPath, [CLI_PATH, ...args], { env: { ...process.env, ...env } });

/** Runs the built CLI to completion. A failure is returned, not thrown. */
export async function runCli(args: string[], env: NodeJS.ProcessEnv = {}, input: string | Uint8Array = '') {
  const child = spawnCli(args, env);
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code: code as number | null, stdout, stderr };
}
