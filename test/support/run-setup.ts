import type { TestProject } from 'vitest/node';
import {
  createEphemeralHome,
  listEphemeralHomes,
  removeAbandonedHomes,
  removeEphemeralHome,
} from '../../src/embedded/ephemeral-home.js';
import { definePostgresServer } from '../../src/embedded/postgres.js';
import { CURRENT_PROCESS_ID, getPid, isRunning } from '../../src/embedded/processes.js';
import { acquireServerLease, readServerRecord } from '../../src/embedded/server.js';
import { defineTemporalServer } from '../../src/embedded/temporal.js';

declare module 'vitest' {
  interface ProvidedContext {
    runHome: string;
  }
}

const listOwnHomes = () =>
  listEphemeralHomes().flatMap(({ home, owner }) => (owner === CURRENT_PROCESS_ID ? [home] : []));

/** SIGINT skips the teardown, and an exit handler cannot await. The next run deletes the files. */
function signalServers() {
  for (const server of listOwnHomes().flatMap((home) => [
    definePostgresServer(home, false),
    defineTemporalServer(home, false),
  ])) {
    const id = readServerRecord(server)?.process;
    if (id && isRunning(id)) process.kill(getPid(id), server.stopSequence[0]?.[0] ?? 'SIGKILL');
  }
}

/** Starts no server. The first test that needs one starts it in this home, where it runs until teardown. */
export default async function setup(project: TestProject) {
  await removeAbandonedHomes();
  const home = createEphemeralHome();
  acquireServerLease(definePostgresServer(home, false));
  acquireServerLease(defineTemporalServer(home, false));
  project.provide('runHome', home);
  process.on('exit', signalServers);
  return async () => void (await Promise.all(listOwnHomes().map(removeEphemeralHome)));
}
