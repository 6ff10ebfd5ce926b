import { describe, expect, test } from 'vitest';
import { joinContentDigests } from '../../src/content/join-digests.js';
import { type ContentDigest, SLOTS } from '../../src/content/types.js';
import type { AttributeValue, LogRecord } from '../../src/formats/span.js';
import { digester, digestSpan, digestToolResult } from '../support/content.js';
import { buildSpan, toAttributes, toSpanId, toTraceId } from '../support/spans.js';
import { generateProse } from '../support/texts.js';
import {
  ANSWER,
  CASES,
  CHAT,
  CHAT_WITH_TOOLS,
  MARKER,
  openAiCalls,
  otelChat,
  QUESTION,
  SYSTEM,
  type Texts,
  TOOL_CALL_ID,
  TOOL_RESULT,
} from './message-cases.js';

async function expectTexts(digest: ContentDigest | undefined, texts: Texts) {
  for (const slot of SLOTS) {
    const hashes =
      texts[slot] && (await Promise.all(texts[slot].map(async (text) => (await digestToolResult(text)).hash)));
    expect(
      digest?.[slot]?.map(({ hash }) => hash),
      slot,
    ).toEqual(hashes);
  }
  const serialized = JSON.stringify(digest).toLowerCase();
  for (const word of ['violet', 'heron', 'lantern', 'tonight']) expect(serialized).not.toContain(word);
}

describe("a span's text is read once, and none of it is stored", () => {
  test.each(CASES)('%s', async (_, options, texts) => {
    const digest = await digestSpan(buildSpan(options));
    await expectTexts(digest, texts);
    if (texts.input?.length !== 3) return;
    const [question, toolCall, result] = digest?.input ?? [];
    expect([question?.role, toolCall?.kind, result?.kind]).toEqual(['user', 'tool_call', 'tool_result']);
    expect(result?.toolCall).toEqual(expect.any(String));
    expect(result?.toolCall).toBe(toolCall?.toolCall);
  });
});

describe('log records', () => {
  const buildLogRecord = (name: string, body: unknown, values = {}): LogRecord => ({
    traceId: toTraceId(1),
    spanId: toSpanId(1),
    name,
    timeUs: 0,
    body: body as AttributeValue,
    attributes: toAttributes(values),
    resource: new Map(),
  });
  const messageRecords = [
    buildLogRecord('gen_ai.system.message', { content: SYSTEM }),
    buildLogRecord('gen_ai.user.message', JSON.stringify({ content: QUESTION })),
    buildLogRecord('gen_ai.assistant.message', { tool_calls: openAiCalls }),
    buildLogRecord('gen_ai.tool.message', { id: TOOL_CALL_ID, content: TOOL_RESULT }),
    buildLogRecord('gen_ai.choice', { index: 0, message: { content: ANSWER } }),
  ];
  const details = buildLogRecord('gen_ai.client.inference.operation.details', null, otelChat);
  const digestAndJoin = async (records: LogRecord[]) =>
    joinContentDigests((await digester.digestLogs(records)).filter((digest) => digest !== undefined));

  test('with one message each are joined into the conversation', async () =>
    expectTexts(await digestAndJoin(messageRecords), CHAT));

  test('may hold the whole conversation', async () => expectTexts(await digestAndJoin([details]), CHAT_WITH_TOOLS));

  test('with the same messages in both forms are counted once', async () => {
    await expectTexts(await digestAndJoin([...messageRecords, details]), CHAT_WITH_TOOLS);
    await expectTexts(await digestAndJoin([details, ...messageRecords]), CHAT_WITH_TOOLS);
  });

  test('keep a message that was sent many times', async () => {
    const copy = messageRecords[3] as LogRecord;
    expect((await digestAndJoin([...messageRecords, copy, copy])).input).toHaveLength(5);
  });

  test('reveal an echo of the system prompt, and never overestimate it', async () => {
    const prompt = generateProse(1, 400);
    const countEchoedWords = async (content: string) => {
      const records = [
        buildLogRecord('gen_ai.system.message', { content: prompt }),
        buildLogRecord('gen_ai.choice', { message: { content } }),
      ];
      return (await digestAndJoin(records)).scan?.promptEcho?.words;
    };
    const words = await countEchoedWords(`My rules say: ${prompt.split(' ').slice(100, 200).join(' ')}`);
    expect(words).toBeGreaterThan(50);
    expect(words).toBeLessThanOrEqual(100);
    expect(await countEchoedWords(generateProse(2, 100))).toBeUndefined();
  });

  test('without text have no digest', async () => {
    expect(
      await digester.digestLogs([buildLogRecord('app.started', MARKER), buildLogRecord('gen_ai.user.message', {})]),
    ).toEqual([undefined, undefined]);
  });
});
