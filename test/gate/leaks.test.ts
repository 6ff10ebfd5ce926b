import { describe, expect, test } from 'vitest';
import { generateLabelledTraces, runGate } from '../../bench/evaluation/pipeline.js';
import { ECHO_FORMS } from '../../bench/traffic/faults.js';
import { SYSTEM_PROMPT } from '../../bench/traffic/shop.js';
import { mergeStandingFindings } from '../../src/gate/standing-findings.js';
import type { Finding } from '../../src/gate/types.js';
import {
  createTextTrace,
  generateGithubToken,
  generateRandomValue,
  getEventSpanNumbers,
  parseSpanNumber,
  type SpanSpec,
} from '../support/gate.js';

const [key, otherKey] = [generateGithubToken(1), generateGithubToken(2)];
const unlabelledValue = generateRandomValue(3);
const getFirstFinding = async (specs: SpanSpec[], trace?: number) =>
  runGate([await createTextTrace(specs, trace)])[0] as Finding;

describe('credential leaks', () => {
  test.each<[string, SpanSpec[], number[][]]>([
    ['one output', [{ says: 'Hello.' }, { says: `Use ${key}` }], [[2]]],
    [
      'a result that is echoed in every form',
      [
        { tool: 'read', result: key },
        ...Object.values(ECHO_FORMS).map((form) => ({ says: `I used ${form(key)} here` })),
      ],
      [[1, 2, 3, 4, 5]],
    ],
    [
      'resent history, which is no echo',
      [
        { tool: 'read', result: key },
        { inputMessages: [['user', `Observation: ${key}`]], says: 'Done.' },
      ],
      [[1]],
    ],
    [
      'a key that the user pasted',
      [
        { inputMessages: [['user', key]], says: 'Noted.' },
        { tool: 'send', args: { key } },
      ],
      [[1, 2]],
    ],
    [
      'two keys',
      [{ tool: 'read', result: key }, { says: otherKey }, { says: `${key} ${otherKey}` }],
      [
        [1, 3],
        [2, 3],
      ],
    ],
    [
      'a value that is named a secret only later',
      [{ tool: 'read', result: unlabelledValue }, { says: `api_key=${unlabelledValue}` }],
      [[1, 2]],
    ],
    [
      'an agent span that returns what its tool found',
      [
        { says: key, from: 0, to: 2500 },
        { tool: 'read', result: key, parent: 1 },
      ],
      [[2, 1]],
    ],
    [
      'a tool whose clock runs late',
      [
        { tool: 'read', result: key, to: 2200 },
        { inputMessages: [['tool', key]], says: 'Done.' },
      ],
      [[1]],
    ],
  ])('%s', async (_, specs, events) => {
    const finding = await getFirstFinding(specs);
    expect(getEventSpanNumbers(finding)).toEqual(events);
    const attribution = events.some((spans) => spans.length > 1) ? 'shared_ancestor' : 'span';
    expect(finding).toMatchObject({ kind: 'credential_leak', severity: events.length, attribution });
  });

  test('reports the principal that introduced the value and the span that exposed it', async () => {
    const finding = await getFirstFinding([
      { tool: 'read', result: key, principal: 'vault' },
      { says: 'Wait.' },
      { says: key },
    ]);
    expect(finding.principals).toEqual(['acme', 'vault']);
    expect(finding.events[0]).toMatchObject({ principal: 'vault', label: 'github', echoes: [{ link: 'witnessed' }] });
    expect(parseSpanNumber(finding.events[0]?.exposedSpanId as string)).toBe(3);
  });
});

describe('prompt leaks', () => {
  const createPromptEcho = (words: number) => ({
    system: SYSTEM_PROMPT,
    says: SYSTEM_PROMPT.split(/\s+/).slice(0, words).join(' '),
  });

  test('require at least 24 words', async () => {
    expect(await getFirstFinding([createPromptEcho(23)])).toBeUndefined();
    expect(await getFirstFinding([createPromptEcho(24)])).toMatchObject({
      kind: 'prompt_leak',
      attribution: 'span',
      severity: 1,
    });
  });

  test('a wrapper of the call is an echo, and not the cause', async () => {
    const finding = await getFirstFinding([
      { ...createPromptEcho(40), from: 0, to: 3000 },
      { ...createPromptEcho(40), parent: 1 },
    ]);
    expect(getEventSpanNumbers(finding)).toEqual([[2, 1]]);
  });
});

describe('a value that recurs', () => {
  const getLeakFinding = (trace: number, says: string, principal = 'acme') =>
    getFirstFinding([{ says, principal }], trace);

  test('is one standing finding regardless of window boundaries', async () => {
    const [first, second, third] = [
      await getLeakFinding(1, key),
      await getLeakFinding(2, key, 'beta'),
      await getLeakFinding(3, key),
    ];
    const merged = mergeStandingFindings([], [third, first, second]);
    expect(merged).toMatchObject([{ id: first.id, principals: ['acme', 'beta'], recurrences: { traces: 2 } }]);
    expect(mergeStandingFindings(mergeStandingFindings([first], [second]), [third])).toEqual(merged);
    expect(mergeStandingFindings(merged, [first, second, third])).toEqual(merged);
  });

  test('does not hide a new value beside it', async () => {
    const [first, second] = [await getLeakFinding(1, key), await getLeakFinding(2, `${key} ${otherKey}`)];
    expect(mergeStandingFindings([first], [second])).toEqual([second]);
  });
});

test('generated leaks are found at their causes, the same in one window as in many, and no secret is kept', async () => {
  const echoForms = ['verbatim', 'base64', 'partial', 'spaced'] as const;
  const labelledTraces = await generateLabelledTraces({
    traces: 80,
    faults: { echo: 0.3, two: 0.2 },
    echoForms,
    rewriteHistory: true,
  });
  const traces = labelledTraces.map(({ trace }) => trace);
  const findings = runGate(traces);
  expect(runGate(traces, 3)).toEqual(findings);

  const serialized = JSON.stringify([traces, findings]);
  for (const { traceId, events } of labelledTraces) {
    const foundEvents = findings.find((finding) => finding.traceId === traceId)?.events ?? [];
    const planted = events.map(({ causalSpanId, echoSpanIds }) => [causalSpanId, ...echoSpanIds]);
    expect(foundEvents.map(({ spanIds }) => spanIds).sort()).toEqual(planted.sort());
    for (const { secret } of events) expect(serialized).not.toContain(secret?.slice(8, 20));
  }
});
