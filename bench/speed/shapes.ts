import { toUsd } from '../../src/common/money.js';
import { Random } from '../../src/demo/random.js';
import type { Span } from '../../src/formats/span.js';
import { generateFleet, SPANS_PER_TRACE } from '../traffic/fleet.js';
import { encodeOtlpSpans } from '../traffic/otlp-encoder.js';
import { formatInteger, formatSeconds, measureSeconds, type ResultRow } from './measure.js';
import { assertReportTotals, withServe } from './target.js';
import type { BenchmarkConfig } from './throughput.js';
import { calculateConversationCost } from './traffic.js';

interface Shape {
  spans: Span[];
  cost: bigint;
}

/** Joins ordinary traces into one, each a child of the previous, so that the trace is deep as well as large. */
function generateLongTrace(size: number, seed: number): Shape {
  const runs = [...generateFleet({ traces: size / SPANS_PER_TRACE, seed, spreadUs: size * 1e5 })];
  const { traceId } = (runs[0] as Shape).spans[0] as Span;
  const spans = runs.flatMap((run, index) =>
    run.spans.map((span) => ({
      ...span,
      traceId,
      parentSpanId: span.parentSpanId ?? runs[index - 1]?.spans[0]?.spanId,
    })),
  );
  return { spans, cost: runs.reduce((total, run) => total + run.cost, 0n) };
}

const WORDS = 'order parcel refund address invoice colour size stock courier label return coupon receipt account'.split(
  ' ',
);

/** Every call resends the whole history, so the input grows with the square of the turns. */
function generateLongConversation(turns: number, seed: number): Shape {
  const random = new Random(seed);
  const [root, call] = (generateFleet({ traces: 1, seed }).next().value as Shape).spans as [Span, Span];
  const createMessage = (role: string) => ({
    role,
    parts: [{ type: 'text', content: Array.from({ length: 25 }, () => random.pick(WORDS)).join(' ') }],
  });
  const history: ReturnType<typeof createMessage>[] = [];
  const spans = Array.from({ length: turns }, (_, turn): Span => {
    history.push(createMessage('user'));
    const input = JSON.stringify(history);
    history.push(createMessage('assistant'));
    const attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'openai',
      'gen_ai.request.model': 'gpt-4o-2024-08-06',
      'gen_ai.usage.input_tokens': 60 * (turn + 1),
      'gen_ai.usage.output_tokens': 25,
      'gen_ai.input.messages': input,
      'gen_ai.output.messages': JSON.stringify(history.slice(-1)),
    };
    const startUs = call.startUs + turn * 2e6;
    return {
      ...call,
      spanId: random.hex(16),
      startUs,
      endUs: startUs + 1e6,
      attributes: new Map(Object.entries(attributes)),
    };
  });
  return { spans: [root, ...spans], cost: calculateConversationCost(spans) };
}

/** Equal calls, each also reported by a gateway with no shared trace or id, so that all have one count key. */
function generateGatewayCalls(callCount: number, seed: number): Shape {
  const random = new Random(seed);
  const [, call] = (generateFleet({ traces: 1, seed }).next().value as Shape).spans as [Span, Span];
  const attributes = new Map<string, string | number>([
    ['gen_ai.operation.name', 'chat'],
    ['gen_ai.request.model', 'gpt-4o-2024-08-06'],
    ['gen_ai.usage.input_tokens', 1000 + (seed % 1000)],
    ['gen_ai.usage.output_tokens', 25],
  ]);
  const createSpan = (startUs: number): Span => ({
    ...call,
    traceId: random.hex(32),
    parentSpanId: undefined,
    startUs,
    endUs: startUs + 500_000,
    attributes,
  });
  const clientSpans = Array.from({ length: callCount }, (_, index) => createSpan(call.startUs + index * 1e6));
  const resource = new Map([['service.name', 'gateway']]);
  const gatewaySpans = clientSpans.map(({ startUs }) => ({ ...createSpan(startUs), resource }));
  return { spans: [...clientSpans, ...gatewaySpans], cost: calculateConversationCost(clientSpans) };
}

const SHAPES = [
  { name: 'One trace', unit: 'spans', generate: generateLongTrace, sizes: [12_500, 50_000], spansPerRequest: 500 },
  {
    name: 'One conversation',
    unit: 'turns',
    generate: generateLongConversation,
    sizes: [250, 500],
    spansPerRequest: 20,
  },
  {
    name: 'Gateway traffic',
    unit: 'equal calls',
    generate: generateGatewayCalls,
    sizes: [2500, 10_000],
    spansPerRequest: 500,
  },
] as const;

/** Measures each shape at two sizes, the larger with four times the bytes. The limit is n log n growth. */
export const runShapesSuite = ({ seed }: BenchmarkConfig): Promise<ResultRow[]> =>
  withServe(async ({ callApi, sendAndReconcile }) => {
    const expected = { spans: 0, cost: 0n, traces: 0 };
    const rows: ResultRow[] = [];
    for (const { name, unit, generate, sizes, spansPerRequest } of SHAPES) {
      const measureSize = async (size: number) => {
        const { spans, cost } = generate(size, seed + expected.traces++);
        const time = await measureSeconds(() => sendAndReconcile(spans, spansPerRequest));
        expected.spans += spans.length;
        expected.cost += cost;
        assertReportTotals(await callApi('getReport', {}), { spans: expected.spans, totalUsd: toUsd(expected.cost) });
        return { time, bytes: encodeOtlpSpans(spans, 'protobuf').length };
      };
      await measureSize(sizes[0]);
      const [small, large] = [await measureSize(sizes[0]), await measureSize(sizes[1])];
      const maxGrowth = (large.bytes * Math.log(large.bytes)) / (small.bytes * Math.log(small.bytes));
      const growth = large.time / small.time;
      rows.push({
        workload: `${name} of ${formatInteger(sizes[1])} ${unit}, against ${formatInteger(sizes[0])}`,
        measured: `${formatSeconds(large.time)}, ${growth.toFixed(1)} times as long`,
        target: `within n log n (${maxGrowth.toFixed(1)})`,
        met: growth <= maxGrowth,
      });
    }
    return rows;
  });
