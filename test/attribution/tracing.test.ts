import { describe, expect, test } from 'vitest';
import {
  createLinks,
  createPlannerSpan,
  createRetrieverSpan,
  createSiblingSpan,
  createWriterCall,
  formatVerdict,
  getLastVerdict,
} from '../support/attribution.js';
import { buildAgentSpan, buildSpan, toSpanId, toTraceId } from '../support/spans.js';

const INFERRED = 'cross_principal_anomaly; retriever 39000 nearest-upstream at 2';
const WITNESSED = 'cross_principal_anomaly; retriever 39000 forwarded-count at 2';
const ownRoot = createPlannerSpan({ principal: 'writer' });
const withSharedTokens = (tokens: number) => ({ attributes: { 'spanledger.context.shared_tokens': tokens } });
const guessed = { resource: { 'service.namespace': undefined, 'service.name': 'gateway' } };

describe('exposure', () => {
  const createUndeclaredCall = (options = {}) => createWriterCall({ parent: 1, declared: undefined, ...options });
  test.each([
    ['nobody else', [ownRoot, createUndeclaredCall()], false],
    ['a foreign ancestor', [createPlannerSpan(), createUndeclaredCall()], true],
    [
      'one above its own agent',
      [createPlannerSpan(), createRetrieverSpan({ principal: 'writer' }), createUndeclaredCall({ parent: 2 })],
      true,
    ],
    ['a foreign span that ended before', [ownRoot, createSiblingSpan(2, 'retriever'), createUndeclaredCall()], true],
    ['one that ended as it began', [ownRoot, createRetrieverSpan({ to: 10_000 }), createUndeclaredCall()], true],
    ['one whose clock is 250 ms ahead', [ownRoot, createRetrieverSpan({ to: 10_250 }), createUndeclaredCall()], true],
    ['one that is still running', [ownRoot, createRetrieverSpan({ to: 10_251 }), createUndeclaredCall()], false],
    [
      'a link to one still running',
      [ownRoot, createRetrieverSpan(), createUndeclaredCall({ links: createLinks(2) })],
      true,
    ],
    ['a link to its own span', [ownRoot, createUndeclaredCall({ links: createLinks(1) })], false],
    [
      'a link to the same id in another trace',
      [
        ownRoot,
        createRetrieverSpan(),
        createUndeclaredCall({ links: [{ traceId: toTraceId(2), spanId: toSpanId(2) }] }),
      ],
      false,
    ],
    [
      'a plain ancestor of a guessed principal',
      [buildSpan({ id: 1, to: 60_000, ...guessed }), createUndeclaredCall()],
      false,
    ],
    [
      'a plain earlier span of a guessed principal',
      [ownRoot, buildSpan({ id: 2, ...guessed }), createUndeclaredCall()],
      false,
    ],
    ['an agent of a guessed principal', [createPlannerSpan(guessed), createUndeclaredCall()], true],
    [
      'a plain ancestor of a named principal',
      [buildSpan({ id: 1, to: 60_000, principal: 'edge' }), createUndeclaredCall()],
      true,
    ],
  ])('%s', (_, spans, exposed) => {
    expect(formatVerdict(getLastVerdict(spans))).toBe(exposed ? 'unattributable; no-expected-input' : 'normal');
  });
});

describe('a gateway that relayed an earlier call', () => {
  const previousCallOptions = { from: 1000, to: 2000, input: 2000, responseId: 'earlier' };
  const relayed = [
    createWriterCall({ id: 5, parent: 1, ...previousCallOptions }),
    buildSpan({ id: 6, parent: 5, from: 1000, to: 2000, principal: 'gateway' }),
    createWriterCall({ id: 7, parent: 6, ...previousCallOptions, principal: 'gateway', declared: undefined }),
  ];
  const laterCall = createWriterCall({ parent: 1, declared: undefined });
  const gatewayOptions = { id: 8, parent: 1, from: 3000, to: 4000, principal: 'gateway' };

  test.each([
    ['exposes nothing', [ownRoot, laterCall], 'normal'],
    ['is no second suspect', [createPlannerSpan(), createRetrieverSpan(), createWriterCall()], INFERRED],
    [
      'exposes if it runs an agent',
      [ownRoot, laterCall, buildAgentSpan(gatewayOptions)],
      'unattributable; no-expected-input',
    ],
    [
      'exposes if it makes a call',
      [ownRoot, laterCall, createWriterCall({ ...gatewayOptions, input: 7 })],
      'unattributable; no-expected-input',
    ],
    [
      'is claimed against if it says that it forwarded text',
      [ownRoot, createWriterCall({ parent: 1 }), createSiblingSpan(2, 'gateway', 39_000)],
      'cross_principal_anomaly; gateway 39000 forwarded-count at 2',
    ],
  ])('%s', (_, spans, expected) => {
    expect(formatVerdict(getLastVerdict([...relayed, ...spans]))).toBe(expected);
  });
});

describe('the span ratio', () => {
  test.each([
    [6000, 2000, 'normal'],
    [6001, 2000, 'cross_principal_anomaly'],
    [499, 0, 'normal'],
    [500, 0, 'cross_principal_anomaly'],
    [599, 100, 'normal'],
    [600, 100, 'cross_principal_anomaly'],
    [100, 5000, 'normal'],
  ])('%i tokens against %i is %s', (input, declared, expected) => {
    expect(
      getLastVerdict([createPlannerSpan(), createRetrieverSpan(), createWriterCall({ input, declared })]).class,
    ).toBe(expected);
  });
});

describe('tracing the excess', () => {
  test.each([
    ['not exposed', [ownRoot, createWriterCall({ parent: 1 })], 'span_anomaly_local'],
    [
      'not exposed, with shared tokens',
      [ownRoot, createWriterCall({ parent: 1, ...withSharedTokens(39_000) })],
      'span_anomaly_local',
    ],
    [
      'shared tokens explain it',
      [createPlannerSpan(), createRetrieverSpan(), createWriterCall(withSharedTokens(35_000))],
      'unattributable; shared-context',
    ],
    [
      'more shared tokens than input',
      [createPlannerSpan(), createRetrieverSpan(), createWriterCall(withSharedTokens(1e6))],
      'unattributable; shared-context',
    ],
    [
      'shared tokens come off the excess',
      [createPlannerSpan(), createRetrieverSpan({ forwarded: 39_000 }), createWriterCall(withSharedTokens(9000))],
      'cross_principal_anomaly; retriever 30000 forwarded-count at 2',
    ],
    [
      "an ancestor's count",
      [createPlannerSpan(), createRetrieverSpan({ forwarded: 39_000 }), createWriterCall()],
      WITNESSED,
    ],
    [
      "a sibling's count",
      [createPlannerSpan(), createSiblingSpan(2, 'retriever', 39_000), createWriterCall({ parent: 1 })],
      WITNESSED,
    ],
    [
      "a linked span's count",
      [
        createPlannerSpan(),
        createRetrieverSpan({ forwarded: 39_000 }),
        createWriterCall({ parent: 1, links: createLinks(2, 2) }),
      ],
      WITNESSED,
    ],
    [
      'a count above the excess',
      [createPlannerSpan(), createRetrieverSpan({ forwarded: 90_000 }), createWriterCall()],
      WITNESSED,
    ],
    [
      'a count caps the claim, and is counted once though its span is an ancestor, linked and ended',
      [
        createPlannerSpan(),
        createRetrieverSpan({ forwarded: 1500, to: 3000 }),
        createWriterCall({ links: createLinks(2) }),
      ],
      'cross_principal_anomaly; retriever 1500 forwarded-count at 2',
    ],
    [
      "a supplier's counts add up",
      [
        createPlannerSpan(),
        createRetrieverSpan({ forwarded: 300 }),
        createSiblingSpan(3, 'retriever', 400),
        createWriterCall(),
      ],
      'cross_principal_anomaly; retriever 700 forwarded-count at 3,2',
    ],
    [
      'the fewest spans that explain it are the causes',
      [
        createPlannerSpan(),
        createSiblingSpan(2, 'retriever', 39_000),
        createSiblingSpan(3, 'retriever', 800),
        createWriterCall({ parent: 1 }),
      ],
      WITNESSED,
    ],
    [
      'suppliers share in proportion',
      [ownRoot, createSiblingSpan(2, 'a', 60_000), createSiblingSpan(3, 'b', 20_000), createWriterCall({ parent: 1 })],
      'cross_principal_anomaly; a 29250 forwarded-count at 2; b 9750 forwarded-count at 3',
    ],
    [
      'a count on a span that does not expose the call',
      [
        createPlannerSpan(),
        createRetrieverSpan(),
        buildAgentSpan({ id: 3, parent: 1, principal: 'a', to: 20_000, forwarded: 39_000 }),
        createWriterCall(),
      ],
      INFERRED,
    ],
    [
      "the emitter's own count",
      [createPlannerSpan(), createRetrieverSpan(), createSiblingSpan(3, 'writer', 39_000), createWriterCall()],
      INFERRED,
    ],
    [
      'a count of 0',
      [createPlannerSpan(), createRetrieverSpan({ forwarded: 0 }), createWriterCall()],
      'unattributable; counts-too-small',
    ],
    [
      'a count of 499',
      [createPlannerSpan(), createRetrieverSpan({ forwarded: 499 }), createWriterCall()],
      'unattributable; counts-too-small',
    ],
    [
      "a count of 0 on another span of the ancestor's principal",
      [createPlannerSpan(), createRetrieverSpan(), createSiblingSpan(3, 'retriever', 0), createWriterCall()],
      'unattributable; counts-too-small',
    ],
    [
      'a count of 0 with no foreign ancestor',
      [ownRoot, createSiblingSpan(2, 'retriever', 0), createWriterCall({ parent: 1 })],
      'unattributable; counts-too-small',
    ],
    [
      'a count of 0 does not affect other principals',
      [createPlannerSpan({ forwarded: 0 }), createRetrieverSpan(), createWriterCall()],
      INFERRED,
    ],
    [
      'a count of 0 does not clear a second suspect',
      [createPlannerSpan(), createRetrieverSpan(), createSiblingSpan(3, 'a', 0), createWriterCall()],
      'unattributable; several-suspects',
    ],
    ['the nearest foreign ancestor', [createPlannerSpan(), createRetrieverSpan(), createWriterCall()], INFERRED],
    [
      'past its own agent and a plain gateway',
      [
        createPlannerSpan(),
        createRetrieverSpan(),
        buildSpan({ id: 3, parent: 2, to: 40_000, ...guessed }),
        buildAgentSpan({ id: 4, parent: 3, principal: 'writer', to: 40_000 }),
        createWriterCall({ parent: 4 }),
      ],
      INFERRED,
    ],
    [
      'a parent whose clock is ahead',
      [createPlannerSpan(), createRetrieverSpan({ from: 20_000 }), createWriterCall()],
      INFERRED,
    ],
    [
      'a link',
      [ownRoot, createSiblingSpan(2, 'retriever'), createWriterCall({ parent: 1, links: createLinks(2) })],
      INFERRED,
    ],
    [
      'a parent before a link',
      [
        createPlannerSpan(),
        createRetrieverSpan(),
        createSiblingSpan(3, 'a'),
        createWriterCall({ links: createLinks(3) }),
      ],
      INFERRED,
    ],
    [
      "an ancestor's principal is no second suspect",
      [createPlannerSpan(), createRetrieverSpan(), createSiblingSpan(3, 'planner'), createWriterCall()],
      INFERRED,
    ],
    [
      'a second suspect',
      [createPlannerSpan(), createRetrieverSpan(), createSiblingSpan(3, 'a'), createWriterCall()],
      'unattributable; several-suspects',
    ],
    [
      'only an earlier sibling',
      [ownRoot, createSiblingSpan(2, 'retriever'), createWriterCall({ parent: 1 })],
      'span_anomaly_local',
    ],
  ])('%s', (_, spans, expected) => {
    expect(formatVerdict(getLastVerdict(spans))).toBe(expected);
  });
});

describe('in an outlier trace', () => {
  test.each([
    [
      [createPlannerSpan(), createRetrieverSpan(), createWriterCall({ declared: undefined })],
      'unattributable',
      ['quarantine'],
    ],
    [[createPlannerSpan(), createRetrieverSpan(), createWriterCall()], 'trace_outlier', ['review']],
    [[ownRoot, createWriterCall({ parent: 1 })], 'trace_outlier', []],
    [[createPlannerSpan(), createRetrieverSpan(), createWriterCall({ declared: 41_000 })], 'trace_outlier', []],
  ])('case %#', (spans, expected, kinds) => {
    const verdict = getLastVerdict(spans, { outlier: true });
    expect([verdict.class, verdict.holds.map((hold) => hold.kind)]).toEqual([expected, kinds]);
  });
});

describe('templates', () => {
  const createTemplateSpans = (declared?: number) => [
    createPlannerSpan(),
    createRetrieverSpan(),
    createWriterCall({ declared, attributes: { 'spanledger.template.hash': 'draft' } }),
  ];
  const createTemplate = (principal: string | undefined, maxInputTokens: number) => ({
    principal,
    template: 'draft',
    maxInputTokens,
  });

  test.each([
    ['unregistered', [], 'unattributable; template-unregistered'],
    ["another principal's", [createTemplate('retriever', 50_000)], 'unattributable; template-unregistered'],
    ['its own', [createTemplate('writer', 2000)], INFERRED],
    ["everybody's", [createTemplate(undefined, 50_000)], 'normal'],
    ["its own before everybody's", [createTemplate(undefined, 50_000), createTemplate('writer', 2000)], INFERRED],
  ])('%s', (_, templates, expected) => {
    expect(formatVerdict(getLastVerdict(createTemplateSpans(), { templates }))).toBe(expected);
  });

  test('a declaration takes precedence over a template', () => {
    const { expected } = getLastVerdict(createTemplateSpans(2000), { templates: [createTemplate('writer', 50_000)] });
    expect(expected).toEqual({ tokens: 2000, from: 'declared' });
  });
});
