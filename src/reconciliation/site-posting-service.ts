import { SiteDayAccumulator, type SiteDayChange } from '../baselines/sites/site-days.js';
import { addSiteDayChanges, insertSeries, insertSiteBaselines } from '../baselines/sites/site-repository.js';
import { replaceTurns } from '../baselines/sites/turn-repository.js';
import type { Trx } from '../database/connection.js';
import { queueFollowUps } from '../traces/follow-up-repository.js';
import { listObservations } from '../traces/records.js';
import type { WindowEvaluation } from './pipeline.js';
import type { EvaluatedTrace } from './types.js';

/** What a window's evaluated traces add to the call-site baselines. Call its methods in the order written. */
export class SitePosting {
  readonly #accumulator = new SiteDayAccumulator();
  readonly #traceIds = new Set<string>();
  readonly #replacedIds: string[] = [];
  #changes: SiteDayChange[] = [];
  #staleTurnCondition: Awaited<ReturnType<typeof replaceTurns>>;

  constructor(private readonly window: Pick<WindowEvaluation, 'observations' | 'siteBaselines'>) {}

  addTrace({ input: { previous }, record }: EvaluatedTrace): void {
    this.#traceIds.add(record.traceId);
    for (const observation of listObservations(record)) this.#accumulator.add(record.day, observation, 1);
    if (!previous) return;
    this.#replacedIds.push(record.traceId);
    for (const stored of listObservations(previous.record)) this.#accumulator.add(previous.record.day, stored, -1);
  }

  async saveBeforeLock(trx: Trx): Promise<void> {
    this.#changes = this.#accumulator.listChanges();
    const turns = this.window.observations.turns.filter((turn) => this.#traceIds.has(turn.traceId));
    this.#staleTurnCondition = await replaceTurns(trx, this.#replacedIds, turns);
  }

  /** Under the ledger lock, so that of two windows with adjacent turns, the later to post sees the other's. */
  async saveUnderLock(trx: Trx): Promise<void> {
    await insertSeries(trx, this.window.observations.addedSeries);
    await insertSiteBaselines(trx, this.window.siteBaselines.listApplied());
    await addSiteDayChanges(trx, this.#changes);
    if (this.#staleTurnCondition) await queueFollowUps(trx, this.#staleTurnCondition);
  }
}
