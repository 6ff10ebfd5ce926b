import { setTimeout as sleep } from 'node:timers/promises';
import { ROOT_CONTEXT, SpanKind, trace } from '@opentelemetry/api';
import { declareContext, recordForwarded } from 'spanledger/sdk';

const MODEL = 'gpt-4o-2024-08-06';

const generateText = (tokens) => 'word'.repeat(tokens);
const countTokens = (text) => Math.ceil(text.length / 4);

/** Runs `work` in a span. Between real services, the context would travel in the `traceparent` header. */
async function withSpan(tracer, parent, name, options, work) {
  const span = tracer.startSpan(name, options, parent);
  try {
    return await work(span, trace.setSpan(parent, span));
  } finally {
    span.end();
  }
}

function withAgentSpan(tracer, parent, name, work) {
  const attributes = { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': name };
  return withSpan(tracer, parent, `invoke_agent ${name}`, { attributes }, work);
}

/** Records the span of a model call, with synthetic usage. No provider is called. */
function recordChatCall(tracer, parent, prompt, expectedTokens) {
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'openai',
    'gen_ai.request.model': MODEL,
  };
  return withSpan(tracer, parent, `chat ${MODEL}`, { kind: SpanKind.CLIENT, attributes }, async (span) => {
    declareContext(span, { tokens: expectedTokens });
    await sleep(20);
    span.setAttributes({ 'gen_ai.usage.input_tokens': countTokens(prompt), 'gen_ai.usage.output_tokens': 500 });
  });
}

export function createWriter(tracer) {
  const prompt = generateText(2000);
  return (parent, retrievedText) =>
    withAgentSpan(tracer, parent, 'writer', (_, context) =>
      recordChatCall(tracer, context, prompt + retrievedText, countTokens(prompt)),
    );
}

export function createRetriever(tracer, write) {
  return (parent) =>
    withAgentSpan(tracer, parent, 'retriever', (span, context) => {
      let retrievedText = '';
      // The bug: each retry appends its result instead of replacing the previous one.
      for (let attempt = 0; attempt < 13; attempt++) retrievedText += generateText(3000);
      recordForwarded(span, countTokens(retrievedText));
      return write(context, retrievedText);
    });
}

/** The returned function starts a trace and resolves to its id. */
export function createPlanner(tracer, retrieve) {
  const prompt = generateText(800);
  return () =>
    withAgentSpan(tracer, ROOT_CONTEXT, 'planner', async (span, context) => {
      await recordChatCall(tracer, context, prompt, countTokens(prompt));
      await retrieve(context);
      return span.spanContext().traceId;
    });
}
