import fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { isRunning } from '../../src/embedded/processes.js';
import { loadExternalTemporal } from '../../src/workers/temporal-service.js';
import { createDatabase, createTemporalEnvironment, hasRealPostgres, runQuery } from '../support/services.js';
import { getServerIds, openTestServices, readRecordFile, startCommand, useFreshHome, withTemporal } from './support.js';

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(!hasRealPostgres)('persistent state', () => {
  test('survives a restart, on private and durable servers', async () => {
    const home = useFreshHome();
    const first = await openTestServices({ temporal: true });
    await runQuery(first.databaseUrl, 'create table kept as select 7 as n');
    const searchAttributes = { SpanledgerKind: ['case'], SpanledgerPrincipal: ['planner'] };
    await withTemporal(first, ({ workflow }) =>
      workflow.start('waits', { workflowId: 'kept', taskQueue: 'none', searchAttributes }),
    );
    await first.close();
    expect(getServerIds(home).map(isRunning)).toEqual([false, false]);

    const second = await openTestServices({ temporal: true });
    expect(second.temporal).toEqual(first.temporal);
    expect(await runQuery(second.databaseUrl, 'select n from kept')).toEqual([{ n: 7 }]);
    await withTemporal(second, async ({ workflow, workflowService }) => {
      expect((await workflow.getHandle('kept').describe()).status.name).toBe('RUNNING');
      const { config } = await workflowService.describeNamespace({ namespace: 'default' });
      expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(90 * 86_400);
    });
    expect((await fetch(second.temporal.uiUrl)).status).toBe(200);

    const expected = {
      fsync: 'on',
      synchronous_commit: 'on',
      full_page_writes: 'on',
      listen_addresses: '127.0.0.1',
      server_encoding: 'UTF8',
      TimeZone: 'UTC',
    };
    const settings = await runQuery(second.databaseUrl, 'select name, setting from pg_settings');
    expect(Object.fromEntries(settings.map(({ name, setting }) => [name, setting]))).toMatchObject(expected);
    const wrongPasswordUrl = Object.assign(new URL(second.databaseUrl), { password: 'guess' });
    await expect(runQuery(wrongPasswordUrl.href, 'select 1')).rejects.toThrow('password authentication failed');
    for (const path of ['postgres', 'postgres/cluster/password', 'temporal']) {
      expect(fs.statSync(join(home, path)).mode & 0o077).toBe(0);
    }
    const { pgDump, temporal } = await second.findPrograms();
    expect([pgDump, temporal].map(fs.existsSync)).toEqual([true, true]);
  });

  test('commands that start together share servers, and the last user of each stops it', async () => {
    const home = useFreshHome();
    const commands = [true, true, false].map((temporal) => startCommand({ temporal }));
    const opened = await Promise.all(commands.map((command) => command.opened()));
    expect(new Set(opened.map(({ databaseUrl }) => databaseUrl)).size).toBe(1);
    expect(opened[1].temporal).toEqual(opened[0].temporal);

    const running = [];
    for (const command of commands) {
      await command.end();
      running.push(getServerIds(home).map(isRunning));
    }
    expect(running).toEqual([
      [true, true],
      [true, false],
      [false, false],
    ]);
  });

  test('a command that needs no Temporal starts none, and picks another port if its port is in use', async () => {
    const home = useFreshHome();
    await (await openTestServices()).close();
    expect(fs.readdirSync(home)).toEqual(['postgres']);

    const [port] = readRecordFile(home, 'postgres').ports;
    const conflictingServer = createServer().listen(port, '127.0.0.1');
    onTestFinished(() => void conflictingServer.close());
    const { databaseUrl } = await openTestServices();
    expect(await runQuery(databaseUrl, 'show port')).not.toEqual([{ port: `${port}` }]);
  });

  test("a start failure includes the server's log, and stops the other server", async () => {
    const home = useFreshHome();
    await (await openTestServices()).close();
    fs.appendFileSync(join(home, 'postgres/cluster/data/postgresql.conf'), 'no_such_setting = 1\n');
    await expect(openTestServices({ temporal: true })).rejects.toThrow(/Postgres did not start.*no_such_setting/s);
    expect(getServerIds(home).filter(isRunning)).toEqual([]);
  });

  test('Temporal may be external while Postgres is embedded', async () => {
    const home = useFreshHome();
    const environment = await createTemporalEnvironment();
    onTestFinished(() => environment.teardown());
    vi.stubEnv('TEMPORAL_ADDRESS', environment.address);
    vi.stubEnv('TEMPORAL_NAMESPACE', environment.namespace);
    const services = await openTestServices({ temporal: true });
    expect(await withTemporal(services, ({ workflow }) => workflow.count())).toMatchObject({ count: 0 });
    expect(services.temporal.namespace).toBe(environment.namespace);
    expect(fs.readdirSync(home)).toEqual(['postgres']);
  });
});

test('Postgres may be external while Temporal is embedded', async () => {
  const home = useFreshHome();
  const { url, drop } = await createDatabase();
  onTestFinished(drop);
  vi.stubEnv('DATABASE_URL', url);
  expect(await openTestServices({ temporal: true })).toMatchObject({ databaseUrl: url, embedded: { postgres: false } });
  expect(fs.readdirSync(home)).toEqual(['temporal']);
});

test('ephemeral state ignores every setting and is deleted on close', async () => {
  const home = useFreshHome();
  for (const name of ['DATABASE_URL', 'TEMPORAL_ADDRESS', 'TEMPORAL_NAMESPACE', 'TEMPORAL_PROFILE', 'TEMPORAL_TLS']) {
    vi.stubEnv(name, 'unusable://');
  }
  const services = await openTestServices({ state: 'ephemeral', temporal: true });
  expect(await runQuery(services.databaseUrl, 'select 1 as n')).toEqual([{ n: 1 }]);
  expect(await withTemporal(services, ({ workflow }) => workflow.count())).toMatchObject({ count: 0 });
  const ids = getServerIds(services.home);
  await services.close();
  expect(ids.filter(isRunning)).toEqual([]);
  expect([home, services.home].filter(fs.existsSync)).toEqual([]);
});

describe('with no Postgres', () => {
  test('ephemeral state runs on PGlite and logs that', async () => {
    vi.stubEnv('SPANLEDGER_POSTGRES', 'pglite');
    const { databaseUrl, pglite, lines } = await openTestServices({ state: 'ephemeral' });
    expect(pglite).toBe(true);
    expect(lines.join()).toContain('PGlite');
    expect(await runQuery(databaseUrl, 'select sum(n)::text from unnest(array[1, 2]) n')).toEqual([{ sum: '3' }]);
  });

  test('persistent state is rejected with installation instructions', async () => {
    const home = useFreshHome();
    vi.stubEnv('SPANLEDGER_POSTGRES', 'pglite');
    await expect(openTestServices({ temporal: true })).rejects.toThrow(/install postgresql.*check FILE.*demo FILE/);
    expect(getServerIds(home).filter(isRunning)).toEqual([]);
  });
});

describe('settings', () => {
  test('an API key turns on TLS, and empty variables count as unset', async () => {
    vi.stubEnv('TEMPORAL_ADDRESS', 'cluster.example:7233');
    vi.stubEnv('TEMPORAL_API_KEY', 'key');
    vi.stubEnv('TEMPORAL_NAMESPACE', '');
    vi.stubEnv('TEMPORAL_UI_URL', 'https://ui.example/');
    expect(await loadExternalTemporal()).toEqual({
      connectionOptions: { address: 'cluster.example:7233', apiKey: 'key', tls: true },
      namespace: 'default',
      uiUrl: 'https://ui.example',
    });
  });

  test('reads a profile, and does not quote an invalid one', async () => {
    const file = join(useFreshHome(), 'temporal.toml');
    fs.mkdirSync(process.env.SPANLEDGER_HOME, { recursive: true });
    vi.stubEnv('TEMPORAL_CONFIG_FILE', file);
    vi.stubEnv('TEMPORAL_PROFILE', 'prod');
    fs.writeFileSync(file, '[profile.prod]\naddress = "cluster.example:7233"\nnamespace = "ledger"\n');
    expect(await loadExternalTemporal()).toMatchObject({ namespace: 'ledger' });
    fs.writeFileSync(file, '[profile.prod]\napi_key = "secret\n');
    await expect(loadExternalTemporal()).rejects.toThrow(/^Cannot use the Temporal settings(?!.*secret)/s);
  });

  test.each([
    ['DATABASE_URL', 'mysql://user:secret@db/ledger', /^DATABASE_URL must look like(?!.*secret)/],
    ['TEMPORAL_ADDRESS', 'https://cluster.example', /HOST:PORT/],
    ['SPANLEDGER_HOME', import.meta.filename, /Set SPANLEDGER_HOME to a writable directory/],
  ])('the error names an invalid %s', async (name, value, message) => {
    vi.stubEnv(name, value);
    await expect(openTestServices({ temporal: true })).rejects.toThrow(message);
  });
});
