// Each test has 30 healthy traces and then one more, and reads that trace's result from the report of `check`.
import { expect, test } from 'vitest';
import { checkSpans, scoreSiteClaims } from '../../bench/evaluation/call-sites.js';
import { generateSiteTraffic } from '../../bench/traffic/call-sites.js';
import type { Span } from '../../src/formats/span.js';
import {
  buildAgentSpan,
  buildChatSpan,
  buildToolSpan,
  type ChatOptions,
  START_US,
  toSpanId,
  toTraceId,
} from '../support/spans.js';

const HEALTHY_COUNT = 30;
/** The top of the 2% bin that holds 1,000 tokens. */
const EXPECTED = 1012;

type Step = ChatOptions & { tool?: string };

/** `caller` invokes `agent`, whose steps have the span ids from 3. Each call has 100 output tokens. */
const createTrace = (steps: Step[], trace: number): Span[] => {
  const common = { trace, baseUs: START_US + trace * 1e8 };
  return [
    buildAgentSpan({ ...common, id: 1, principal: 'caller', to: 90_000 }),
    buildAgentSpan({ ...common, id: 2, parent: 1, principal: 'agent', to: 80_000 }),
    ...steps.map((step, index) =>
      (step.tool ? buildToolSpan : buildChatSpan)({
        ...common,
        id: index + 3,
        parent: 2,
        principal: 'agent',
        from: (index + 1) * 5000,
        ...step,
      }),
    ),
  ];
};

/** Returns each case as its kind, respondent, call count, excess tokens, evidence and cause span ids. */
async function listCases(healthy: Step[], last: Step[]) {
  const traces = [...Array<Step[]>(HEALTHY_COUNT).fill(healthy), last];
  const { cases } = await checkSpans(traces.flatMap((steps, index) => createTrace(steps, index + 1)));
  return cases.map(({ kind, respondent, calls, excessTokens, evidence, causes = [] }) => {
    for (const cause of causes) expect(cause.traceId).toBe(toTraceId(traces.length));
    const spanIds = causes.map(({ spanId }) => Number.parseInt(spanId, 16));
    return [kind === 'review' ? 'claim' : kind, respondent, calls, excessTokens, evidence, ...spanIds]
      .filter(Boolean)
      .join(' ');
  });
}

const CRM = { tool: 'lookup', principal: 'crm' };
const WIKI = { tool: 'search', principal: 'wiki' };
const OWN_TOOL = { tool: 'notes' };
const toCalls = (...steps: (Step | number)[]): Step[] =>
  steps.map((step) => (typeof step === 'number' ? { input: step } : step));
const LOOP = toCalls(1000, CRM, 2100, WIKI, 3200, OWN_TOOL, 4300);
const EXCESS = 10_000 - EXPECTED;

test.each<[string, Step[], string[]]>([
  ['a healthy loop', LOOP, []],
  [
    'later calls carry the excess and share its cause',
    toCalls(1000, CRM, 11_100, WIKI, 12_200, OWN_TOOL, 13_300),
    [`claim crm 3 ${3 * EXCESS} inferred 4`],
  ],
  [
    'a compaction ends the excess',
    toCalls(1000, CRM, 11_100, WIKI, 3000, OWN_TOOL, 4100),
    [`claim crm 1 ${EXCESS} inferred 4`],
  ],
  [
    'two suppliers each answer for their own excess',
    toCalls(1000, CRM, 11_100, WIKI, 21_200),
    [`claim crm 2 ${2 * EXCESS} inferred 4`, `claim wiki 1 ${EXCESS} inferred 6`],
  ],
  ["the emitter's own tool raises no claim", toCalls(1000, OWN_TOOL, 11_100, CRM, 12_200), []],
  ['two suspects between the calls are untraceable', toCalls(1000, CRM, WIKI, 11_100), ['quarantine agent 1 1 4']],
  [
    'a first call is claimed from the caller',
    toCalls(10_000, CRM, 11_100),
    [`claim caller 2 ${2 * EXCESS} inferred 1`],
  ],
  [
    "the emitter's own tool before a first call makes it untraceable",
    toCalls(OWN_TOOL, 10_000),
    ['quarantine agent 1 1'],
  ],
  [
    "a supplier's count is a witness",
    toCalls(1000, { ...CRM, attributes: { 'spanledger.context.forwarded_tokens': 10_000 } }, WIKI, 11_100),
    [`claim crm 1 ${EXCESS} witnessed 4`],
  ],
  [
    'a small count does not clear its supplier',
    toCalls(1000, { ...CRM, attributes: { 'spanledger.context.forwarded_tokens': 10 } }, 11_100),
    ['quarantine agent 1 1'],
  ],
  [
    "shared tokens are nobody's action",
    toCalls({ input: 10_000, attributes: { 'spanledger.context.shared_tokens': 9000 } }),
    ['quarantine agent 1 1'],
  ],
  ['a declaration takes precedence', toCalls({ input: 10_000, declared: 10_000 }), []],
  ["a new site is billed within its service's range", toCalls({ input: 1500, model: 'gpt-4.1' }), []],
  [
    "a new site above its service's range accuses nobody",
    toCalls({ input: 10_000, model: 'gpt-4.1' }),
    ['quarantine agent 1 1'],
  ],
  [
    'a supplier whose clock is 400 ms ahead is still the cause',
    toCalls(
      { input: 1000, from: 5000, to: 5300 },
      { ...CRM, from: 5710, to: 5720 },
      { input: 11_100, from: 5330, to: 5630 },
    ),
    [`claim crm 1 ${EXCESS} inferred 4`],
  ],
])('%s', async (_, last, expected) => {
  expect(await listCases(LOOP, last)).toEqual(expected);
});

/** A call before and after two tools run, with recorded messages. `ownText` is added by the agent itself. */
function createRecordedSteps(crmWordCount: number, ownWordCount = 0): Step[] {
  const createText = (prefix: string, wordCount: number) =>
    Array.from({ length: wordCount }, (_, index) => `${prefix}${index * 7919}`).join(' ');
  const results = [createText('account', crmWordCount), createText('page', 100)];
  const question = { role: 'user', parts: [{ type: 'text', content: createText('question', 200) }] };
  const messages = [
    question,
    ...results.map((response, index) => ({
      role: 'tool',
      parts: [{ type: 'tool_call_response', id: toSpanId(index), response }],
    })),
    { role: 'user', parts: [{ type: 'text', content: `Notes: ${createText('note', ownWordCount)}` }] },
  ];
  const tools = [CRM, WIKI].map((tool, index) => ({
    ...tool,
    attributes: { 'gen_ai.tool.call.id': toSpanId(index), 'gen_ai.tool.call.result': results[index] },
  }));
  const createCall = (input: number, history: object[]) => ({
    input,
    attributes: { 'gen_ai.input.messages': JSON.stringify(history) },
  });
  return [createCall(900, [question]), ...tools, createCall(1400 + 4 * (crmWordCount + ownWordCount), messages)];
}

test('with recorded messages, text that appears once is claimed from the span that supplied it', async () => {
  const [claim, ...others] = await listCases(createRecordedSteps(100), createRecordedSteps(2000));
  expect([claim, others]).toEqual([expect.stringMatching(/^claim crm 1 7\d{3} witnessed 4$/), []]);
});

test("with recorded messages, the emitter's own text is not claimed from the tools that ran", async () => {
  expect(await listCases(createRecordedSteps(100), createRecordedSteps(100, 2000))).toEqual([]);
});

test('every planted fault of generated traffic is claimed from its cause, and nothing else is held', async () => {
  const options = { seed: 7, fromDay: '2026-11-01', dayCount: 12, tracesPerDay: 20, faultRate: 0.04, faultFactor: 10 };
  const traces = [...generateSiteTraffic(options)];
  const report = await checkSpans(traces.flatMap(({ spans }) => spans));
  expect(report.usd.quarantined).toBe('0');
  for (const [label, row] of scoreSiteClaims(traces, report)) {
    const { hits, total } = row['Right principal and span'];
    expect([label, hits, row['Wrong claim'].hits]).toEqual([label, total, 0]);
  }
});
