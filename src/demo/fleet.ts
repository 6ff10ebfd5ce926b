// The sample's teams, and the traces that their agents produce in normal operation.
import type { Random } from './random.js';
import type { Model, Service, TraceRecorder } from './trace-recorder.js';

export const PLANNER: Service = { principal: 'planner', name: 'research-planner' };
export const RETRIEVER: Service = { principal: 'retriever', name: 'document-search' };
export const WRITER: Service = { principal: 'writer', name: 'report-writer' };
export const HELP_DESK: Service = { principal: 'support', name: 'help-desk' };
export const PAYMENTS: Service = { principal: 'payments', name: 'payments-agent' };
export const INSIGHTS: Service = { principal: 'analytics', name: 'insights' };
export const DIGEST: Service = { principal: 'analytics', name: 'daily-digest' };

export const SONNET: Model = { provider: 'anthropic', name: 'claude-sonnet-4-5' };
const HAIKU: Model = { provider: 'anthropic', name: 'claude-haiku-4-5' };
export const GPT_4O: Model = { provider: 'openai', name: 'gpt-4o' };
export const GPT_41: Model = { provider: 'openai', name: 'gpt-4.1' };
const EMBEDDING: Model = { provider: 'openai', name: 'text-embedding-3-small' };
const FLASH: Model = { provider: 'gcp.gemini', name: 'gemini-2.5-flash' };

/** Returns a token count between `typical / maxFactor` and `typical * maxFactor`. */
export const sampleAround = (random: Random, typical: number, maxFactor = 1.5): number =>
  Math.round(typical * maxFactor ** (2 * random.next() - 1));

/** Usage for a call whose input equals its declared input. */
export const createDeclaredUsage = (input: number, output: number) => ({ input, output, declared: input });

export function recordPlanningCall(trace: TraceRecorder, input = sampleAround(trace.random, 22_000, 4)): void {
  trace.recordCall(SONNET, { input: input + 4000, cached: 4000, output: sampleAround(trace.random, 1100) });
}

/**
 * The planner calls the retriever, which forwards the results of `attemptCount` searches to the writer. Like default
 * instrumentation, the spans have token counts only.
 */
export function recordResearch(trace: TraceRecorder, attemptCount = 1, planTokens?: number): void {
  const { random } = trace;
  const searchAndWrite = () => {
    const resultTokens = sampleAround(random, 2000, attemptCount > 1 ? 1.1 : 2);
    trace.recordCall(EMBEDDING, { input: sampleAround(random, 400), output: 0 });
    for (let attempt = 0; attempt < attemptCount; attempt++) trace.recordRetrieval('library');
    trace.recordCall(HAIKU, { input: sampleAround(random, 14_000), output: sampleAround(random, 300) });
    const input = attemptCount * resultTokens + sampleAround(random, 1800);
    trace.recordAgent(WRITER, () => trace.recordCall(GPT_4O, { input, output: sampleAround(random, 1600) }));
  };
  trace.recordAgent(PLANNER, () => {
    recordPlanningCall(trace, planTokens);
    trace.recordAgent(RETRIEVER, searchAndWrite);
  });
}

export function recordTriageCall(trace: TraceRecorder): void {
  const { random } = trace;
  trace.recordCall(SONNET, {
    input: 6000 + sampleAround(random, 5000, 5),
    cached: 6000,
    output: sampleAround(random, 350),
  });
}

/** The help desk answers a customer, and often calls the payments agent. */
export function recordTicket(trace: TraceRecorder, currency: string): void {
  const { random } = trace;
  trace.recordAgent(HELP_DESK, () => {
    recordTriageCall(trace);
    const historyTokens = sampleAround(random, 1500);
    trace.recordTool(PAYMENTS, 'order_history', historyTokens);
    if (random.chance(0.4)) {
      trace.recordAgent(PAYMENTS, () =>
        trace.recordCall(GPT_41, createDeclaredUsage(sampleAround(random, 6000), sampleAround(random, 250))),
      );
      const refund = { order: `A-${random.integer(10_000, 99_999)}`, cents: random.integer(1000, 9999), currency };
      trace.recordTool(PAYMENTS, 'issue_refund', 40, refund);
    }
    trace.recordCall(
      GPT_4O,
      createDeclaredUsage(historyTokens + sampleAround(random, 2500), sampleAround(random, 400)),
    );
  });
}

/** Analytics summarises the day's records, with no other principal involved. */
export function recordDailyDigest(trace: TraceRecorder, partCount = trace.random.integer(2, 5)): void {
  const { random } = trace;
  trace.recordAgent(DIGEST, () => {
    for (let part = 0; part < partCount; part++)
      trace.recordCall(FLASH, createDeclaredUsage(sampleAround(random, 60_000), sampleAround(random, 2000)));
    trace.recordCall(GPT_41, createDeclaredUsage(sampleAround(random, 12_000), sampleAround(random, 1500)));
  });
}
