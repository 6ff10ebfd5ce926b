import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Client, Connection } from '@temporalio/client';
import { onTestFinished, vi } from 'vitest';
import { getPid, isRunning } from '../../src/embedded/processes.js';
import { openServices } from '../../src/embedded/services.js';
import { generateHomePath } from '../support/services.js';

export const PROJECT_ROOT = join(import.meta.dirname, '../..');

export const waitUntil = (assertion) => vi.waitFor(assertion, { timeout: 60_000, interval: 25 });

export function useFreshHome() {
  const home = generateHomePath();
  vi.stubEnv('SPANLEDGER_HOME', home);
  return home;
}

export async function openTestServices(options = {}) {
  const lines = [];
  const services = await openServices({
    state: 'persistent',
    temporal: false,
    log: (line) => lines.push(line),
    ...options,
  });
  onTestFinished(services.close);
  return { ...services, lines };
}

/** Opens the services in a child process that leads its own process group, like a shell job. */
export function startCommand(options = {}, { root = PROJECT_ROOT, ...spawnOptions } = {}) {
  const args = [
    join(root, 'test/embedded/open-services.mjs'),
    join(root, 'dist/src/embedded/services.js'),
    JSON.stringify({ state: 'persistent', temporal: false, ...options }),
  ];
  const child = spawn(process.execPath, args, { detached: true, stdio: ['pipe', 'pipe', 'inherit'], ...spawnOptions });
  const ended = once(child, 'exit');
  const end = () => {
    child.stdin.end();
    return ended;
  };
  onTestFinished(end);
  const firstLine = once(createInterface(child.stdout), 'line');
  const opened = async () => {
    const line = await Promise.race([firstLine.then(([line]) => line), ended.then(() => undefined)]);
    if (!line) throw new Error('The command exited before it opened the services');
    return JSON.parse(line);
  };
  return { pid: child.pid, opened, ended, end };
}

export function readRecordFile(home, server) {
  const file = join(home, server, 'server.json');
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}

export const getServerIds = (home) =>
  ['postgres', 'temporal'].flatMap((name) => readRecordFile(home, name)?.process ?? []);

export async function killProcess(id) {
  process.kill(getPid(id), 'SIGKILL');
  await vi.waitUntil(() => !isRunning(id), { timeout: 60_000 });
}

export async function withTemporal({ temporal }, work) {
  const connection = await Connection.connect(temporal.connectionOptions);
  try {
    return await work(new Client({ connection, namespace: temporal.namespace }));
  } finally {
    await connection.close();
  }
}
