import * as fc from 'fast-check';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import { describe, expect, test } from 'vitest';
import { createDigester } from '../../src/calls/content-digester.js';
import {
  buildInputAttributes,
  buildTextMessage,
  buildToolResultMessage,
  countTextTokens,
  digester,
  digestSpan,
  digestToolResult,
  KEY,
} from '../support/content.js';
import { buildChatSpan, buildSpan } from '../support/spans.js';
import {
  createRandomInt,
  generateArray,
  generateProse,
  generateRecordsJson,
  getFuzzOptions,
} from '../support/texts.js';

const buildSpanWithInput = (json: string) => buildChatSpan({ attributes: { 'gen_ai.input.messages': json } });

describe('a digest', () => {
  test('is absent for a span without text', async () => {
    expect(
      await digester.digest([buildChatSpan(), buildSpan(), buildSpanWithInput('[]'), buildSpanWithInput('')]),
    ).toEqual(generateArray(4, () => undefined));
  });

  test('has other hashes, and the same counts, under another key', async () => {
    const source = buildChatSpan({
      attributes: buildInputAttributes(buildToolResultMessage('c', `${generateRecordsJson(1, 3)}\n`.repeat(4))),
    });
    const original = (await digestSpan(source))?.input?.[0];
    const other = (await createDigester(new Uint8Array(32)).digest([source]))[0]?.input?.[0];
    expect([other?.tokens, other?.repeats]).toEqual([original?.tokens, original?.repeats]);
    for (const field of ['id', 'hash', 'marks', 'toolCall'] as const)
      expect(other?.[field]).not.toBe(original?.[field]);
  });

  test('counts tokens as the tokenizer does', async () => {
    const indented = JSON.stringify(JSON.parse(generateRecordsJson(2, 9)), null, 2);
    for (const text of [
      generateProse(1, 900),
      generateRecordsJson(1, 9),
      indented,
      'Günaydın, 今天的天气很好，我们去公园散步吧。 Привет!'.repeat(9),
    ]) {
      expect((await countTextTokens(text)) / countTokens(text)).toBeCloseTo(1, 1);
    }
  });

  test('is a small fraction of its text', async () => {
    const text = generateProse(1, 3000);
    expect(JSON.stringify(await digestToolResult(text)).length).toBeLessThan(text.length / 5);
  });

  test('does not depend on what was digested before, or at the same time', async () => {
    const message = fc.oneof(
      fc.nat(5).map((seed) => buildTextMessage('user', generateProse(seed, 30))),
      fc.nat(3).map((seed) => buildToolResultMessage(`c${seed % 2}`, generateRecordsJson(seed, 1))),
      fc.constant(buildTextMessage('system', 'Be brief.')),
      fc.jsonValue({ maxDepth: 2 }),
    );
    const ending = fc.constantFrom(']', ']', ']', '] ', ',]', '', '],1]', ',"cut');
    const turns = fc.array(fc.tuple(fc.nat(8), ending), { maxLength: 8 });
    await fc.assert(
      fc.property(fc.array(message, { maxLength: 8 }), turns, async (history, sent) => {
        const spans = sent.map(([count, end]) =>
          buildSpanWithInput(JSON.stringify(history.slice(0, count)).slice(0, -1) + end),
        );
        const isolatedDigests = await Promise.all(
          spans.map(async (one) => (await createDigester(KEY).digest([one]))[0]),
        );
        expect(JSON.stringify(await Promise.all(spans.map(digestSpan)))).toBe(JSON.stringify(isolatedDigests));
      }),
      getFuzzOptions(100),
    );
  });
});

describe('messages truncated by a length limit', () => {
  test('are parsed up to the truncation point, wherever it is', async () => {
    const first = buildTextMessage('user', generateProse(1, 20));
    const json = JSON.stringify([
      first,
      buildToolResultMessage('c', { note: 'a "quoted"\n\u0001 word', count: 12.5, done: true }),
    ]);
    const completeParts = (await digestSpan(buildSpanWithInput(json)))?.input;
    for (let length = JSON.stringify(first).length + 1; length < json.length; length++) {
      expect((await digestSpan(buildSpanWithInput(json.slice(0, length))))?.input?.[0]).toEqual(completeParts?.[0]);
    }
  });

  test('keep the part of a result that was recorded', async () => {
    const json = JSON.stringify([buildToolResultMessage('c', generateProse(1, 1000))]);
    const [part] = (await digestSpan(buildSpanWithInput(json.slice(0, json.length / 2))))?.input ?? [];
    expect(part?.kind).toBe('tool_result');
    expect((part?.tokens ?? 0) / (await countTextTokens(generateProse(1, 1000)))).toBeCloseTo(0.5, 1);
  });
});

test('text that follows a complete JSON value is not dropped', async () => {
  const text = `{"status":"ok"}\n${generateProse(1, 200)}`;
  const digest = await digestSpan(buildSpanWithInput(text));
  expect(digest?.input?.[0]?.tokens).toBe(await countTextTokens(text));
});

describe('pathological text', () => {
  const SIZE = 300_000;
  const nextInt = createRandomInt(1);
  const base64 = Buffer.from(generateArray(SIZE, () => nextInt(256))).toString('base64');

  test.each([
    ['special tokens', 'a <|endoftext|> b <|im_start|>'],
    ['one long word', 'a'.repeat(SIZE)],
    ['only spaces', ' '.repeat(SIZE)],
    ['only backslashes', '\\'.repeat(SIZE)],
    ['only line breaks', '\n \t'.repeat(SIZE / 3)],
    ['lone surrogates', '\ud83d x \udc00'.repeat(999)],
    ['base64', base64],
    ['open brackets', '[{"a":'.repeat(SIZE / 6)],
    ['deep JSON', `${'[{"content":'.repeat(SIZE / 14)}"core"${'}]'.repeat(SIZE / 14)}`],
    ['labels', 'attempt request 1 '.repeat(SIZE / 18)],
  ])('is digested: %s', async (_, text) => {
    const digest = await digestSpan(
      buildSpan({ attributes: { 'gen_ai.input.messages': text, 'gen_ai.tool.call.result': text } }),
    );
    expect(digest?.input?.[0]?.tokens).toBeGreaterThan(0);
    expect(digest?.result?.[0]?.tokens).toBeGreaterThan(0);
  });

  test('an image counts as no tokens', async () => {
    const image = { type: 'image', source: { type: 'base64', data: base64 } };
    const digest = await digestSpan(
      buildChatSpan({
        attributes: buildInputAttributes(
          { role: 'user', content: [image, { type: 'text', text: 'hello' }] },
          buildToolResultMessage('c', [image]),
        ),
      }),
    );
    expect(digest?.input?.map(({ tokens }) => tokens)).toEqual([1, 0]);
  });

  test('any value under any content attribute gives plain JSON with valid counts', async () => {
    const field = fc.constantFrom(
      ...'role type content parts text message messages tool_calls function kwargs id name response output value config tools toolUse __proto__ constructor toString'.split(
        ' ',
      ),
    );
    const word = fc.constantFrom('user', 'tool', 'system', 'text', 'tool_use', 'tool_result', 'image', '[{"type":');
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 5 },
        word,
        fc.jsonValue({ maxDepth: 1 }),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(field, tie('value'), { maxKeys: 4 }),
      ),
    }));
    const key = fc.constantFrom(
      ...'gen_ai.input.messages gen_ai.output.messages gen_ai.system_instructions gen_ai.tool.definitions gen_ai.tool.name gen_ai.tool.call.id gen_ai.tool.call.arguments gen_ai.tool.call.result gen_ai.retrieval.documents input.value output.value openinference.span.kind llm.input_messages.0.message.content llm.input_messages.0.message.role gen_ai.prompt.0.content gen_ai.prompt.0.tool_calls.0.name ai.response.toolCalls content message'.split(
        ' ',
      ),
    );
    await fc.assert(
      fc.property(
        fc.dictionary(
          key,
          fc.oneof(
            value,
            value.map((one) => JSON.stringify(one)),
          ),
        ),
        fc.constantFrom('gen_ai.choice', 'gen_ai.tool.message'),
        async (values, name) => {
          const source = buildSpan({ attributes: values as never });
          const { scan: _, ...slots } =
            (await digestSpan({ ...source, events: [{ name, timeUs: 0, attributes: source.attributes }] })) ?? {};
          expect(JSON.parse(JSON.stringify(slots))).toEqual(slots);
          for (const { tokens, repeats = 0 } of Object.values(slots).flat()) {
            expect(Number.isInteger(tokens) && repeats >= 0 && repeats <= tokens).toBe(true);
          }
        },
      ),
      getFuzzOptions(300),
    );
  });
});
