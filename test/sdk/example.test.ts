import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { assembleTrace } from '../../src/calls/assemble-trace.js';
import type { NormalizedSpan } from '../../src/calls/types.js';
import { toUsd } from '../../src/common/money.js';
import { decodeOtlp } from '../../src/formats/otlp.js';
import { formatCharges, runAttribution } from '../support/attribution.js';
import { normalizeTestSpan } from '../support/spans.js';

const KEYS = { PLANNER_KEY: 'key-planner', RETRIEVER_KEY: 'key-retriever', WRITER_KEY: 'key-writer' };

const runExample = (env: NodeJS.ProcessEnv) =>
  promisify(execFile)(process.execPath, ['examples/inflated-prompt/main.js'], { env });

async function startReceiver() {
  const received: NormalizedSpan[] = [];
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    const principal = /^Bearer key-(\w+)$/.exec(request.headers.authorization ?? '')?.[1];
    if (principal)
      received.push(
        ...decodeOtlp(body, 'traces', 'protobuf').spans.map((rawSpan) => normalizeTestSpan(rawSpan, principal)),
      );
    response.writeHead(principal ? 200 : 401).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { received, OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

test('the example produces a claim against the retriever', async () => {
  const { received, ...endpoint } = await startReceiver();
  const { stdout } = await runExample({ ...KEYS, ...endpoint });
  const trace = assembleTrace(received);
  const [plan, write] = runAttribution(trace).map((call) => call.verdict);

  expect(stdout).toContain(trace.traceId);
  expect(formatCharges(plan)).toEqual(['planner own 0.007']);
  expect(write.holds.map((hold) => ({ ...hold, held: toUsd(hold.held), claim: toUsd(hold.claim) }))).toMatchObject([
    { respondent: 'retriever', held: '0.1075', claim: '0.0975', excessTokens: 39_000, evidence: 'witnessed' },
  ]);
});

test('the example fails when a key is rejected', async () => {
  const { OTEL_EXPORTER_OTLP_ENDPOINT } = await startReceiver();
  const run = runExample({ ...KEYS, WRITER_KEY: 'wrong', OTEL_EXPORTER_OTLP_ENDPOINT });
  await expect(run).rejects.toThrow(/writer's spans did not reach/);
});

test('the example names missing environment variables', async () => {
  await expect(runExample(KEYS)).rejects.toThrow(/Set OTEL_EXPORTER_OTLP_ENDPOINT\./);
});
