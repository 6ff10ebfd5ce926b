import { createReadStream, createWriteStream, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { toUsd } from '../../src/common/money.js';
import type { Encoding } from '../../src/formats/batch.js';
import { splitDocuments } from '../../src/formats/framing.js';
import type { Span } from '../../src/formats/span.js';
import { generateConversations } from '../traffic/conversations.js';
import {
  CALLS_PER_TRACE,
  generateFleet,
  generateRelayedTraces,
  generateSingleCallTraces,
  SPANS_PER_TRACE,
} from '../traffic/fleet.js';
import { encodeOtlpSpans, joinLengthPrefixed } from '../traffic/otlp-encoder.js';
import { generateTaggedFleet } from '../traffic/tagged.js';

export interface TrafficSpec {
  kind: 'fleet' | 'tagged' | 'text' | 'single-call' | 'relayed' | 'inflated';
  spans: number;
  spansPerRequest: number;
  encoding: Encoding;
  seed: number;
}

/** A file of length-prefixed export requests, with its expected totals. */
export interface Traffic {
  file: string;
  encoding: Encoding;
  spans: number;
  totalUsd: string;
}

/** Uses the list price of gpt-4o, the only model in the generated conversations. */
export function calculateConversationCost(spans: readonly Span[]): bigint {
  const sumTokens = (name: string) =>
    BigInt(spans.reduce((total, span) => total + Number(span.attributes.get(`gen_ai.usage.${name}_tokens`) ?? 0), 0));
  return sumTokens('input') * 2_500_000n + sumTokens('output') * 10_000_000n;
}

const FIXED_PRINCIPALS: [string, string, string] = ['product', 'knowledge', 'drafting'];

function* generateTraces({ kind, spans, seed }: TrafficSpec): Iterable<{ spans: Span[]; cost: bigint }> {
  if (kind === 'fleet') yield* generateFleet({ traces: spans / SPANS_PER_TRACE, seed });
  else if (kind === 'tagged') yield* generateTaggedFleet({ traces: spans / SPANS_PER_TRACE, seed });
  else if (kind === 'single-call') yield* generateSingleCallTraces({ traces: spans / CALLS_PER_TRACE, seed });
  else if (kind === 'relayed')
    yield* generateRelayedTraces({ traces: spans / (SPANS_PER_TRACE + CALLS_PER_TRACE), seed });
  else if (kind === 'inflated')
    yield* generateFleet({
      traces: spans / SPANS_PER_TRACE,
      seed,
      inflatedFraction: 1,
      principals: () => FIXED_PRINCIPALS,
    });
  else {
    const faults = { echo: 0.01, prompt: 0.01 };
    for (const trace of generateConversations({ traces: Math.ceil(spans / 15), seed, faults })) {
      yield { spans: trace.spans, cost: calculateConversationCost(trace.spans) };
    }
  }
}

/** Generates the traffic file in `directory` before any timing starts, unless it already exists. */
export async function prepareTraffic(directory: string, spec: TrafficSpec): Promise<Traffic> {
  const file = join(directory, [spec.kind, spec.spans, spec.spansPerRequest, spec.seed, spec.encoding].join('-'));
  const expectedFile = `${file}.expected.json`;
  if (!existsSync(expectedFile)) {
    let spans = 0;
    let cost = 0n;
    await pipeline(function* () {
      const bufferedSpans: Span[] = [];
      for (const trace of generateTraces(spec)) {
        spans += trace.spans.length;
        cost += trace.cost;
        bufferedSpans.push(...trace.spans);
        while (bufferedSpans.length >= spec.spansPerRequest) {
          yield joinLengthPrefixed([encodeOtlpSpans(bufferedSpans.splice(0, spec.spansPerRequest), spec.encoding)]);
        }
      }
      if (bufferedSpans.length > 0) yield joinLengthPrefixed([encodeOtlpSpans(bufferedSpans, spec.encoding)]);
    }, createWriteStream(file));
    writeFileSync(expectedFile, JSON.stringify({ spans, totalUsd: toUsd(cost) }));
  }
  return { file, encoding: spec.encoding, ...JSON.parse(readFileSync(expectedFile, 'utf8')) };
}

const MAX_PRELOAD_BYTES = 2 ** 30;

/**
 * Returns the request bodies. They are preloaded if they fit in memory, so that the sender takes little CPU from the
 * server.
 */
export async function loadRequests({ file }: Traffic): Promise<AsyncIterable<Buffer> | Buffer[]> {
  async function* readBodies() {
    for await (const { bytes } of splitDocuments(createReadStream(file, { highWaterMark: 2 ** 23 }))) yield bytes;
  }
  if (statSync(file).size > MAX_PRELOAD_BYTES) return readBodies();
  const bodies: Buffer[] = [];
  for await (const body of readBodies()) bodies.push(body);
  return bodies;
}
