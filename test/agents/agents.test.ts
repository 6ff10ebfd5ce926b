// Three agent processes call one another and a mock model, and export to `serve`. Only token counts are recorded.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { LOOPBACK } from '../../src/embedded/ports.js';
import { createServiceLedger } from '../service/support.js';

const HEALTHY_REQUEST_COUNT = 24;
const CALLS_PER_REQUEST = 4;

/** Serves chat completions. It calls the first tool once, and reports one input token per four characters. */
async function startMockModel(): Promise<string> {
  const server = createServer(async (request, response) => {
    const { messages, tools } = await json(request);
    const callsTool = tools && messages.at(-1).role !== 'tool';
    const toolCall = {
      id: randomUUID(),
      type: 'function',
      function: { name: tools?.[0].function.name, arguments: '{}' },
    };
    const message = { role: 'assistant', ...(callsTool ? { tool_calls: [toolCall] } : { content: 'Five days.' }) };
    const inputTokens = Math.ceil(JSON.stringify(messages).length / 4);
    response.setHeader('content-type', 'application/json').end(
      JSON.stringify({
        id: `chatcmpl-${randomUUID()}`,
        created: Math.floor(Date.now() / 1000),
        model: 'gpt-4o-2024-08-06',
        choices: [{ index: 0, message, finish_reason: callsTool ? 'tool_calls' : 'stop' }],
        usage: { prompt_tokens: inputTokens, completion_tokens: 20, total_tokens: inputTokens + 20 },
      }),
    );
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/v1`;
}

async function startAgent(config: object) {
  const env = { ...process.env, AGENT_CONFIG: JSON.stringify(config) };
  const child = fork(new URL('agent.mjs', import.meta.url), { env, execArgv: [] });
  onTestFinished(() => void child.kill());
  const exited = once(child, 'exit');
  const [url] = await Promise.race([once(child, 'message'), exited]);
  expect(url, 'the URL of the agent process').toBeTypeOf('string');
  return {
    url,
    /** The agent exports its remaining spans before it exits. */
    async stop() {
      child.disconnect();
      expect((await exited)[0]).toBe(0);
    },
  };
}

test('each fault is claimed from the principal upstream of it, and healthy calls are billed', async () => {
  const ledger = await createServiceLedger();
  await ledger.configure('reconcile', { everySeconds: 3600, quietSeconds: 3600 });
  const [{ otlpHttp: otlpUrl }, modelUrl] = await Promise.all([ledger.serve(), startMockModel()]);
  const agents = [];
  for (const name of ['writer', 'retriever', 'planner']) {
    const token = await ledger.createKey('send-only', name);
    agents.push(await startAgent({ name, modelUrl, otlpUrl, token, nextUrl: agents.at(-1)?.url }));
  }
  async function sendRequest(chunkCount: number, fault?: string): Promise<string> {
    const body = JSON.stringify({ question: 'How long does a refund take?', chunkCount, fault });
    return (await (await fetch(agents.at(-1).url, { method: 'POST', body })).json()).traceId;
  }

  for (let index = 0; index < HEALTHY_REQUEST_COUNT; index++) await sendRequest(3 + (index % 3));
  const expectedClaims = [
    `claim of writer against retriever in ${await sendRequest(4, 'retry duplicates')}`,
    `claim of writer against retriever in ${await sendRequest(4, 'ten times the chunks')}`,
    `claim of retriever against planner in ${await sendRequest(4, 'untrimmed history')}`,
  ];
  await Promise.all(agents.map((agent) => agent.stop()));

  const { cases, classes, usd } = JSON.parse(await ledger.cli('reconcile', '--json'));
  const claims = cases.flatMap(({ kind, emitter, respondent, causes }) =>
    causes.map(({ traceId }) => `${kind} of ${emitter} against ${respondent} in ${traceId}`),
  );
  expect(claims.sort()).toEqual(expectedClaims.sort());
  const callCount = (HEALTHY_REQUEST_COUNT + expectedClaims.length) * CALLS_PER_REQUEST;
  expect(classes).toMatchObject({ normal: callCount - 3, cross_principal_anomaly: 3 });
  expect(usd.quarantined).toBe('0');
});
