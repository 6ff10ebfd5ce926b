import { createCaseActivities } from '../../src/activities/cases.js';
import type { Db } from '../../src/database/connection.js';
import type { Random } from '../../src/demo/random.js';
import { createWindowSteps } from '../../src/reconciliation/window-service.js';

class SimulatedCrash extends Error {}

/** A worker that injects crashes and duplicate attempts, and retries as Temporal would. */
export class UnreliableWorker {
  readonly db: Db;
  activities: ReturnType<typeof createWindowSteps> & ReturnType<typeof createCaseActivities>;
  #statementsLeft = Infinity;

  constructor(
    db: Db,
    private readonly random: Random,
    private readonly recordEvent: (event: string) => void,
  ) {
    this.db = db.withPlugin({
      transformQuery: ({ node }) => node,
      transformResult: async ({ result }) => {
        if (--this.#statementsLeft < 0) throw new SimulatedCrash();
        return result;
      },
    });
    this.activities = this.#createActivities();
  }

  /**
   * Runs `work` at least once. It may crash after any statement or after its commit, or run concurrently with its own
   * retry.
   */
  async run(work: () => Promise<unknown>): Promise<void> {
    const faultDraw = this.random.next();
    const statementLimit = this.random.integer(0, this.random.pick([4, 12, 30]));
    if (faultDraw < 0.1) {
      this.recordEvent('concurrent duplicate attempts');
      const attempts = [work(), work()];
      await Promise.allSettled(attempts);
      await Promise.all(attempts);
      return;
    }
    if (faultDraw < 0.4) {
      this.#statementsLeft = faultDraw < 0.3 ? statementLimit : Infinity;
      try {
        await work();
        this.recordEvent('crashes after a commit');
      } catch (error) {
        if (!(error instanceof SimulatedCrash)) throw error;
        this.recordEvent('crashes before a commit');
      } finally {
        this.#statementsLeft = Infinity;
      }
      this.activities = this.#createActivities();
    }
    await work();
  }

  #createActivities() {
    return { ...createWindowSteps(this.db), ...createCaseActivities({ db: this.db }) };
  }
}
