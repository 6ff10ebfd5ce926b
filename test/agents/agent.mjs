// One agent process on the Vercel AI SDK, with the framework's own telemetry, capture off and no Spanledger code.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createOpenAI } from '@ai-sdk/openai';
import { OpenTelemetry } from '@ai-sdk/otel';
import { context, defaultTextMapGetter, defaultTextMapSetter, ROOT_CONTEXT, SpanKind } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { generateText, registerTelemetry, stepCountIs, tool } from 'ai';
import { z } from 'zod';

const { name, modelUrl, nextUrl, otlpUrl, token } = JSON.parse(process.env.AGENT_CONFIG);

const exporter = new OTLPTraceExporter({ url: `${otlpUrl}/v1/traces`, headers: { authorization: `Bearer ${token}` } });
const provider = new TracerProvider({
  resource: resourceFromAttributes({ 'service.name': `${name}-agent` }),
  spanProcessors: [new BatchSpanProcessor({ exporter })],
});
const tracer = provider.getTracer('gen_ai');
const propagator = new W3CTraceContextPropagator();
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
registerTelemetry(new OpenTelemetry({ tracer }));

const modelOptions = {
  model: createOpenAI({ baseURL: modelUrl, apiKey: 'unused' }).chat('gpt-4o'),
  telemetry: { functionId: name, recordInputs: false, recordOutputs: false },
};

const createTexts = (label, count) =>
  Array.from({ length: count }, (_, index) => `${label} ${index}: ${'a refund takes five days. '.repeat(30)}`);

async function callNextAgent(body) {
  const headers = {};
  propagator.inject(context.active(), headers, defaultTextMapSetter);
  return (await fetch(nextUrl, { method: 'POST', headers, body: JSON.stringify(body) })).json();
}

const handlers = {
  planner({ question, chunkCount, fault }) {
    const history = createTexts('Turn', fault === 'untrimmed history' ? 60 : 3);
    const research = tool({
      inputSchema: z.object({}),
      execute: async () => (await callNextAgent({ history, chunkCount, fault })).text,
    });
    return generateText({ ...modelOptions, prompt: question, tools: { research }, stopWhen: stepCountIs(2) });
  },
  async retriever({ history, chunkCount, fault }) {
    await generateText({ ...modelOptions, prompt: `Write a search query for:\n${history.join('\n')}` });
    const chunks = createTexts('Chunk', fault === 'ten times the chunks' ? 10 * chunkCount : chunkCount);
    const attemptCount = fault === 'retry duplicates' ? 10 : 1;
    return callNextAgent({ chunks: Array(attemptCount).fill(chunks).flat() });
  },
  writer: ({ chunks }) => generateText({ ...modelOptions, prompt: `Answer from:\n${chunks.join('\n')}` }),
};

const server = createServer((request, response) => {
  const parent = propagator.extract(ROOT_CONTEXT, request.headers, defaultTextMapGetter);
  tracer.startActiveSpan(`POST /${name}`, { kind: SpanKind.SERVER }, parent, async (span) => {
    const { text } = await handlers[name](await json(request));
    span.end();
    response.end(JSON.stringify({ text, traceId: span.spanContext().traceId }));
  });
});
server.listen(0, '127.0.0.1', () => process.send(`http://127.0.0.1:${server.address().port}`));
process.once('disconnect', async () => {
  await provider.shutdown();
  process.exit(0);
});
