import { once } from 'node:events';
import { constants } from 'node:os';
import { UserError } from '../common/errors.js';
import { sleepUnlessAborted } from '../common/timeout.js';
import { describeFailure } from './failure.js';
import { flushOutput, printDiagnostic } from './output.js';

// The process lifecycle of a command. On any exit, acquired resources are released in reverse order.

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** How long in-flight work may take to finish at exit. Abandoning it is safe: the next run resumes it. */
const SHUTDOWN_TIMEOUT_MS = 10_000;

const SIGNAL_EXIT_BASE = 128;

const cleanupTasks: (() => Promise<unknown>)[] = [];
const forcedExit = new AbortController();
let shutdown: Promise<never> | undefined;
let resolveStopRequest: (() => void) | undefined;

/** Opens a resource and registers `close` to run at exit, even if the exit begins while it is still opening. */
export function acquireResource<T>(open: () => Promise<T>, close: (resource: T) => Promise<unknown>): Promise<T> {
  if (shutdown) return shutdown;
  const pendingResource = open();
  cleanupTasks.push(() => pendingResource.then(close, () => {}));
  return pendingResource;
}

/**
 * Like `acquireResource`, for a connection or worker that may hang. The exit waits for `close` until
 * SHUTDOWN_TIMEOUT_MS or a second stop signal.
 */
export function acquireResourceWithTimeout<T>(
  open: () => Promise<T>,
  close: (resource: T) => Promise<unknown>,
): Promise<T> {
  if (shutdown) return shutdown;
  const pendingResource = open();
  const waitForTimeout = () => sleepUnlessAborted(SHUTDOWN_TIMEOUT_MS, forcedExit.signal);
  cleanupTasks.push(() => Promise.race([pendingResource.then(close).catch(() => {}), waitForTimeout()]));
  return pendingResource;
}

/** Resolves on the next stop signal, which then counts as success. For commands that run until they are stopped. */
export const waitForStopSignal = (): Promise<void> =>
  new Promise((resolve) => {
    resolveStopRequest = resolve;
    // Signal handlers alone do not keep a process alive.
    setInterval(() => {}, 2 ** 30);
  });

/** Only the first call takes effect, so errors caused by the shutdown itself are not reported. */
function shutDown(code: number, failure?: unknown): Promise<never> {
  shutdown ??= (async () => {
    const failures = failure === undefined ? [] : [failure];
    for (const cleanup of cleanupTasks.reverse()) await cleanup().catch((error) => failures.unshift(error));
    for (const error of failures) for (const line of describeFailure(error)) printDiagnostic(line);
    // After a signal, do not wait for a stalled reader.
    if (code < SIGNAL_EXIT_BASE) await Promise.race([flushOutput(), once(forcedExit.signal, 'abort')]);
    process.exit(code || (failures.length > 0 ? 1 : 0));
  })();
  return shutdown;
}

export const handleFatalError = (error: unknown): Promise<never> => shutDown(1, error);

function handleStopSignal(signal: (typeof STOP_SIGNALS)[number]): void {
  if (shutdown) forcedExit.abort();
  else if (resolveStopRequest) resolveStopRequest();
  else
    void shutDown(
      SIGNAL_EXIT_BASE + constants.signals[signal],
      new UserError('unavailable', `Interrupted by ${signal}.`),
    );
  resolveStopRequest = undefined;
}

export function runAndExit(command: () => Promise<unknown>): Promise<never> {
  for (const signal of STOP_SIGNALS) process.on(signal, handleStopSignal);
  process.on('uncaughtException', handleFatalError).on('unhandledRejection', handleFatalError);
  // EPIPE means that a reader such as `head` has exited, which is not a failure. Other write errors, such as ENOSPC,
  // are.
  process.stdout.on('error', (error: NodeJS.ErrnoException) =>
    error.code === 'EPIPE' ? shutDown(0) : handleFatalError(error),
  );
  process.stderr.on('error', () => {});
  return command().then(() => shutDown(Number(process.exitCode ?? 0)), handleFatalError);
}
