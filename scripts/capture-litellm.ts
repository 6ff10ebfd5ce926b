// Runs a LiteLLM proxy with its response cache on, in front of a mock model on loopback. Saves the spans of the proxy
// and its clients as a fixture, with the mock's own tally. Usage: node dist/scripts/capture-litellm.js [LITELLM]
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer, json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { SpanKind } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { joinLengthPrefixed } from '../bench/traffic/otlp-encoder.js';

const OUTPUT_DIRECTORY = 'test/fixtures/gateways';
const MODEL_LATENCY_MS = 400;
const STARTUP_TIMEOUT_MS = 300_000;
/** Longer than the delay of the proxy's batch span processor. */
const EXPORT_DELAY_MS = 8000;

interface Completion {
  id: string;
  model: string;
  usage: { prompt_tokens: number; completion_tokens: number };
}

/** How a client is instrumented. A client with no principal sends no spans. */
interface Client {
  principal?: string;
  propagatesTrace?: boolean;
  recordsId?: boolean;
}

const CLIENTS: Client[] = [
  { principal: 'traced', propagatesTrace: true, recordsId: true },
  { principal: 'traced-no-id', propagatesTrace: true },
  { principal: 'untraced', recordsId: true },
  { principal: 'untraced-no-id' },
  {},
];

async function startServer(listener: RequestListener): Promise<{ port: number; close(): void }> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { port: (server.address() as AddressInfo).port, close: () => void server.close().closeAllConnections() };
}

const tally: { provider: string; model: string; input: number; output: number }[] = [];
const mockModel = await startServer(async (request, response) => {
  await json(request);
  const isAzure = request.url?.includes('/deployments/');
  const model = isAzure ? 'gpt-4.1-2025-04-14' : 'gpt-4o-2024-08-06';
  const [input, output] = [1500 + 137 * tally.length, 200 + 11 * tally.length];
  tally.push({ provider: isAzure ? 'azure' : 'openai', model, input, output });
  await sleep(MODEL_LATENCY_MS);
  response.setHeader('content-type', 'application/json').end(
    JSON.stringify({
      id: `chatcmpl-${randomBytes(14).toString('hex')}`,
      object: 'chat.completion',
      created: Math.floor(Date.now() / 1000),
      model,
      choices: [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', content: 'Done.' } }],
      usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output },
    }),
  );
});

const exportBodies: Buffer[] = [];
const collector = await startServer(async (request, response) => {
  exportBodies.push(await buffer(request));
  response.setHeader('content-type', 'application/x-protobuf').end();
});
const collectorUrl = `http://127.0.0.1:${collector.port}/v1/traces`;

const reserved = await startServer(() => {});
reserved.close();
const proxyUrl = `http://127.0.0.1:${reserved.port}`;

function startProxy(directory: string) {
  const route = { api_key: 'unused', api_base: `http://127.0.0.1:${mockModel.port}` };
  const config = {
    model_list: [
      { model_name: 'smart', litellm_params: { ...route, model: 'openai/gpt-4o' } },
      { model_name: 'gpt-4.1', litellm_params: { ...route, model: 'azure/prod-deploy', api_version: '2024-10-21' } },
    ],
    litellm_settings: { cache: true, cache_params: { type: 'local' }, callbacks: ['otel'], telemetry: false },
  };
  writeFileSync(join(directory, 'config.yaml'), JSON.stringify(config));
  const options = ['--config', 'config.yaml', '--host', '127.0.0.1', '--port', `${reserved.port}`];
  return spawn(process.argv[2] ?? 'litellm', [...options, '--telemetry', 'False'], {
    cwd: directory,
    stdio: ['ignore', 'ignore', 'inherit'],
    env: {
      PATH: process.env.PATH,
      PYTHONPATH: process.env.PYTHONPATH,
      HOME: directory,
      LITELLM_LOCAL_MODEL_COST_MAP: 'True',
      LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: 'True',
      LITELLM_LOCAL_BLOG_POSTS: 'True',
      OTEL_EXPORTER: 'otlp_http',
      OTEL_ENDPOINT: collectorUrl,
    },
  });
}

async function waitForProxy(hasExited: () => boolean): Promise<void> {
  const deadline = Date.now() + STARTUP_TIMEOUT_MS;
  while (!(await fetch(`${proxyUrl}/health/liveliness`).catch(() => undefined))?.ok) {
    if (hasExited() || Date.now() > deadline) throw new Error(`LiteLLM did not start listening on ${proxyUrl}`);
    await sleep(500);
  }
}

/** Sends each prompt three times, so that the proxy answers twice from its cache. */
async function runClient({ principal, propagatesTrace, recordsId }: Client): Promise<number> {
  const provider = new TracerProvider({
    resource: resourceFromAttributes({ 'service.namespace': principal, 'service.name': `${principal}-agent` }),
    spanProcessors: principal
      ? [new BatchSpanProcessor({ exporter: new OTLPTraceExporter({ url: collectorUrl }) })]
      : [],
  });
  const models = ['smart', 'gpt-4.1', 'smart', 'gpt-4.1', 'smart', 'gpt-4.1'];
  for (const model of models) {
    const span = provider.getTracer('client').startSpan(`chat ${model}`, { kind: SpanKind.CLIENT });
    const { traceId, spanId } = span.spanContext();
    const response = await fetch(`${proxyUrl}/v1/chat/completions`, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        ...(propagatesTrace && { traceparent: `00-${traceId}-${spanId}-01` }),
      },
      body: JSON.stringify({ model, messages: [{ role: 'user', content: `Summarize the week of ${principal}.` }] }),
    });
    if (!response.ok) throw new Error(`LiteLLM responded with HTTP ${response.status}: ${await response.text()}`);
    const completion = (await response.json()) as Completion;
    span.setAttributes({
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai',
      'server.address': '127.0.0.1',
      'gen_ai.request.model': model,
      'gen_ai.response.model': completion.model,
      'gen_ai.response.id': recordsId ? completion.id : undefined,
      'gen_ai.usage.input_tokens': completion.usage.prompt_tokens,
      'gen_ai.usage.output_tokens': completion.usage.completion_tokens,
    });
    span.end();
    await sleep(100);
  }
  await provider.shutdown();
  return models.length;
}

using directory = mkdtempDisposableSync(join(tmpdir(), 'litellm-'));
const proxy = startProxy(directory.path);
try {
  await waitForProxy(() => proxy.exitCode !== null);
  let requestCount = 0;
  for (const client of CLIENTS) requestCount += await runClient(client);
  await sleep(EXPORT_DELAY_MS);
  writeFileSync(join(OUTPUT_DIRECTORY, 'litellm-cache.otlp.pb.gz'), gzipSync(joinLengthPrefixed(exportBodies)));
  writeFileSync(join(OUTPUT_DIRECTORY, 'litellm-cache.tally.json'), `${JSON.stringify({ requestCount, tally })}\n`);
} finally {
  proxy.kill();
  mockModel.close();
  collector.close();
}
