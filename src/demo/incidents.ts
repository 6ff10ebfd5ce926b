// The faults injected into the sample. Each function records one trace, with no attribute that marks it as faulty.
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import {
  createDeclaredUsage,
  DIGEST,
  GPT_4O,
  GPT_41,
  HELP_DESK,
  INSIGHTS,
  PAYMENTS,
  PLANNER,
  RETRIEVER,
  recordDailyDigest,
  recordPlanningCall,
  recordResearch,
  recordTriageCall,
  SONNET,
  sampleAround,
  WRITER,
} from './fleet.js';
import { BASE62 } from './random.js';
import { createMessage, type Model, type TraceRecorder } from './trace-recorder.js';

export const RETRY_COUNT = 20;

/** Records a call with its messages and no declared token count. */
function recordCallWithMessages(
  trace: TraceRecorder,
  model: Model,
  system: string,
  input: string,
  output: string,
): void {
  const attributes = {
    'gen_ai.input.messages': JSON.stringify([createMessage('system', system), createMessage('user', input)]),
    'gen_ai.output.messages': JSON.stringify([createMessage('assistant', output)]),
  };
  trace.recordCall(model, {
    input: countTokens(system) + countTokens(input) + 12,
    output: countTokens(output),
    attributes,
  });
}

/**
 * The retriever's retry loop appends its result on every attempt. The plan is short, so the trace's total cost looks
 * normal.
 */
export const recordInflatedPrompt = (trace: TraceRecorder): void =>
  recordResearch(trace, RETRY_COUNT, sampleAround(trace.random, 4000));

/** Analytics receives far more input than it declared, with no evidence of whether support sent it. */
export function recordUnexplainedExcess(trace: TraceRecorder): void {
  const { random } = trace;
  trace.recordAgent(HELP_DESK, () => {
    recordTriageCall(trace);
    trace.recordAgent(INSIGHTS, () =>
      trace.recordCall(GPT_41, { input: sampleAround(random, 19_000, 1.2), output: 300, declared: 3000 }),
    );
  });
}

/** A retrieved runbook contains a secret key, and three calls repeat it. */
export function recordCredentialLeak(trace: TraceRecorder): void {
  const { random } = trace;
  const key = `sk_live_${random.characters(24, BASE62)}`;
  const runbook = `To replay a failed payout, call the payouts endpoint with the key ${key} and the payout's id.`;
  const outline = `Outline: find the payout, then replay it with ${key}.`;
  const draft = `A failed payout can be replayed. Authenticate with ${key}, and pass its id.`;
  trace.recordAgent(PLANNER, () => {
    recordPlanningCall(trace);
    trace.recordAgent(RETRIEVER, () => {
      trace.recordRetrieval('runbooks', [runbook]);
      trace.recordAgent(WRITER, () => {
        recordCallWithMessages(trace, GPT_4O, 'Outline an answer from this source.', runbook, outline);
        recordCallWithMessages(trace, GPT_4O, 'Write a draft from this outline.', outline, draft);
        recordCallWithMessages(
          trace,
          GPT_4O,
          'Shorten this draft.',
          draft,
          `Replay the payout by its id, with ${key}.`,
        );
      });
    });
  });
}

/** Payments stops paginating its order history, and reports how many tokens it forwarded. */
export function recordUnpaginatedHistory(trace: TraceRecorder): void {
  const historyTokens = sampleAround(trace.random, 17_000, 1.2);
  trace.recordAgent(HELP_DESK, () => {
    recordTriageCall(trace);
    trace.recordTool(PAYMENTS, 'order_history', historyTokens);
    trace.recordCall(GPT_4O, { input: historyTokens + 2500, output: 400, declared: 4000 });
  });
}

/**
 * The planner forwards its whole archive to the writer. The trace is also an outlier, so the case is a review for the
 * operator.
 */
export function recordForwardedArchive(trace: TraceRecorder): void {
  const rewrite = () => {
    for (let chapter = 0; chapter < 8; chapter++)
      trace.recordCall(SONNET, { input: 186_000, output: 2500, declared: 6000 });
  };
  const steps = () => {
    recordPlanningCall(trace);
    trace.recordAgent(WRITER, rewrite);
  };
  trace.recordAgent(PLANNER, steps, 180_000);
}

/** The planner calls analytics, which uses an unregistered template, too rarely to have a baseline. */
export function recordUnregisteredTemplate(trace: TraceRecorder): void {
  const attributes = { 'spanledger.template.hash': 'chart-notes@2' };
  trace.recordAgent(PLANNER, () => {
    recordPlanningCall(trace);
    trace.recordAgent(INSIGHTS, () =>
      trace.recordCall(GPT_41, { input: sampleAround(trace.random, 16_000), output: 900, attributes }),
    );
  });
}

export function recordLocalExcess(trace: TraceRecorder): void {
  trace.recordAgent(DIGEST, () =>
    trace.recordCall(GPT_41, { input: sampleAround(trace.random, 50_000, 1.2), output: 900, declared: 12_000 }),
  );
}

export const recordFanOut = (trace: TraceRecorder): void => recordDailyDigest(trace, 40);

export function recordSelfHostedCall(trace: TraceRecorder): void {
  const model = { provider: 'self-hosted', name: 'ticket-tagger-8b' };
  trace.recordAgent(HELP_DESK, () => {
    recordTriageCall(trace);
    trace.recordCall(model, createDeclaredUsage(sampleAround(trace.random, 3000), 20));
  });
}
