import { setTimeout as sleep } from 'node:timers/promises';
import type { CaseSummary } from '../../src/cases/types.js';
import { type SimulatedSpan, toSpan } from '../simulation/traffic.js';
import { encodeOtlpSpans } from '../traffic/otlp-encoder.js';
import type { SupervisedProcess } from './supervised-process.js';

export const MODEL = 'gpt-4o-2024-08-06';
export const SUPPLIER = 'retriever';
/** In picodollars: the cost of a normal call, the cost of an inflated call, and the claimed part of the latter. */
export const COSTS = { plain: 3_500_000_000n, inflated: 101_000_000_000n, claim: 97_500_000_000n };

const TRACES_PER_BATCH = 20;
const START_MS = Date.parse('2025-11-03');
const REQUEST_TIMEOUT_MS = 20_000;

function createTraceSpans(trace: number, isInflated: boolean): [parent: SimulatedSpan, call: SimulatedSpan] {
  const commonFields = { trace, start: START_MS + trace * 1000, end: START_MS + trace * 1000 + 500 };
  const call = { response: `${trace}`, model: MODEL, input: isInflated ? 40_000 : 1000, output: 100, declared: 1000 };
  return [
    { ...commonFields, id: 1, principal: SUPPLIER },
    { ...commonFields, id: 2, parent: 1, principal: `writer-${trace % 3}`, call },
  ];
}

/** A collector and a principal that send requests continuously, retrying each until it gets a response. */
export class LoadGenerator {
  /** Writes that the service has acknowledged. They are never resent. */
  readonly acknowledged = { spans: 0, cost: 0n, decisions: [] as { caseId: string; id: string }[] };
  #stopping = false;
  #aborted = false;
  readonly #running: Promise<unknown>;

  constructor(
    private readonly service: SupervisedProcess,
    tokens: { collector: string; supplier: string },
  ) {
    this.#running = Promise.all([this.#sendSpans(tokens.collector), this.#acceptCases(tokens.supplier)]);
    // `finish` reports the rejection.
    this.#running.catch(() => {});
  }

  /** Resolves when the in-flight requests have completed. */
  async finish(): Promise<void> {
    this.#stopping = true;
    await this.#running;
  }

  abort(): void {
    this.#stopping = this.#aborted = true;
  }

  async #requestWithRetry(address: 'web' | 'otlpHttp', path: string, token: string, body?: string) {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    for (; !this.#aborted; await sleep(100)) {
      const baseUrl = this.service.ready?.[address];
      if (!baseUrl) continue;
      const request = { method: body ? 'POST' : 'GET', headers, body, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
      const result = await fetch(baseUrl + path, request)
        .then(async (response) => ({ status: response.status, text: await response.text() }))
        .catch(() => undefined);
      if (!result || result.status === 429 || result.status === 503) continue;
      if (result.status === 200 || result.status === 409) return result;
      throw new Error(`${path} returned status ${result.status}: ${result.text}`);
    }
    throw new Error('The load generator was aborted.');
  }

  async #sendSpans(token: string): Promise<void> {
    for (let firstTrace = 1; !this.#stopping; firstTrace += TRACES_PER_BATCH) {
      const traces = Array.from({ length: TRACES_PER_BATCH }, (_, index) =>
        createTraceSpans(firstTrace + index, index === 0),
      );
      // Parents are sent after their children, so some traces are posted twice.
      for (const spanIndex of [1, 0] as const) {
        const body = encodeOtlpSpans(
          traces.map((spans) => toSpan(spans[spanIndex])),
          'json',
        );
        await this.#requestWithRetry('otlpHttp', '/v1/traces', token, body.toString());
        this.acknowledged.spans += TRACES_PER_BATCH;
        await sleep(40);
      }
      this.acknowledged.cost += COSTS.inflated + COSTS.plain * BigInt(TRACES_PER_BATCH - 1);
    }
  }

  async #acceptCases(token: string): Promise<void> {
    for (; !this.#stopping; await sleep(200)) {
      const { text } = await this.#requestWithRetry('web', '/api/v1/cases?state=unsettled', token);
      const decisionRequests = (JSON.parse(text).items as CaseSummary[]).map(async ({ id: caseId, revision }) => {
        const id = crypto.randomUUID();
        const body = JSON.stringify({ id, action: 'accept', revision });
        const { status } = await this.#requestWithRetry('web', `/api/v1/cases/${caseId}/decisions`, token, body);
        if (status === 200) this.acknowledged.decisions.push({ caseId, id });
      });
      await Promise.all(decisionRequests);
    }
  }
}
