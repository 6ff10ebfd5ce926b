import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Metadata } from '@grpc/grpc-js';
import { ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { OTLPTraceExporter as GrpcExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from '@opentelemetry/sdk-trace';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { hasRealPostgres } from '../support/services.js';
import { buildChatSpan } from '../support/spans.js';
import { createServiceLedger, startWebhookEndpoint, waitUntil } from './support.js';

/** Every service reports a false namespace, so only its key identifies the principal. */
const createTracerProvider = (exporter: SpanExporter) =>
  new TracerProvider({
    resource: resourceFromAttributes({ 'service.namespace': 'someone-else', 'service.name': 'agent' }),
    spanProcessors: [new BatchSpanProcessor({ exporter })],
  });

const createCallOptions = (inputTokens: number, extraAttributes = {}) => ({
  attributes: {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'openai',
    'gen_ai.request.model': 'gpt-4o-2024-08-06',
    'gen_ai.usage.input_tokens': inputTokens,
    'gen_ai.usage.output_tokens': 500,
    ...extraAttributes,
  },
});

function runAgents(providers: TracerProvider[]) {
  const [planner, retriever, writer] = providers.map((provider) => provider.getTracer('agents'));
  const agent = { attributes: { 'gen_ai.operation.name': 'invoke_agent' } };
  const plan = planner.startSpan('plan', { ...agent, startTime: Date.now() - 11_000 });
  // The planner's call ends well before the retriever starts, so that no allowance for clock skew exposes it.
  const planningOptions = { ...createCallOptions(800), startTime: Date.now() - 10_000 };
  planner.startSpan('chat', planningOptions, trace.setSpan(ROOT_CONTEXT, plan)).end(Date.now() - 9000);
  const retrieve = retriever.startSpan('retrieve', agent, trace.setSpan(ROOT_CONTEXT, plan));
  const declared = { 'spanledger.context.declared_tokens': 2000 };
  writer.startSpan('chat', createCallOptions(41_000, declared), trace.setSpan(ROOT_CONTEXT, retrieve)).end();
  retrieve.end();
  plan.end();
}

describe.skipIf(!hasRealPostgres)('serve, with no CLI commands', () => {
  test('the official exporters send as three principals, the claim is accepted, and the ledger settles', async () => {
    const [ledger, endpoint, slack] = await Promise.all([
      createServiceLedger(),
      startWebhookEndpoint(),
      startWebhookEndpoint(),
    ]);
    const [server, operator] = await Promise.all([ledger.serve(), ledger.createKey('operator')]);
    const { secret } = await server.callApi(operator, '/webhooks', { url: endpoint.url });
    await server.callApi(operator, '/webhooks', { url: slack.url, format: 'slack' });
    const createAuthHeaders = async (principal: string) => ({
      authorization: `Bearer ${await ledger.createKey('send-only', principal)}`,
    });
    const metadata = new Metadata();
    metadata.set('authorization', (await createAuthHeaders('writer')).authorization);
    const url = `${server.otlpHttp}/v1/traces`;
    const providers = [
      new JsonExporter({ url, headers: await createAuthHeaders('planner') }),
      new ProtobufExporter({ url, headers: await createAuthHeaders('retriever') }),
      new GrpcExporter({ url: server.otlpGrpc, metadata }),
    ].map(createTracerProvider);
    runAgents(providers);
    for (const provider of providers) await provider.shutdown();

    const retriever = await ledger.createKey('principal', 'retriever');
    await waitUntil(async () => expect((await server.callApi(operator, '/report')).spans).toBe(4));
    const [claim] = (await server.callApi(retriever, '/report')).cases;
    expect(claim).toMatchObject({ state: 'open', emitter: 'writer', heldUsd: '0.1075', claimUsd: '0.0975' });
    await server.callApi(retriever, `/cases/${claim.id}/decisions`, { action: 'accept', revision: claim.revision });

    await waitUntil(async () => expect((await server.callApi(retriever, `/cases/${claim.id}`)).state).toBe('settled'));
    const { usd, billedUsd } = await server.callApi(operator, '/report');
    expect(usd).toEqual({ total: '0.1145', billed: '0.1145', held: '0', quarantined: '0' });
    expect(billedUsd).toEqual({ planner: '0.007', retriever: '0.0975', writer: '0.01' });
    await ledger.cli('verify');

    // Slack events that arrive within a second of one another become one digest, with a line for each.
    const listSlackLines = () => slack.getEvents().flatMap(({ text }) => text.split('\n'));
    await waitUntil(() => expect([endpoint.received.length, listSlackLines().length]).toEqual([3, 3]));
    const events = endpoint.received.map(({ body, headers }) => new Webhook(secret).verify(body, headers as never));
    expect(events).toMatchObject([
      { type: 'CaseOpened', data: { id: claim.id } },
      {
        type: 'CrossPrincipalCostAnomaly',
        data: { respondent: 'retriever', excessTokens: 39_000, claimUsd: '0.0975' },
      },
      {
        type: 'CaseSettled',
        data: {
          outcome: 'accepted',
          payers: expect.arrayContaining([
            { principal: 'retriever', usd: '0.0975' },
            { principal: 'writer', usd: '0.01' },
          ]),
        },
      },
    ]);
    const link = ` <${server.web}/cases/C1|Open>`;
    expect(listSlackLines().filter((line) => !line.endsWith(link))).toEqual([]);
    expect(listSlackLines().map((line) => line.replace(link, ''))).toEqual(
      expect.arrayContaining([
        expect.stringMatching(
          /^Case C1 \(claim of `writer` against `retriever`, [\d-]{7}\) holds \$0.1075, of which \$0.0975 is claimed\. .* UTC\.$/,
        ),
        '`retriever` added 39000 tokens to a call of `writer` (inferred). $0.0975 is claimed in case C1.',
        expect.stringMatching(/is settled: it was accepted\. `retriever` pays \$0.0975\. `writer` pays \$0.01\.$/),
      ]),
    );
  });

  test('the example opens a witnessed claim', async () => {
    const ledger = await createServiceLedger();
    const [server, operator] = await Promise.all([ledger.serve(), ledger.createKey('operator')]);
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: server.otlpHttp,
      PLANNER_KEY: await ledger.createKey('send-only', 'planner'),
      RETRIEVER_KEY: await ledger.createKey('send-only', 'retriever'),
      WRITER_KEY: await ledger.createKey('send-only', 'writer'),
    };
    await promisify(execFile)(process.execPath, ['examples/inflated-prompt/main.js'], { env });
    await waitUntil(async () =>
      expect(await server.callApi(operator, '/report')).toMatchObject({
        billedUsd: { planner: '0.007' },
        cases: [{ respondent: 'retriever', heldUsd: '0.1075', claimUsd: '0.0975', evidence: 'witnessed' }],
      }),
    );
  });

  test('a principal that stops sending is reported', async () => {
    const [ledger, endpoint] = await Promise.all([createServiceLedger(), startWebhookEndpoint()]);
    await ledger.configure('silence', { hours: 0.0001 });
    const server = await ledger.serve();
    await server.callApi(await ledger.createKey('operator'), '/webhooks', {
      url: endpoint.url,
      types: ['PrincipalSilent'],
    });
    await server.send(await ledger.createKey('send-only', 'acme'), [buildChatSpan()]);
    await waitUntil(() => expect(endpoint.getEvents()).toMatchObject([{ data: { principal: 'acme' } }]));
  });
});
