import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { IS_ROOT } from '../../src/embedded/directories.js';
import { getPid, getProcessId, isRunning } from '../../src/embedded/processes.js';
import { hasRealPostgres, runQuery } from '../support/services.js';
import {
  getServerIds,
  killProcess,
  openTestServices,
  PROJECT_ROOT,
  readRecordFile,
  startCommand,
  useFreshHome,
  waitUntil,
  withTemporal,
} from './support.js';

afterEach(() => vi.unstubAllEnvs());

async function startAndKillCommand(options, spawnOptions) {
  const command = startCommand(options, spawnOptions);
  const services = await command.opened();
  const ids = getServerIds(services.home);
  process.kill(command.pid, 'SIGKILL');
  await command.ended;
  return { ...services, ids };
}

describe.skipIf(!hasRealPostgres)('after a signal', () => {
  test.each(['SIGINT', 'SIGTERM'])('%s to the process group causes a clean shutdown', async (signal) => {
    const home = useFreshHome();
    const command = startCommand({ temporal: true });
    await command.opened();
    process.kill(-command.pid, signal);
    expect(await command.ended).toEqual([0, null]);
    expect(getServerIds(home).map(isRunning)).toEqual([false, false]);
    expect(fs.existsSync(join(home, 'postgres/cluster/data/postmaster.pid'))).toBe(false);
  });

  test('SIGINT during the first start leaves no server running, and a usable home', async () => {
    const home = useFreshHome();
    const command = startCommand({ temporal: true });
    await waitUntil(() => expect(readRecordFile(home, 'temporal')).toBeDefined());
    process.kill(-command.pid, 'SIGINT');
    await command.ended;
    expect(getServerIds(home).filter(isRunning)).toEqual([]);
    expect(await runQuery((await openTestServices()).databaseUrl, 'select 1 as n')).toEqual([{ n: 1 }]);
  });

  test('the next command reuses the server that it needs from a killed command, and stops the other', async () => {
    const home = useFreshHome();
    const { ids } = await startAndKillCommand({ temporal: true });
    expect(ids.map(isRunning)).toEqual([true, true]);
    const next = await openTestServices();
    expect(getServerIds(home)).toEqual(ids);
    expect(ids.map(isRunning)).toEqual([true, false]);
    await next.close();
    expect(ids.map(isRunning)).toEqual([false, false]);
  });

  test('the next command removes the ephemeral state of a killed command, but not of a running one', async () => {
    const live = await openTestServices({ state: 'ephemeral' });
    const { home, ids } = await startAndKillCommand({ state: 'ephemeral', temporal: true });
    await openTestServices({ state: 'ephemeral' });
    expect(fs.existsSync(home)).toBe(false);
    await waitUntil(() => expect(ids.map(isRunning)).toEqual([false, false]));
    expect(await runQuery(live.databaseUrl, 'select 1 as n')).toEqual([{ n: 1 }]);
  });

  test('a process that reuses the pid of a dead server is neither trusted nor signalled', async () => {
    const home = useFreshHome();
    const { ids, databaseUrl } = await startAndKillCommand();
    await runQuery(databaseUrl, 'create table kept as select 7 as n');
    await killProcess(ids[0]);

    const { uid } = fs.statSync(join(home, 'postgres/cluster'));
    const unrelatedProcess = spawn('sleep', ['600'], { uid, cwd: '/' });
    onTestFinished(() => void unrelatedProcess.kill());
    for (const file of ['server.json', 'cluster/data/postmaster.pid'].map((name) => join(home, 'postgres', name))) {
      fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace(`${getPid(ids[0])}`, `${unrelatedProcess.pid}`));
    }
    const next = await openTestServices();
    expect(await runQuery(next.databaseUrl, 'select n from kept')).toEqual([{ n: 7 }]);
    await next.close();
    expect(getProcessId(unrelatedProcess.pid)).toBeDefined();
  });

  test('killed servers restart at the same addresses with all acknowledged writes', async () => {
    const home = useFreshHome();
    const services = await openTestServices({ temporal: true });
    await runQuery(services.databaseUrl, 'create table kept (round int)');
    for (const round of [1, 2]) {
      const workflowId = `round-${round}`;
      await runQuery(services.databaseUrl, `insert into kept values (${round})`);
      await withTemporal(services, ({ workflow }) => workflow.start('waits', { workflowId, taskQueue: 'none' }));
      await Promise.all(getServerIds(home).map(killProcess));
      await waitUntil(async () => expect(await runQuery(services.databaseUrl, 'table kept')).toHaveLength(round));
      await waitUntil(() => withTemporal(services, ({ workflow }) => workflow.getHandle(workflowId).describe()));
    }
    expect(services.lines).toContain('Postgres stopped unexpectedly. Starting it again.');
    await services.close();
    expect(getServerIds(home).map(isRunning)).toEqual([false, false]);
  });

  test("a copy of a running home never connects to the original's server", async () => {
    const home = useFreshHome();
    const original = await openTestServices({ temporal: true });
    const copy = useFreshHome();
    fs.cpSync(join(home, 'temporal/server.json'), join(copy, 'temporal/server.json'));
    const other = await openTestServices({ temporal: true });
    expect(other.temporal).not.toEqual(original.temporal);
    await other.close();
    expect(getServerIds(home).map(isRunning)).toEqual([true, true]);
  });

  test('servers are stopped even if their home was deleted while they ran', async () => {
    const home = useFreshHome();
    const services = await openTestServices({ temporal: true });
    const ids = getServerIds(home);
    fs.rmSync(home, { recursive: true, maxRetries: 5 });
    await services.close();
    expect(ids.map(isRunning)).toEqual([false, false]);
  });
});

// For a non-root user, the tests above already cover this.
test.runIf(IS_ROOT && hasRealPostgres)(
  'a non-root user runs Postgres, and root is denied access to its home',
  async () => {
    const root = fs.mkdtempSync(join(tmpdir(), 'ordinary-user-'));
    onTestFinished(() => fs.rmSync(root, { recursive: true, force: true }));
    const account = { uid: 65_534, gid: 65_534 };
    fs.chownSync(root, account.uid, account.gid);
    // The checkout may be in a directory that only root can enter.
    for (const path of [
      'package.json',
      'dist/src/embedded',
      'dist/src/common/errors.js',
      'dist/src/workers/temporal-service.js',
      'test/embedded/open-services.mjs',
    ]) {
      fs.cpSync(join(PROJECT_ROOT, path), join(root, path), { recursive: true });
    }
    const home = join(root, '.local/share/spanledger');
    const command = startCommand({}, { root, cwd: root, ...account, env: { HOME: root, PATH: process.env.PATH } });
    const services = await command.opened();
    expect(services.home).toBe(home);
    expect(await runQuery(services.databaseUrl, 'select 1 as n')).toEqual([{ n: 1 }]);

    vi.stubEnv('SPANLEDGER_HOME', home);
    await expect(openTestServices()).rejects.toThrow('belongs to user 65534');
    await command.end();
    expect(getServerIds(home).map(isRunning)).toEqual([false]);
  },
);
