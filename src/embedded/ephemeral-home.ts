import { lstatSync, mkdtempSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { definePostgresServer } from './postgres.js';
import { CURRENT_PROCESS_ID, isRunning, type ProcessId, stopProcess } from './processes.js';
import { readServerRecord } from './server.js';
import { defineTemporalServer } from './temporal.js';

/**
 * The name of an ephemeral home contains its owner's process id, so that a later command can tell that it is abandoned.
 */
const HOME_NAME_PATTERN = /^spanledger-(\d+-[0-9a-f]{8})-\w+$/;

export const createEphemeralHome = (): string => mkdtempSync(join(tmpdir(), `spanledger-${CURRENT_PROCESS_ID}-`));

export async function removeEphemeralHome(home: string): Promise<void> {
  const stopping = [definePostgresServer(home, false), defineTemporalServer(home, false)].map((server) => {
    const record = readServerRecord(server);
    return record && stopProcess(record.process, server.stopSequence);
  });
  await Promise.all(stopping);
  await rm(home, { recursive: true, force: true, maxRetries: 5 });
}

/** Lists the current user's ephemeral homes, each with its owner process. */
export function listEphemeralHomes(): { home: string; owner: ProcessId }[] {
  return readdirSync(tmpdir()).flatMap((name) => {
    const [home, owner] = [join(tmpdir(), name), HOME_NAME_PATTERN.exec(name)?.[1]];
    if (!owner) return [];
    const stats = lstatSync(home, { throwIfNoEntry: false });
    return stats?.isDirectory() && stats.uid === process.getuid?.() ? [{ home, owner }] : [];
  });
}

/** Stops the servers and deletes the files of ephemeral runs that were killed. */
export async function removeAbandonedHomes(): Promise<void> {
  const abandoned = listEphemeralHomes().filter(({ owner }) => !isRunning(owner));
  await Promise.all(abandoned.map(({ home }) => removeEphemeralHome(home)));
}
