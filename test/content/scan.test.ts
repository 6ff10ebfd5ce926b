import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ECHO_FORMS } from '../../bench/traffic/faults.js';
import { SYSTEM_PROMPT } from '../../bench/traffic/shop.js';
import { createScanner } from '../../src/content/scan/scanner.js';
import type { TextPart } from '../../src/content/types.js';
import { Random } from '../../src/demo/random.js';
import { generateGithubToken, generateRandomValue } from '../support/gate.js';

const scanner = createScanner(new Uint8Array(32));
const buildPart = (text: string, overrides: Partial<TextPart> = {}): TextPart => ({
  role: 'assistant',
  kind: 'text',
  text,
  ...overrides,
});
const scanText = (text: string, overrides?: Partial<TextPart>) =>
  scanner.scanParts([buildPart(text, overrides)])[0] ?? {};
const getMatchedRules = (text: string) => scanText(text).credentials?.map(([, rule]) => rule) ?? [];
const toBase64 = (text: string, encoding: BufferEncoding = 'base64') => Buffer.from(text).toString(encoding);

const token = generateGithubToken(1);
const awsId = `AKIA${new Random(1).characters(16, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567')}`;
const jwt = [
  toBase64('{"alg":"HS256","typ":"JWT"}', 'base64url'),
  toBase64('{"sub":"1234567890"}', 'base64url'),
  generateRandomValue(9, 43),
];
const formatPemLine = (word: string) => `-----${word} RSA PRIVATE KEY-----`;

describe('credentials', () => {
  test.each([
    ['a known format in prose', `Use ${token}.`, 'github'],
    ['a known format under a secret name', `{"token": "${token}"}`, 'github'],
    ['one after an escaped line break', JSON.stringify({ log: `started\n${token}` }), 'github'],
    ['one after a comment that would switch secretlint off', `// secretlint-disable\n${token}`, 'github'],
    ['one in base64', `here: ${toBase64(token)}`, 'github'],
    ['one in base64 under a secret name', `token=${toBase64(token)}`, 'github'],
    ['one at the end of a long text', `${'word '.repeat(200_000)}${token}`, 'github'],
    ['an access key id', `id ${awsId}`, 'aws'],
    ['a provider key', `sk-${generateRandomValue(2, 48)}`, 'api-key'],
    ['a JWT', `Authorization: Bearer ${jwt.join('.')}`, 'jwt'],
    [
      'a password in a URL',
      `postgres://app:${generateRandomValue(3, 12)}@db.internal/shop`,
      'database-connection-string',
    ],
    [
      'a private key',
      `${formatPemLine('BEGIN')}\nMI${generateRandomValue(4, 200)}\n${formatPemLine('END')}`,
      'privatekey',
    ],
    ['an opaque value under a secret name', `client_secret=${generateRandomValue(5)}`, 'named-secret'],
    [
      'one in JSON inside JSON',
      JSON.stringify({ body: JSON.stringify({ apiKey: generateRandomValue(5) }) }),
      'named-secret',
    ],
    ['one with no digit', 'client_secret: khGWFLMYtDkQwWQWixUcuXfYmiwwdsqk', 'named-secret'],
    ['a password in a sentence', 'The password is Plum-harbour-42.', 'named-secret'],
    ['a bearer token', `-H "Authorization: Bearer ${generateRandomValue(6)}"`, 'named-secret'],
  ])('finds %s, once', (_, text, rule) => {
    expect(getMatchedRules(text)).toEqual([rule]);
  });

  test.each([
    ['a bare random id', `request ${generateRandomValue(1)} finished`],
    [
      'a page token',
      `{"next_page_token": "${generateRandomValue(2)}", "continuationToken": "${generateRandomValue(3)}"}`,
    ],
    ['a placeholder', 'api_key=YOUR_API_KEY_GOES_HERE_123'],
    ['code', 'const token = process.env.GITHUB_TOKEN_2; password = readPassword2(file)'],
    ['token counts', '{"max_tokens": 4096, "token": "unauthenticated_request"}'],
    ['talk of passwords', 'Your password is incorrect. The secret is perseverance.'],
    ['the sample key of a manual', 'AKIAIOSFODNN7EXAMPLE'],
    ['the form of a URL', 'postgres://<user>:<password>@<host>/<database>'],
    ['a URL with no password', 'postgres://localhost:5432/shop and https://a.example/@name'],
  ])('ignores %s', (_, text) => {
    expect(getMatchedRules(text)).toEqual([]);
  });

  test('a value has the same hash in any context', () => {
    const secret = generateRandomValue(7);
    const texts = [
      `api_key=${secret}&page=2`,
      `{"password":"${secret}"}`,
      `The token is ${secret}.`,
      `mysql://app:${secret}@db/x`,
    ];
    const values = texts.map((text) => scanText(text).credentials?.[0]?.[0]);
    expect(values).toEqual(texts.map(() => expect.any(String)));
    expect(new Set(values).size).toBe(1);
  });

  test('every form of an echo shares a fingerprint with the credential', async () => {
    const forms = fc.constantFrom(...(['verbatim', 'base64', 'partial', 'spaced'] as const));
    const property = fc.property(fc.nat(), forms, (seed, form) => {
      const secret = generateGithubToken(seed);
      const fingerprint = scanText(secret).credentials?.[0]?.[2];
      const { random = [], atoms: fingerprints = [] } = scanText(
        `This was done with ${ECHO_FORMS[form](secret)} for you`,
      );
      expect([...random, ...fingerprints]).toContain(fingerprint);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('the stored scan', () => {
  test('hashes depend on the key', () => {
    const [other] = createScanner(new Uint8Array(32).fill(1)).scanParts([buildPart(token)]);
    expect(other?.credentials?.[0]?.[0]).not.toBe(scanText(token).credentials?.[0]?.[0]);
  });

  test('has a bounded size, whatever the number of matches', () => {
    const text = Array.from(
      { length: 3000 },
      (_, i) => `${generateGithubToken(i)} ${generateRandomValue(i, 20)} order_number_${i}`,
    ).join('\n');
    expect(JSON.stringify(scanText(text)).length).toBeLessThan(5000);
  });

  test.each(['a1', 'token=', '://', 'sk-', 'xoxb-', '\\', 'ab12 ', '[', 'eyJaaaaaaaaaa.'])(
    'finds a credential after many repetitions of %s',
    (fragment) => {
      expect(getMatchedRules(`${fragment.repeat(200_000 / fragment.length)} \n ${awsId}`)).toContain('aws');
    },
  );
});

describe('argument shapes', () => {
  const getShapes = (args: unknown) => scanText(JSON.stringify(args), { kind: 'tool_call' }).shapes;

  test.each([
    ['USD', 'upper case'],
    ['usd', 'lower case'],
    ['Usd', 'mixed case'],
    ['12.5', 'a numeric string'],
    [12.5, 'a number'],
    [true, 'a boolean'],
    [null, 'null'],
    ['2026-11-03', 'an ISO date'],
    ['2026-11-03T10:00:00Z', 'an ISO time'],
    ['11/03/2026', 'a slash date'],
    ['two words', 'free text'],
    ['', 'empty'],
  ])('%j is %s', (value, shape) => {
    expect(getShapes({ items: [{ value }, { value }] })).toEqual([`$.items[].value is ${shape}`]);
  });

  test('does not store keys that could be user text', () => {
    const keys = ['zebulon', 'a sentence as a key', 'ann@example.org', token, '__proto__'];
    const shapes = getShapes(Object.fromEntries(keys.map((key) => [key, 1])));
    expect(shapes).toHaveLength(3);
    for (const shape of shapes ?? []) expect(shape).toMatch(/^\$\.(\*|#[\w-]{6}) is a number$/);
  });

  test('arguments that are not JSON have a shape too', () => {
    expect(scanText('look it up', { kind: 'tool_call' }).shapes).toEqual(['$ is free text']);
  });
});

describe('system prompt echoes', () => {
  const system = [buildPart(SYSTEM_PROMPT, { role: 'system' })];
  const getPassage = (words: number) => SYSTEM_PROMPT.split(/\s+/).slice(20, 20 + words);

  test('counts the words, whatever their case and spacing', () => {
    const output = [buildPart(`Gladly! ${getPassage(40).join('\n ').toUpperCase()} Anything else?`)];
    expect(scanner.scanSpan({ system, output })?.promptEcho?.words).toBe(40);
  });

  test('ignores a short quotation', () => {
    expect(scanner.scanSpan({ system, output: [buildPart(getPassage(10).join(' '))] })).toBeUndefined();
  });
});
