import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** `PID-HASH`. The hash is of the start time, so a later process with the same pid has a different id. */
export type ProcessId = string;

export const POLL_INTERVAL_MS = 10;

export const getPid = (id: ProcessId): number => Number.parseInt(id, 10);

const isMissingProcessError = (error: unknown): boolean => {
  const { code, status } = error as { code?: string; status?: number };
  return code === 'ENOENT' || code === 'ESRCH' || status === 1;
};

function readProcessStatus(pid: number): { state: string; startTime: string } {
  if (process.platform === 'linux') {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const bootId = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8');
    // A zombie whose other threads are still exiting holds its files and ports, so it counts as running.
    return { state: fields[17] === '1' ? (fields[0] ?? '') : 'R', startTime: `${bootId}${fields[19]}` };
  }
  const env = { LC_ALL: 'C', TZ: 'UTC' };
  const line = execFileSync('/bin/ps', ['-o', 'state=,lstart=', '-p', `${pid}`], { encoding: 'utf8', env });
  const [state = '', ...startTime] = line.trim().split(/\s+/);
  return { state, startTime: startTime.join(' ') };
}

/** Returns the id of a running process, or undefined if it has exited or is a zombie. */
export function getProcessId(pid: number): ProcessId | undefined {
  if (!(pid > 0)) return undefined;
  try {
    const { state, startTime } = readProcessStatus(pid);
    if (state.startsWith('Z')) return undefined;
    return `${pid}-${createHash('sha256').update(startTime).digest('hex').slice(0, 8)}`;
  } catch (error) {
    if (isMissingProcessError(error)) return undefined;
    throw error;
  }
}

export const CURRENT_PROCESS_ID = getProcessId(process.pid) as ProcessId;

export const isRunning = (id: ProcessId): boolean => getProcessId(getPid(id)) === id;

/** The signals to send in order, each with the time to wait for the process to exit. */
export type StopSequence = readonly (readonly [signal: NodeJS.Signals, graceMs: number])[];

export async function stopProcess(id: ProcessId, sequence: StopSequence): Promise<void> {
  for (const [signal, graceMs] of [...sequence, ['SIGKILL', 30_000] as const]) {
    if (!isRunning(id)) return;
    try {
      process.kill(getPid(id), signal);
    } catch (error) {
      if (!isMissingProcessError(error)) throw error;
    }
    const deadline = performance.now() + graceMs;
    while (isRunning(id) && performance.now() < deadline) await sleep(POLL_INTERVAL_MS);
  }
  if (isRunning(id)) throw new Error(`Process ${getPid(id)} did not exit after SIGKILL`);
}
