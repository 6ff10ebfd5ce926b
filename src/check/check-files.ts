import type { EvaluationRules } from '../attribution/rules.js';
import type { ProgressCallback } from '../formats/files.js';
import type { DigestedBatch } from '../ingest/digest.js';
import { digestFiles } from '../ingest/digest-threads.js';
import { loadBundledCatalogue } from '../pricing/catalogue.js';
import { createPriceBook } from '../pricing/price-book.js';
import type { PriceRule } from '../pricing/price-rules.js';
import { getRowWeight } from '../reconciliation/limits.js';
import { WindowPipeline } from '../reconciliation/pipeline.js';
import type { Breakdown } from '../reporting/spend/breakdown.js';
import type { Report } from '../reporting/types.js';
import { DEFAULT_SETTINGS, type Settings } from '../settings/settings-schema.js';
import { DuplicateDetector } from './duplicate-detector.js';
import { MemoryStore } from './memory-store.js';
import { SpendAccumulator, type SpendRequest } from './spend-accumulator.js';
import { Spool, type TraceEntries } from './spool.js';

export interface CheckOptions {
  settings?: Settings;
  prices?: PriceRule[];
  templates?: EvaluationRules['templates'];
  /** Also group the calls' cost, as `spend` does. */
  spend?: SpendRequest | undefined;
  onProgress?: ProgressCallback;
  /** How much of the digested spans to hold in memory before using temporary files. */
  memoryBytes?: number;
}

/**
 * Hashes are discarded when a check ends, so the key need not be secret. A fixed key makes the result deterministic.
 */
const HASH_KEY = Buffer.alloc(32);

interface SpooledTrace {
  pending: TraceEntries;
}

/** Starts a window each time the cumulative weight reaches a multiple of `windowSpans`, as `insertWindows` does. */
async function* iterateWindows(spool: Spool, windowSpans: number): AsyncGenerator<SpooledTrace[]> {
  let window: SpooledTrace[] = [];
  let windowIndex = 0;
  let totalWeight = 0;
  for await (const traces of spool.drainTraces()) {
    for (const pending of traces) {
      if (Math.floor(totalWeight / windowSpans) > windowIndex) {
        yield window;
        window = [];
        windowIndex = Math.floor(totalWeight / windowSpans);
      }
      window.push({ pending });
      for (const row of pending) totalWeight += getRowWeight(row);
    }
  }
  if (window.length > 0) yield window;
}

export const checkFiles = (paths: string[], options: CheckOptions = {}) =>
  checkBatches((settings, hashKey) => digestFiles(paths, settings, hashKey, options.onProgress), options);

/** Computes the report that a new ledger would give for these batches. `received` includes duplicate spans. */
export async function checkBatches(
  digestInput: (settings: Settings, hashKey: Buffer) => AsyncIterable<DigestedBatch>,
  options: CheckOptions = {},
): Promise<{ report: Report; received: number; spend?: Breakdown | undefined }> {
  const { settings = DEFAULT_SETTINGS, prices = [], templates = [] } = options;
  const book = createPriceBook([{ catalogue: await loadBundledCatalogue(), adoptedUs: 0 }], prices);
  const rules = { settings: settings.attribution, book, templates, shares: [], signingKeys: [] };
  const spend = options.spend && new SpendAccumulator(options.spend, settings.dimensions, HASH_KEY);
  const store = new MemoryStore(settings.gate, spend);
  using spool = new Spool(options.memoryBytes);
  const duplicateDetector = new DuplicateDetector(options.memoryBytes);
  let received = 0;
  for await (const batch of digestInput(settings, HASH_KEY)) {
    spool.add(batch.encodedTraces);
    duplicateDetector.countResponses(batch.encodedTraces);
    for (const { reason } of batch.deadLetters) store.addDeadLetter(reason, 1);
    received += batch.spanCount;
  }
  await duplicateDetector.addDuplicates(spool);

  // A baseline can depend on later traces, so a first pass observes every window.
  const { windowSpans } = settings.reconcile;
  using replay = new Spool(options.memoryBytes);
  let firstPipeline: WindowPipeline | undefined;
  for await (const sources of iterateWindows(spool, windowSpans)) {
    const pipeline = new WindowPipeline(sources);
    store.sites.saveObservations(await pipeline.observe(store.sites, rules));
    for (const { pending } of sources) replay.add(pending);
    firstPipeline ??= pipeline;
  }
  for await (const sources of iterateWindows(replay, windowSpans)) {
    const pipeline = firstPipeline ?? new WindowPipeline(sources);
    firstPipeline = undefined;
    store.saveGateEvaluation(await pipeline.runGate(store, settings.gate), pipeline.traces[0]?.trace.day);
    store.postWindow(await pipeline.evaluate(store, rules));
  }
  return { report: store.buildReport(), received, spend: spend?.calculateBreakdown() };
}
