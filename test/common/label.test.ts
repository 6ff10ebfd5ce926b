import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { sanitizeLabel } from '../../src/common/label.js';
import { generateGithubToken, generateRandomValue } from '../support/gate.js';

test.each([
  'chat gpt-4o-2024-08-06',
  'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
  'ft:gpt-4o-mini-2024-07-18:acme:support:9aBcD3eF',
  'meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8',
  'arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3d4e5f6',
  `invoke_agent asst_${generateRandomValue(1, 24)}`,
  'GET /users/3f2504e0-4f89-41d3-9a0c-0305e82c3301',
  'sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08',
  'n4bQgYhMfWWaL+qgxVrQFaO/TxsrC4Is0V1sFbDwCgg=',
  'AbstractSingletonProxyFactoryBeanV2.getOAuth2AccessToken',
  'ListObjectsV2WithS3ExpressOneZone',
  'task-decomposition-and-planning-agent-v2',
  'POST /oauth/token',
  'équipe 支持 🙂',
  '__proto__',
  '',
])('leaves %j unchanged', (name) => {
  expect(sanitizeLabel(name)).toBe(name);
});

test('masks a credential at any position in a name', async () => {
  const secret = fc.nat().chain((seed) => {
    const awsId = `AKIA${generateRandomValue(seed, 16)
      .toUpperCase()
      .replace(/[0189]/g, '7')}`;
    return fc.constantFrom(
      generateGithubToken(seed),
      awsId,
      `sk-${generateRandomValue(seed, 48)}`,
      generateRandomValue(seed),
    );
  });
  const prefixes = fc.constantFrom('', 'chat ', 'tool_', 'x', '?key=', '\0', `${'long '.repeat(48)}`);
  const property = fc.property(prefixes, secret, fc.constantFrom('', ' done', '_v2', '/'), (before, value, after) => {
    const label = sanitizeLabel(before + value + after);
    expect(label).toContain(before.length > 200 ? '~' : '[masked]');
    expect(label).not.toContain(value.slice(4, 12));
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('a password is masked and the rest of the name stays readable', () => {
  expect(sanitizeLabel(`connect postgres://app:${generateRandomValue(1, 12)}@db/shop`)).toMatch(
    /^connect postgres:\/\/app:\[masked\]@db\/shop ~\w{8}$/,
  );
});

test('labels are short and printable, sanitizing is idempotent, and distinct names stay distinct', async () => {
  const unit = fc.constantFrom(
    'a',
    '\0',
    '\n',
    '\u001b',
    '\ud83d',
    '🙂',
    'x'.repeat(120),
    generateGithubToken(1),
    generateGithubToken(2),
  );
  const name = fc.string({ unit });
  const property = fc.property(name, name, (a, b) => {
    const label = sanitizeLabel(a);
    expect(label.length).toBeLessThanOrEqual(256);
    expect(label).not.toMatch(/[\p{Cc}\p{Cs}]/u);
    expect(sanitizeLabel(label)).toBe(label);
    expect(label === sanitizeLabel(b)).toBe(a === b);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});
