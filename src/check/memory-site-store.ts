import type { SeriesHistory } from '../baselines/sites/learning.js';
import { SeriesRegistry } from '../baselines/sites/series.js';
import { applyChangesToHistories, SiteBaselines } from '../baselines/sites/site-baselines.js';
import { compareTurns, type Turn } from '../baselines/sites/turns.js';
import type { SiteSource, WindowObservations } from '../reconciliation/site-observations.js';
import type { AttributionSettings } from '../settings/settings-schema.js';

/**
 * Holds the call-site observations for `check`. A first pass over all windows fills it, so that the second evaluates
 * each call once, against the baseline that a ledger reaches by reprocessing.
 */
export class MemorySiteStore implements SiteSource {
  readonly #registry = new SeriesRegistry([]);
  readonly #histories = new Map<string, SeriesHistory>();
  /** Windows arrive in time order, so only each conversation's last turn is needed. */
  readonly #lastTurns = new Map<string, Turn>();
  #baselines: SiteBaselines | undefined;

  async findSeriesRegistry() {
    return this.#registry;
  }

  async findPreviousTurns(turns: readonly Turn[]) {
    return [...new Set(turns.map(({ key }) => key))].flatMap((key) => this.#lastTurns.get(key) ?? []);
  }

  async findSiteBaselines({ turns }: WindowObservations, settings: AttributionSettings) {
    if (!this.#baselines) this.#lastTurns.clear();
    this.#saveTurns(turns);
    this.#baselines ??= new SiteBaselines(this.#histories, settings);
    return this.#baselines;
  }

  saveObservations({ changes, turns }: WindowObservations): void {
    applyChangesToHistories(this.#histories, changes);
    this.#saveTurns(turns);
  }

  #saveTurns(turns: readonly Turn[]): void {
    for (const turn of turns) {
      if (compareTurns(turn, this.#lastTurns.getOrInsert(turn.key, turn)) > 0) this.#lastTurns.set(turn.key, turn);
    }
  }
}
