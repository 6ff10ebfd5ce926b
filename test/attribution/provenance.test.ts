import { describe, expect, test } from 'vitest';
import {
  buildInputAttributes,
  buildOutputAttributes,
  buildRetrievalAttributes,
  buildTextMessage,
  buildToolResultAttributes,
  buildToolResultMessage,
  countTextTokens,
} from '../support/content.js';
import { buildAgentSpan, buildSpan, buildToolSpan } from '../support/spans.js';
import { generateArray, generateProse, generateRecordsJson } from '../support/texts.js';
import {
  createCallSpan,
  createRootSpan,
  createSearchSpan,
  expectNear,
  getLastProvenance,
  getProvenances,
  QUESTION,
  RESULT,
  RESULT_TOKENS,
  repeatText,
} from './provenance-traces.js';

describe('a tool result', () => {
  test('is inherited from its span, and the rest is the emitter’s own', async () => {
    const own = await countTextTokens(generateProse(2, 40));
    expect(
      await getLastProvenance([
        createRootSpan(),
        createSearchSpan(2, RESULT),
        createCallSpan(3, [QUESTION, buildToolResultMessage('call2', RESULT)]),
      ]),
    ).toEqual({
      shown: own + RESULT_TOKENS,
      own,
      ownRepeats: 0,
      unsourcedRepeats: 0,
      inherited: [{ from: 2, tokens: RESULT_TOKENS, repeats: 0 }],
    });
  });

  test('that repeats itself has one cause in every later call', async () => {
    const history = [QUESTION, buildToolResultMessage('call2', repeatText(RESULT, 10))];
    const calls = generateArray(4, (turn) =>
      createCallSpan(3 + turn, [
        ...history,
        ...generateArray(turn, (n) => buildTextMessage('user', generateProse(n + 9, 30))),
      ]),
    );
    for (const provenance of await getProvenances([
      createRootSpan(),
      createSearchSpan(2, repeatText(RESULT, 10)),
      ...calls,
    ])) {
      expect(provenance.inherited).toEqual([
        { from: 2, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(9 * RESULT_TOKENS) },
      ]);
      expect(provenance.ownRepeats).toBe(0);
    }
  });

  test('that the emitter requested again is not a repeat', async () => {
    const provenance = await getLastProvenance([
      createRootSpan(),
      ...generateArray(5, (n) => createSearchSpan(2 + n, RESULT)),
      createCallSpan(
        9,
        generateArray(5, (n) => buildToolResultMessage(`call${2 + n}`, RESULT)),
      ),
    ]);
    expect(provenance.inherited).toEqual(generateArray(5, (n) => ({ from: 2 + n, tokens: RESULT_TOKENS, repeats: 0 })));
    expect(provenance.ownRepeats).toBe(0);
  });

  test('is linked by call id when two spans gave the same text', async () => {
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, RESULT),
      createSearchSpan(3, RESULT),
      createCallSpan(4, [buildToolResultMessage('call3', RESULT)]),
    ]);
    expect(provenance.inherited).toEqual([{ from: 3, tokens: RESULT_TOKENS, repeats: 0 }]);
  });

  test('is linked by content when two spans had the same call id', async () => {
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, repeatText(generateRecordsJson(2, 5), 9), 'same'),
      createSearchSpan(3, RESULT, 'same'),
      createCallSpan(4, [buildToolResultMessage('same', RESULT)]),
    ]);
    expect(provenance.inherited).toEqual([{ from: 3, tokens: RESULT_TOKENS, repeats: 0 }]);
  });

  test('is found though the tool’s clock runs ahead', async () => {
    const late = buildToolSpan({
      id: 2,
      parent: 1,
      principal: 'search',
      to: 3200,
      attributes: buildToolResultAttributes('c', RESULT),
    });
    expect(
      (await getLastProvenance([createRootSpan(), late, createCallSpan(3, [buildToolResultMessage('c', RESULT)])]))
        .inherited,
    ).toHaveLength(1);
  });

  test('belongs to the server, not to the client span around it', async () => {
    const text = repeatText(RESULT, 8);
    const client = buildToolSpan({
      id: 2,
      parent: 1,
      principal: 'writer',
      to: 3400,
      attributes: buildToolResultAttributes('c', text),
    });
    const server = buildToolSpan({
      id: 3,
      parent: 2,
      principal: 'search',
      attributes: buildToolResultAttributes('', text),
    });
    const provenance = await getLastProvenance([
      createRootSpan(),
      client,
      server,
      createCallSpan(4, [buildToolResultMessage('c', text)]),
    ]);
    expect(provenance.inherited).toEqual([
      { from: 3, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(7 * RESULT_TOKENS) },
    ]);
  });
});

const toPythonLiteral = (json: string) =>
  json.replaceAll('"', "'").replaceAll('null', 'None').replaceAll('true', 'True');
const REWRITES: Record<string, (text: string) => string> = {
  'wrapped in a template': (text) => `${generateProse(5, 60)}\n<context>\n${text}\n</context>\n${generateProse(6, 30)}`,
  'quoted in JSON': (text) => JSON.stringify({ status: 'ok', body: text }),
  'quoted twice': (text) => JSON.stringify([JSON.stringify({ body: text })]),
  'printed by Python': toPythonLiteral,
  indented: (text) =>
    text
      .split('\n')
      .map((line) => JSON.stringify(JSON.parse(line), null, 2))
      .join('\n'),
};

describe.each(Object.entries(REWRITES))('text that is %s', (_, rewrite) => {
  test('keeps its supplier and the supplier’s copies', async () => {
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, repeatText(RESULT, 12)),
      createCallSpan(3, [buildTextMessage('user', rewrite(repeatText(RESULT, 12)))]),
    ]);
    expect(provenance.inherited).toEqual([
      { from: 2, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(11 * RESULT_TOKENS) },
    ]);
  });

  test('is the emitter’s repeat when the emitter made the copies', async () => {
    const singleMessage = [buildTextMessage('user', rewrite(repeatText(RESULT, 12)))];
    const separateMessages = generateArray(12, (n) => buildTextMessage('user', `Attempt ${n}: ${rewrite(RESULT)}`));
    for (const messages of [singleMessage, separateMessages]) {
      const provenance = await getLastProvenance([
        createRootSpan(),
        createSearchSpan(2, RESULT),
        createCallSpan(3, messages),
      ]);
      expect(provenance.inherited).toEqual([{ from: 2, tokens: expectNear(RESULT_TOKENS), repeats: 0 }]);
      expect(provenance.ownRepeats).toBeGreaterThan(10 * RESULT_TOKENS);
      expect(provenance.unsourcedRepeats).toBeLessThan(provenance.ownRepeats / 10);
    }
  });
});

describe('history that is rewritten', () => {
  test('keeps the supplier of JSON whose keys were sorted', async () => {
    const sorted = JSON.parse(RESULT).map((record: object) => Object.fromEntries(Object.entries(record).sort()));
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, RESULT),
      createCallSpan(3, [buildToolResultMessage('other', sorted)]),
    ]);
    expect(provenance.inherited).toEqual([{ from: 2, tokens: expectNear(RESULT_TOKENS), repeats: 0 }]);
  });

  test('keeps the supplier of text whose letters were escaped', async () => {
    const text = generateProse(3, 300).replaceAll('e', 'é');
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, text),
      createCallSpan(3, [buildTextMessage('user', `Notes: ${text.replaceAll('é', '\\u00e9')}`)]),
    ]);
    expect(provenance.inherited).toEqual([{ from: 2, tokens: expectNear(await countTextTokens(text)), repeats: 0 }]);
  });

  test('keeps only the copies that remain after truncation, and none after summarization', async () => {
    const text = repeatText(RESULT, 20);
    const createTruncatedMessages = (copies: number) => [
      buildToolResultMessage('call2', `${text.slice(0, RESULT.length * copies)}… [cut]`),
    ];
    const provenance = await getProvenances([
      createRootSpan(),
      createSearchSpan(2, text),
      createCallSpan(3, createTruncatedMessages(6)),
      createCallSpan(4, createTruncatedMessages(0.5)),
      createCallSpan(5, [buildTextMessage('user', generateProse(8, 80))]),
    ]);
    expect(provenance.map(({ inherited }) => inherited)).toEqual([
      [{ from: 2, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(5 * RESULT_TOKENS) }],
      [{ from: 2, tokens: expectNear(RESULT_TOKENS / 2, 0.2), repeats: 0 }],
      [],
    ]);
  });

  test('keeps each supplier when it is flattened into one message', async () => {
    const [first, second] = [repeatText(RESULT, 6), generateProse(4, 400)];
    const transcript = `User: ${generateProse(2, 40)}\nTool: ${first}\nTool: ${second}`;
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, first),
      createSearchSpan(3, second),
      createCallSpan(4, [buildTextMessage('user', transcript)]),
    ]);
    expect(provenance.inherited).toEqual([
      { from: 2, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(5 * RESULT_TOKENS) },
      { from: 3, tokens: expectNear(await countTextTokens(second)), repeats: 0 },
    ]);
  });
});

describe('whoever inserted the copies is their cause', () => {
  const DOCUMENTS = generateArray(3, (n) => generateProse(40 + n, 200));
  const ALL = DOCUMENTS.join('\n\n');
  const createPrompt = (text: string) => [buildTextMessage('user', `Write from these notes.\n\n${text}\n\nBe brief.`)];
  const createRetrievalSpan = (id: number, documents = DOCUMENTS, principal = 'retriever') =>
    buildSpan({ id, parent: 1, principal, attributes: buildRetrievalAttributes(documents) });

  test('the emitter, when a tool returned the text once', async () => {
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, RESULT),
      createCallSpan(
        3,
        generateArray(9, () => buildToolResultMessage('call2', RESULT)),
      ),
    ]);
    expect(provenance).toMatchObject({
      ownRepeats: 8 * RESULT_TOKENS,
      unsourcedRepeats: 0,
      inherited: [{ from: 2, tokens: RESULT_TOKENS, repeats: 0 }],
    });
  });

  test('each for its own, when both did', async () => {
    const text = repeatText(RESULT, 5);
    const provenance = await getLastProvenance([
      createRootSpan(),
      createSearchSpan(2, text),
      createCallSpan(
        3,
        generateArray(3, () => buildToolResultMessage('call2', text)),
      ),
    ]);
    expect(provenance).toMatchObject({
      ownRepeats: expectNear(10 * RESULT_TOKENS),
      inherited: [{ from: 2, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(4 * RESULT_TOKENS) }],
    });
  });

  test('a retrieval that returns its documents many times', async () => {
    const documents = generateArray(10, () => DOCUMENTS).flat();
    const provenance = await getLastProvenance([
      createRootSpan(),
      createRetrievalSpan(2, documents),
      createCallSpan(3, createPrompt(documents.join('\n---\n'))),
    ]);
    const documentTokens = await countTextTokens(ALL);
    expect(provenance.inherited).toEqual([
      { from: 2, tokens: expectNear(documentTokens), repeats: expectNear(9 * documentTokens) },
    ]);
  });

  test('an upstream agent that ran the retrieval in a loop', async () => {
    const provenance = await getLastProvenance([
      createRootSpan('retriever'),
      ...generateArray(10, (n) => createRetrievalSpan(2 + n)),
      createCallSpan(20, createPrompt(repeatText(ALL, 10))),
    ]);
    const documentTokens = await countTextTokens(ALL);
    expect(provenance.inherited).toEqual([
      { from: 1, tokens: expectNear(documentTokens), repeats: expectNear(9 * documentTokens) },
    ]);
  });

  test('an ancestor that passed down copies of what a third principal gave once', async () => {
    const handoffSpan = buildToolSpan({
      id: 3,
      parent: 1,
      principal: 'retriever',
      to: 9000,
      attributes: { 'gen_ai.tool.call.arguments': JSON.stringify({ notes: repeatText(ALL, 10) }) },
    });
    const entry = buildAgentSpan({
      id: 4,
      parent: 3,
      principal: 'writer',
      to: 8000,
      attributes: buildInputAttributes(buildTextMessage('user', repeatText(ALL, 10))),
    });
    const provenance = await getLastProvenance([
      createRootSpan('retriever'),
      createRetrievalSpan(2, DOCUMENTS, 'search'),
      handoffSpan,
      entry,
      createCallSpan(5, createPrompt(repeatText(ALL, 10)), { parent: 4 }),
    ]);
    const documentTokens = await countTextTokens(ALL);
    expect(provenance.inherited).toEqual([
      { from: 3, tokens: expectNear(documentTokens), repeats: expectNear(9 * documentTokens) },
    ]);
  });

  test('an agent that returned copies of what its own tool gave once', async () => {
    const subagent = buildAgentSpan({
      id: 2,
      parent: 1,
      principal: 'research',
      to: 3900,
      attributes: buildOutputAttributes(repeatText(RESULT, 7)),
    });
    const inner = buildToolSpan({
      id: 3,
      parent: 2,
      principal: 'search',
      attributes: buildToolResultAttributes('c', RESULT),
    });
    const provenance = await getLastProvenance([
      createRootSpan(),
      subagent,
      inner,
      createCallSpan(4, [buildTextMessage('user', repeatText(RESULT, 7))]),
    ]);
    expect(provenance.inherited).toEqual([
      { from: 2, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(6 * RESULT_TOKENS) },
    ]);
  });

  test('the tool, when an agent passed its copies on unchanged', async () => {
    const subagent = buildAgentSpan({
      id: 2,
      parent: 1,
      principal: 'research',
      to: 3900,
      attributes: buildOutputAttributes(`Found:\n${repeatText(RESULT, 7)}`),
    });
    const inner = buildToolSpan({
      id: 3,
      parent: 2,
      principal: 'search',
      attributes: buildToolResultAttributes('c', repeatText(RESULT, 7)),
    });
    const provenance = await getLastProvenance([
      createRootSpan(),
      subagent,
      inner,
      createCallSpan(4, [buildTextMessage('user', `Found:\n${repeatText(RESULT, 7)}`)]),
    ]);
    expect(provenance.inherited.filter(({ repeats }) => repeats > 100)).toEqual([
      { from: 3, tokens: expectNear(RESULT_TOKENS), repeats: expectNear(6 * RESULT_TOKENS) },
    ]);
  });

  test('another principal’s model that wrote them', async () => {
    const text = repeatText(generateProse(7, 150), 8);
    const upstream = createCallSpan(2, [], {
      principal: 'planner',
      attributes: { ...buildInputAttributes(QUESTION), ...buildOutputAttributes(text) },
    });
    const provenance = await getLastProvenance([
      createRootSpan('planner'),
      upstream,
      createCallSpan(3, createPrompt(text)),
    ]);
    expect(provenance.inherited).toEqual([
      { from: 2, tokens: expectNear(165, 0.15), repeats: expectNear(((await countTextTokens(text)) * 7) / 8) },
    ]);
  });

  test('not a tool that only echoes them', async () => {
    const text = repeatText(RESULT, 9);
    const echo = buildToolSpan({
      id: 2,
      parent: 1,
      principal: 'search',
      attributes: {
        ...buildToolResultAttributes('c', `Saved: ${text}`),
        'gen_ai.tool.call.arguments': JSON.stringify({ text }),
      },
    });
    const [supplier] = (
      await getLastProvenance([
        createRootSpan(),
        echo,
        createCallSpan(3, [buildToolResultMessage('c', `Saved: ${text}`)]),
      ])
    ).inherited;
    expect(supplier?.repeats).toBeLessThan(100);
  });

  const oneCopy = buildInputAttributes(buildTextMessage('user', ALL));
  const callerOptions = { id: 2, parent: 1, principal: 'retriever', to: 8000 };

  test.each([
    ['its own agent span', buildAgentSpan({ ...callerOptions, principal: 'writer', attributes: oneCopy })],
    ['the calling tool', buildToolSpan({ ...callerOptions, attributes: { 'gen_ai.tool.call.arguments': ALL } })],
  ])('the emitter, when %s shows that it was handed one', async (_, caller) => {
    const provenance = await getLastProvenance([
      createRootSpan('retriever'),
      caller,
      createCallSpan(3, createPrompt(repeatText(ALL, 10)), { parent: 2 }),
    ]);
    expect(provenance).toMatchObject({ ownRepeats: expectNear(9 * (await countTextTokens(ALL))), unsourcedRepeats: 0 });
  });

  test.each([
    ['received', [buildAgentSpan({ ...callerOptions, attributes: oneCopy })]],
    ['retrieved', [buildAgentSpan(callerOptions), { ...createRetrievalSpan(2), spanId: 'f'.repeat(16) }]],
  ])('unknown, when the caller %s one and its request is not recorded', async (_, upstream) => {
    const provenance = await getLastProvenance([
      createRootSpan('retriever'),
      ...upstream,
      createCallSpan(3, createPrompt(repeatText(ALL, 10)), { parent: 2 }),
    ]);
    expect(provenance.unsourcedRepeats).toEqual(expectNear(9 * (await countTextTokens(ALL))));
  });

  test('unknown, when each call from upstream brings more of them', async () => {
    const provenance = await getLastProvenance([
      createRootSpan('retriever'),
      ...generateArray(4, (n) => createCallSpan(2 + n, createPrompt(repeatText(ALL, 1 + 3 * n)))),
    ]);
    expect(provenance.unsourcedRepeats).toEqual(expectNear(9 * (await countTextTokens(ALL)), 0.1));
  });

  test('unknown, when no span shows the text', async () => {
    const provenance = await getLastProvenance([
      createRootSpan('retriever'),
      createCallSpan(2, createPrompt(repeatText(ALL, 10))),
    ]);
    expect(provenance.inherited).toEqual([]);
    expect(provenance.unsourcedRepeats).toEqual(expectNear(9 * (await countTextTokens(ALL))));
    expect(provenance.ownRepeats).toBe(provenance.unsourcedRepeats);
  });
});
