import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { findFreePort } from '../../src/embedded/ports.js';
import { createInflatedTrace } from '../support/ledger.js';
import { createDatabase, createTemporalEnvironment, hasRealPostgres, runCli, runQuery } from '../support/services.js';

const PGBOUNCER = ['pgbouncer', '/usr/sbin/pgbouncer'].find((path) => spawnSync(path, ['--version']).status === 0);
if (!PGBOUNCER && process.env.CI === 'true') throw new Error('CI skips no test, and pgbouncer is not installed.');

/** Starts PgBouncer in transaction mode, and returns the URL of `databaseUrl` through it. */
async function startPgBouncer(databaseUrl: string, directory: string) {
  const url = new URL(databaseUrl);
  const port = await findFreePort();
  writeFileSync(join(directory, 'users.txt'), `"${url.username}" "${url.password}"\n`);
  writeFileSync(
    join(directory, 'pgbouncer.ini'),
    `[databases]\n* = host=${url.hostname} port=${url.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}
unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = ${directory}/users.txt
pool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\n`,
  );
  const userArguments = process.getuid?.() === 0 ? ['--user', 'nobody'] : [];
  const child = spawn(PGBOUNCER, [...userArguments, join(directory, 'pgbouncer.ini')], { stdio: 'ignore' });
  const closed = once(child, 'close');
  onTestFinished(async () => void (child.kill('SIGQUIT') && (await closed)));
  url.port = String(port);
  await vi.waitFor(() => runQuery(url.href, 'select 1'), { timeout: 30_000 });
  return url.href;
}

/** Keeps other clients busy, so that consecutive statements of one client reach different server connections. */
function startBusyClients(url: string) {
  const pool = new pg.Pool({ connectionString: url });
  let isStopped = false;
  const clients = Array.from({ length: 4 }, async () => {
    while (!isStopped) await pool.query('select pg_sleep(0.02)');
  });
  onTestFinished(async () => {
    isStopped = true;
    await Promise.all(clients);
    await pool.end();
  });
}

test.skipIf(!hasRealPostgres || !PGBOUNCER)('commands work through PgBouncer in transaction mode', async () => {
  const [database, temporal] = await Promise.all([createDatabase(), createTemporalEnvironment()]);
  const directory = mkdtempSync(join(tmpdir(), 'spanledger-pgbouncer-'));
  chmodSync(directory, 0o755);
  onTestFinished(async () => {
    rmSync(directory, { recursive: true });
    await Promise.all([database.drop(), temporal.teardown()]);
  });
  const pooledUrl = await startPgBouncer(database.url, directory);
  startBusyClients(pooledUrl);
  const env = { DATABASE_URL: pooledUrl, TEMPORAL_ADDRESS: temporal.address, TEMPORAL_NAMESPACE: temporal.namespace };
  const runCommand = async (...args: string[]) => {
    const { code, stdout, stderr } = await runCli([...args, '--json'], env);
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  };

  await Promise.all([runCommand('report'), runCommand('report')]);
  const file = join(directory, 'traces.json');
  writeFileSync(file, encodeOtlpSpans(createInflatedTrace(), 'json'));
  expect((await runCommand('reconcile', file)).usd.held).toBe('0.1075');
  await runCommand('cases', 'accept', 'C1', '--as', 'retriever');
  expect((await runCommand('report')).billedUsd.retriever).toBe('0.0975');
  await runCommand('verify');

  const advisoryLocks = `select from pg_locks join pg_database on oid = database
    where locktype = 'advisory' and datname = current_database()`;
  expect(await runQuery(database.url, advisoryLocks)).toEqual([]);
});
