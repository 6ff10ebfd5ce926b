// The real stores that tests and benchmarks read from. They are too large for devDependencies, so
// scripts/install-engines.sh installs them into a cache directory.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const ENGINE_DIRECTORY = process.env.SPANLEDGER_ENGINES || join(homedir(), '.cache/spanledger/test-engines');
const START_TIMEOUT_MS = 60_000;

export const ENGINE_PATHS = {
  chdb: join(ENGINE_DIRECTORY, 'chdb/node_modules/chdb'),
  minio: join(ENGINE_DIRECTORY, 'conda/bin/minio'),
  jaeger: join(ENGINE_DIRECTORY, 'conda/bin/jaeger-all-in-one'),
};

/** Prints how to install a missing engine. */
export function hasEngine(name: keyof typeof ENGINE_PATHS): boolean {
  if (existsSync(ENGINE_PATHS[name])) return true;
  process.stderr.write(`Skipping what needs ${name}. To install it: scripts/install-engines.sh\n`);
  return false;
}

/** Serves `listener` on a free loopback port. */
export async function startHttpServer(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
    },
  };
}

/** Returns `HOST:PORT` on loopback, with a port that was free a moment ago. */
export async function findFreeAddress(): Promise<string> {
  await using server = await startHttpServer(() => {});
  return new URL(server.url).host;
}

/** Starts a program with only the given environment, and waits until `readyUrl` responds with success. */
export async function startProgram(path: string, args: string[], env: NodeJS.ProcessEnv, readyUrl: string) {
  const child = spawn(path, args, { env, stdio: 'ignore' });
  const stop = async () => void (child.kill('SIGKILL') && (await once(child, 'exit')));
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await fetch(readyUrl).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`${path} did not start: exit code ${child.exitCode}`);
    }
    await sleep(50);
  }
  return stop;
}
