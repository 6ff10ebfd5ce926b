import { LRUCache } from 'lru-cache';
import { findRules } from '../attribution/rule-service.js';
import type { Db } from '../database/connection.js';
import type { WindowResult } from '../database/tables.js';
import { lockLedger } from '../ledger/ledger-service.js';
import { classifyStepError, WindowError } from './errors.js';
import { saveGateEvaluation } from './gate-service.js';
import { WindowPipeline } from './pipeline.js';
import { postWindow, RulesChangedError } from './posting-service.js';
import { hasUnpostedSuccessor, publishWindowCosts } from './window-cost-repository.js';
import { createBaselineSource, loadTraceSources } from './window-input-service.js';
import { findWindow, lockWindow } from './window-repository.js';

async function evaluateAndPost(db: Db, windowId: number, pipeline: WindowPipeline): Promise<WindowResult> {
  const rules = await findRules(db);
  const evaluation = await pipeline.evaluate(createBaselineSource(db, windowId), rules.rules);
  return postWindow(db, { id: windowId, rules, ...evaluation });
}

const withErrorClassification =
  <Result>(step: (windowId: number) => Promise<Result>) =>
  (windowId: number): Promise<Result> =>
    step(windowId).catch((error) => {
      throw classifyStepError(error);
    });

/** Runs the pipeline on Postgres in three idempotent steps. Each throws a `WindowError` if a retry cannot succeed. */
export function createWindowSteps(db: Db) {
  // A window's steps usually run on one worker, which then loads its spans once. Another worker loads them again.
  const pipelines = new LRUCache<number, WindowPipeline>({ max: 4, ttl: 60_000, ttlAutopurge: true });
  async function loadPipeline(windowId: number): Promise<WindowPipeline> {
    const pipeline = pipelines.get(windowId) ?? new WindowPipeline(await loadTraceSources(db, windowId));
    pipelines.set(windowId, pipeline);
    return pipeline;
  }

  async function fetchSpans(windowId: number) {
    try {
      const pipeline = await loadPipeline(windowId);
      if (await hasUnpostedSuccessor(db, windowId)) {
        const { rules } = await findRules(db);
        const { changes } = await pipeline.observe(createBaselineSource(db, windowId).sites, rules);
        await publishWindowCosts(db, windowId, pipeline.price(rules.book).costChanges, changes);
      }
      const { traces } = pipeline;
      return { traces: traces.length, spans: traces.reduce((total, { trace }) => total + trace.spans.length, 0) };
    } catch (error) {
      // The successors must not wait for costs that will never be published.
      if (classifyStepError(error) instanceof WindowError) await publishWindowCosts(db, windowId, []);
      throw error;
    }
  }

  async function runGate(windowId: number) {
    const { findings } = await findWindow(db, windowId);
    if (findings !== null) return { findings };
    const pipeline = await loadPipeline(windowId);
    const { gate } = (await findRules(db)).settings.settings;
    const evaluation = await pipeline.runGate(createBaselineSource(db, windowId), gate);
    return { findings: await saveGateEvaluation(db, windowId, evaluation) };
  }

  async function classifyAndPost(windowId: number): Promise<WindowResult> {
    const pipeline = await loadPipeline(windowId);
    const result = await evaluateAndPost(db, windowId, pipeline).catch((error) => {
      if (!(error instanceof RulesChangedError)) throw error;
      // The rules cannot change under the ledger's lock, so repeated changes cannot starve the window.
      return db.transaction().execute(async (trx) => {
        await lockWindow(trx, windowId);
        await lockLedger(trx);
        return evaluateAndPost(trx, windowId, pipeline);
      });
    });
    pipelines.delete(windowId);
    return result;
  }

  return {
    fetchSpans: withErrorClassification(fetchSpans),
    runGate: withErrorClassification(runGate),
    classifyAndPost: withErrorClassification(classifyAndPost),
  };
}

export type WindowSteps = ReturnType<typeof createWindowSteps>;
