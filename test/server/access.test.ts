import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createApiKey } from '../../src/auth/key-service.js';
import { createApp } from '../../src/server/app.js';
import { openTestApi, readAllPages, type TestApi } from '../support/api.js';
import { generateHomePath } from '../support/services.js';

let api: TestApi;
beforeAll(async () => {
  const portalDirectory = generateHomePath();
  mkdirSync(join(portalDirectory, 'assets'), { recursive: true });
  writeFileSync(join(portalDirectory, 'index.html'), '<title>portal</title>');
  writeFileSync(join(portalDirectory, 'assets/main.js'), 'start()');
  api = await openTestApi({ portalDirectory });
});
afterAll(() => api.close());

const getMe = (headers: Record<string, string>, remoteAddress?: string) =>
  api.app.inject({ url: '/api/v1/me', headers, remoteAddress });
const createBearerHeader = (token: string) => ({ authorization: `Bearer ${token}` });
const isTokenValid = async (token: string) => (await getMe(createBearerHeader(token))).statusCode === 200;
const CSRF_HEADERS = { 'x-spanledger-csrf': '1' };
const signIn = (token: string, headers: object = CSRF_HEADERS, remoteAddress?: string) =>
  api.app.inject({ method: 'POST', url: '/api/v1/session', headers: { ...headers }, body: { token }, remoteAddress });
const createSessionCookie = async (token: string) => ({
  cookie: String((await signIn(token)).headers['set-cookie']).split(';')[0],
});
const createTestKey = () => api.operator.call('createKey', { role: 'principal', principal: 'acme', label: 'ci' });
const WAIT_OPTIONS = { timeout: 10_000, interval: 100 };

describe('keys', () => {
  test('rate-limits a key together with its sessions, without affecting other keys', async () => {
    const app = await createApp({
      db: api.db,
      temporalContext: api.temporalContext,
      keyRateLimit: { perSecond: 0.001, burst: 2 },
    });
    onTestFinished(() => app.close());
    const sendRequest = (headers: object) => app.inject({ url: '/api/v1/me', headers: { ...headers } });
    const [busyKey, idleKey] = [await createTestKey(), await createTestKey()];
    const session = await createSessionCookie(busyKey.token);
    for (const headers of [createBearerHeader(busyKey.token), session])
      expect((await sendRequest(headers)).statusCode).toBe(200);
    for (const headers of [createBearerHeader(busyKey.token), session]) {
      const response = await sendRequest(headers);
      expect(response).toMatchObject({ statusCode: 429, headers: { 'retry-after': '1' } });
      expect(response.json().error.code).toBe('rate_limited');
    }
    expect((await sendRequest(createBearerHeader(idleKey.token))).statusCode).toBe(200);
  });

  test('stores neither a token nor a session secret', async () => {
    const { token, id } = await createTestKey();
    const { cookie } = await createSessionCookie(token);
    expect((await getMe({ cookie })).json()).toEqual({ role: 'principal', principal: 'acme', actor: `ci (key ${id})` });
    const stored = JSON.stringify([
      await api.db.selectFrom('keys').selectAll().execute(),
      await api.db.selectFrom('sessions').selectAll().execute(),
      await readAllPages((cursor) => api.operator.call('listKeys', { limit: 1, cursor })),
    ]);
    for (const secret of [token.slice(4, 30), cookie.split('=')[1]]) expect(stored).not.toContain(secret);
  });

  test('revoking a key invalidates it and its sessions', async () => {
    const { token, id: keyId } = await createTestKey();
    const cookie = await createSessionCookie(token);
    expect((await api.as('acme').call('revokeKey', { keyId })).state).toBe('revoked');
    expect((await getMe(cookie)).statusCode).toBe(401);
    await vi.waitFor(async () => expect(await isTokenValid(token)).toBe(false), WAIT_OPTIONS);
    expect((await api.operator.call('listKeys')).items.map((key) => key.id)).not.toContain(keyId);
    expect(await api.operator.expectError('rotateKey', { keyId })).toMatch(/^409/);
  });

  test('a rotated key stays valid until its overlap ends', async () => {
    const [first, second] = [await createTestKey(), await createTestKey()];
    const next = await api.operator.call('rotateKey', { keyId: first.id });
    expect(next).toMatchObject({ principal: 'acme', label: 'ci', replaces: { state: 'ending' } });
    await api.operator.call('rotateKey', { keyId: second.id, overlapHours: 0 });
    expect(await Promise.all([first, next, second].map((key) => isTokenValid(key.token)))).toEqual([true, true, false]);
  });

  test.each(['@operator', ' padded', 'two\nlines', ['ghp', 'x7Kq2LmP9vRt4YwZ8nBc3JdF6hGs1AeU5oXi'].join('_')])(
    'rejects the principal name %j',
    async (principal) => {
      expect(await api.operator.expectError('createKey', { role: 'send-only', principal })).toMatch(/^400 invalid/);
    },
  );

  test.each(['__proto__', '@acme/search', 'a/b?c#d%', 'équipe 東京', '<b>"x"</b>'])(
    'accepts the principal name %s',
    async (principal) => {
      expect((await api.as(principal).call('getPrincipal', { principal })).name).toBe(principal);
      expect((await api.as(principal).call('listPrincipals')).items).toMatchObject([{ name: principal }]);
    },
  );

  test('requires or forbids a principal according to the role', async () => {
    expect(await api.operator.expectError('createKey', { role: 'principal' })).toMatch(/needs a principal/);
    expect(await api.operator.expectError('createKey', { role: 'collector', principal: 'acme' })).toMatch(
      /names no principal/,
    );
  });
});

describe('sessions', () => {
  test('the cookie is HttpOnly and SameSite, and Secure over TLS', async () => {
    const token = await api.getToken('acme');
    const cookieHeader = String((await signIn(` ${token}\n`)).headers['set-cookie']);
    expect(cookieHeader).toMatch(/HttpOnly; SameSite=Strict$/);
    expect((await signIn(token, { ...CSRF_HEADERS, origin: 'https://ledger.test' })).headers['set-cookie']).toMatch(
      'Secure',
    );
  });

  test('a mutation requires the CSRF header and the same origin', async () => {
    const token = await api.getToken('acme');
    const cookie = await createSessionCookie(token);
    const body = { template: 't', maxInputTokens: 1 };
    const putTemplate = async (headers: object) =>
      (await api.app.inject({ method: 'PUT', url: '/api/v1/templates', body, headers: { ...cookie, ...headers } }))
        .statusCode;
    expect(await putTemplate({})).toBe(403);
    expect(await putTemplate({ ...CSRF_HEADERS, 'sec-fetch-site': 'same-site' })).toBe(403);
    expect(await putTemplate({ ...CSRF_HEADERS, 'sec-fetch-site': 'same-origin' })).toBe(200);
    expect((await signIn(token, {})).statusCode).toBe(403);
    const preflight = await api.app.inject({ method: 'OPTIONS', url: '/api/v1/templates' });
    expect(preflight.headers['access-control-allow-origin']).toBeUndefined();
  });

  test('a session ends on sign-out and on expiry', async () => {
    const token = await api.getToken('acme');
    const [first, second] = [await createSessionCookie(token), await createSessionCookie(token)];
    await api.app.inject({ method: 'DELETE', url: '/api/v1/session', headers: { ...first, ...CSRF_HEADERS } });
    expect([(await getMe(first)).statusCode, (await getMe(second)).statusCode]).toEqual([401, 200]);
    await api.db
      .updateTable('sessions')
      .set({ endsAt: new Date(0) })
      .execute();
    expect((await getMe(second)).statusCode).toBe(401);
  });

  test('a collector key cannot sign in', async () => {
    expect((await signIn((await createApiKey(api.db, { role: 'collector' })).token)).statusCode).toBe(403);
  });

  test('rate-limits failed sign-ins by IP address, without blocking valid keys', async () => {
    const attemptSignIn = (token: string, address: string) => signIn(token, CSRF_HEADERS, address);
    const statuses = [];
    for (let n = 0; n < 11; n++) statuses.push((await attemptSignIn(`slk_${'a'.repeat(43)}`, '192.0.2.1')).statusCode);
    expect(statuses).toEqual([...Array(10).fill(401), 429]);
    expect(Number((await attemptSignIn('wrong', '192.0.2.1')).headers['retry-after'])).toBeGreaterThan(1);
    expect((await getMe(createBearerHeader('wrong'), '192.0.2.1')).statusCode).toBe(401);
    expect((await attemptSignIn('wrong', '192.0.2.2')).statusCode).toBe(401);
    expect((await attemptSignIn(await api.getToken('acme'), '192.0.2.1')).statusCode).toBe(200);
  });
});

test('serves index.html for every portal route, with a strict content security policy', async () => {
  for (const url of ['/', '/cases/C1?tab=calls', '/principals/team.name']) {
    const { body, headers } = await api.app.inject(url);
    expect(body).toBe('<title>portal</title>');
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self'; (?!.*unsafe)/);
  }
  expect((await api.app.inject('/assets/main.js')).body).toBe('start()');
  for (const url of ['/assets/gone.js', '/api/v1/nothing', '/api/v2/report']) {
    expect((await api.app.inject(url)).json().error.code).toBe('not_found');
  }
});

describe('invalid input', () => {
  const sendRequest = async (method: 'GET' | 'POST', url: string, body?: string, type = 'application/json') => {
    const headers = { ...createBearerHeader(await api.getToken('operator')), 'content-type': type };
    const response = await api.app.inject({ method, url: `/api/v1${url}`, body, headers });
    return `${response.statusCode} ${response.json().error?.code}: ${response.json().error?.message}`;
  };

  test.each([
    ['/report?period=november', 'period: expected a month'],
    ['/report?period=0000-01', 'period: expected a year'],
    ['/report?perod=2026-11', 'perod'],
    ['/report?principal=a&principal=b', 'principal'],
    ['/report?principal=%00', 'NUL'],
    ['/cases/C1%00', 'NUL'],
    ['/cases/%E0%A4%A', 'url'],
    ['/cases?limit=1001', 'limit'],
    ['/cases?limit=ten', 'limit'],
    ['/cases?cursor=WyJcdTAwMDAiXQ', 'cursor'],
    ['/traces/xyz', 'traceId: expected 32'],
  ])('GET %s', async (url, expectedText) => {
    expect(await sendRequest('GET', url)).toMatch(new RegExp(`^400 invalid: .*${expectedText}`));
  });

  test.each([
    ['{"role":"operator","label":"\\ud800"}', 'surrogate'],
    ['{"role":"operator","\\u0000":1}', 'NUL'],
    ['{"role":"operator","__proto__":{}}', '__proto__'],
    ['{"role":', 'JSON'],
    ['[]', 'JSON object'],
    [`{"role":${'['.repeat(5000)}${']'.repeat(5000)}}`, 'nested'],
  ])('body %#', async (body, expectedText) => {
    expect(await sendRequest('POST', '/keys', body)).toMatch(new RegExp(`^400 invalid: .*${expectedText}`));
  });

  test('rejects a form body and an oversized body', async () => {
    expect(await sendRequest('POST', '/keys', 'role=operator', 'application/x-www-form-urlencoded')).toMatch(
      /^400.*as JSON/,
    );
    expect(await sendRequest('POST', '/contests', JSON.stringify({ reason: 'x'.repeat(2 ** 20) }))).toMatch(
      /^413 too_large/,
    );
  });
});
