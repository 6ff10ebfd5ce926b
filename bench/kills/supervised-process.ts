import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const LOG_TAIL_LINES = 15;

/** A long-running command that is restarted after each exit, as by a service manager. */
export class SupervisedProcess {
  /** The JSON line that the running process printed when it became ready. */
  ready: Record<string, string> | undefined;
  /** The log tail of each exit that `kill` did not cause. */
  readonly crashLogs: string[] = [];
  #child: ChildProcess | undefined;
  #stopped = false;
  readonly #running: Promise<void>;

  constructor(args: string[], env: NodeJS.ProcessEnv) {
    this.#running = this.#supervise([...args, '--json'], env);
  }

  kill(): void {
    this.ready = undefined;
    this.#child?.kill('SIGKILL');
  }

  stop(): Promise<void> {
    this.#stopped = true;
    this.kill();
    return this.#running;
  }

  async #supervise(args: string[], env: NodeJS.ProcessEnv): Promise<void> {
    while (!this.#stopped) {
      const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
      this.#child = child;
      let log: string[] = [];
      createInterface(child.stderr).on('line', (line) => {
        log = [...log.slice(-LOG_TAIL_LINES), line];
      });
      createInterface(child.stdout).once('line', (line) => {
        if (!child.killed) this.ready = JSON.parse(line);
      });
      await once(child, 'close');
      if (!child.killed) this.crashLogs.push(log.join('\n'));
      this.ready = undefined;
      await sleep(100);
    }
  }
}
