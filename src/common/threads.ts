import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import type { Piscina } from 'piscina';
import { type ErrorCode, UserError } from './errors.js';

/** Threads per kind of CPU-bound work. More would saturate one Postgres, and each uses about 150 MB. */
export const THREAD_COUNT = Math.min(availableParallelism(), 4);

/** With a heap limit of 2 GB or more, V8 lets a heap grow to four times its live size before collecting. */
const RESOURCE_LIMITS = { maxOldGenerationSizeMb: 1024, maxYoungGenerationSizeMb: 24 };

/** Structured cloning drops an error's class, so a `UserError` crosses the thread boundary as a value. */
type Outcome<Result> = { value: Result } | { code: ErrorCode; message: string };

/** Wraps a job handler as the default export of a `ThreadPool` module. */
export function createThreadEntry<Job, Result>(
  handleJob: (job: Job) => Promise<Result>,
): (job: Job) => Promise<Outcome<Result>> {
  return (job) =>
    handleJob(job).then(
      (value) => ({ value }),
      (error) => {
        if (error instanceof UserError) return { code: error.code, message: error.message };
        throw error;
      },
    );
}

/** A Piscina pool that starts on first use, replaces threads that die, and does not keep the process alive. */
export class ThreadPool<Job, Result> {
  #starting: Promise<Piscina> | undefined;
  #pool: Piscina | undefined;

  /** `module` is a key of the package's `imports`, because threads always run the built code. */
  constructor(
    private readonly module: string,
    private readonly threadCount: number,
  ) {}

  start(): Promise<Piscina> {
    this.#starting ??= import('piscina').then(({ Piscina }) => {
      this.#pool = new Piscina({
        filename: createRequire(import.meta.url).resolve(this.module),
        minThreads: this.threadCount,
        maxThreads: this.threadCount,
        concurrentTasksPerWorker: 8,
        // A thread blocked in `Atomics.wait` between jobs would not process socket events from Postgres.
        atomics: 'disabled',
        recordTiming: false,
        resourceLimits: RESOURCE_LIMITS,
      });
      return this.#pool;
    });
    return this.#starting;
  }

  async run(job: Job, transferList: ArrayBuffer[] = []): Promise<Result> {
    // Piscina takes an array, but derives the list's type from the wrong overload of `postMessage`.
    const outcome: Outcome<Result> = await (await this.start()).run(job, { transferList: transferList as never });
    if ('value' in outcome) return outcome.value;
    throw new UserError(outcome.code, outcome.message);
  }

  /** The total time that the current threads have spent executing code. */
  getActiveMs(): number {
    const threads = this.#pool?.threads ?? [];
    return threads.reduce((total, thread) => total + thread.performance.eventLoopUtilization().active, 0);
  }
}
