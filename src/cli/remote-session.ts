import http, { type IncomingMessage, type RequestOptions } from 'node:http';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { type Download, isDownload, type Operation } from '../api/operation.js';
import { type OperationName, operations } from '../api/operations/index.js';
import { buildRequest } from '../common/api-request.js';
import { type ErrorCode, UserError } from '../common/errors.js';
import { getRootCauseMessage } from './failure.js';
import type { LedgerSession } from './session.js';

const CONNECT_TIMEOUT_MS = 10_000;
const READ_TIMEOUT_MS = 120_000;

function parseBaseUrl(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    throw new UserError('invalid', 'SPANLEDGER_URL must look like https://HOST:PORT.');
  }
  return parsed.origin + parsed.pathname.replace(/(\/api\/v1)?\/*$/, '');
}

/** Uses `node:http` because `fetch` times out after five minutes, and a reconcile or a close may take longer. */
function sendRequest(url: string, options: RequestOptions, body: string | undefined): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const request = (url.startsWith('https:') ? https : http).request(
      url,
      { ...options, timeout: CONNECT_TIMEOUT_MS },
      resolve,
    );
    request.setTimeout(options.method === 'GET' ? READ_TIMEOUT_MS : 0);
    request.on('timeout', () => request.destroy(new Error('request timed out'))).on('error', reject);
    request.end(body);
  });
}

async function readErrorResponse(response: IncomingMessage, baseUrl: string): Promise<UserError> {
  const body = (await json(response).catch(() => null)) as { error?: { code: ErrorCode; message?: string } } | null;
  if (body?.error?.message) return new UserError(body.error.code, body.error.message);
  const { location } = response.headers;
  const summary = `${baseUrl} responded with status ${response.statusCode}${location ? `, redirecting to ${location}` : ''}`;
  return new UserError('unavailable', `${summary}. SPANLEDGER_URL must be the address of Spanledger's portal.`);
}

const createTruncatedResponseError = (baseUrl: string) =>
  new UserError('unavailable', `The response from ${baseUrl} was truncated.`);

async function* streamResponseBody(response: IncomingMessage, baseUrl: string): AsyncIterable<string> {
  // Disable the timeout: from here on, the consumer's backpressure controls the pace.
  response.socket?.setTimeout(0);
  try {
    yield* response.setEncoding('utf8');
  } catch {
    throw createTruncatedResponseError(baseUrl);
  }
}

const toDownload = (response: IncomingMessage, baseUrl: string): Download => ({
  filename: /filename="([^"]*)"/.exec(response.headers['content-disposition'] ?? '')?.[1] ?? '',
  contentType: response.headers['content-type'] ?? '',
  body: streamResponseBody(response, baseUrl),
});

export function createRemoteSession(url: string, token: string | undefined): LedgerSession {
  const baseUrl = parseBaseUrl(url);
  if (!token || !/^[\x21-\x7e]+$/.test(token)) {
    throw new UserError('unauthenticated', 'SPANLEDGER_URL is set, so SPANLEDGER_TOKEN must be set to a key.');
  }

  async function call(name: OperationName, input: object): Promise<unknown> {
    const definition: Operation = operations[name];
    const { method, url: path, body } = buildRequest(definition, input);
    const headers = { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) };
    const response = await sendRequest(baseUrl + path, { method, headers }, body).catch((error) => {
      throw new UserError('unavailable', `Cannot reach ${baseUrl}: ${getRootCauseMessage(error)}`);
    });
    const ok = (response.statusCode ?? 0) < 300;
    if (ok && isDownload(definition)) return toDownload(response, baseUrl);
    if (!ok || !response.headers['content-type']?.includes('json')) throw await readErrorResponse(response, baseUrl);
    return json(response).catch(() => Promise.reject(createTruncatedResponseError(baseUrl)));
  }
  return { call: call as LedgerSession['call'] };
}
