import { createHmac } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { HOUR_MS } from '../common/time.js';
import type { DeliveryResponse, Message } from './message.js';
import { formatDigestEntries } from './message-text.js';
import { lookupPublicAddress } from './public-address.js';
import { formatSlackText } from './slack.js';

export const WEBHOOK_TIMEOUT_MS = 15_000;
/** How long the previous secret still signs after a rotation, so that a receiver can switch without downtime. */
const SECRET_OVERLAP_HOURS = 24;

export interface WebhookEndpoint {
  url: string;
  format: string;
  publicOnly: boolean;
  secret: string | null;
  earlierSecret: string | null;
  rotatedAt: Date | null;
}

/** The headers of the Standard Webhooks specification. */
function createSignatureHeaders(
  { secret, earlierSecret: previousSecret, rotatedAt }: WebhookEndpoint,
  id: string,
  body: string,
) {
  const overlapping = rotatedAt !== null && Date.now() - rotatedAt.getTime() < SECRET_OVERLAP_HOURS * HOUR_MS;
  const secrets = [secret, overlapping ? previousSecret : null].filter((candidate) => candidate !== null);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signatures = secrets.map((signingSecret) => {
    const key = Buffer.from(signingSecret.slice('whsec_'.length), 'base64');
    return `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64')}`;
  });
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signatures.join(' ') };
}

/** Only Slack takes several messages in one request. */
function buildWebhookRequest(
  webhook: WebhookEndpoint,
  messages: readonly Message[],
): { body: string; headers?: Record<string, string> } {
  if (webhook.format === 'slack')
    return { body: JSON.stringify({ text: formatDigestEntries(messages, formatSlackText).join('\n') }) };
  const { id, type, at, data, url } = messages[0] as Message;
  const body = JSON.stringify({ type, timestamp: at.toISOString(), data, url });
  return { body, headers: createSignatureHeaders(webhook, id, body) };
}

/** Retry-After is a number of seconds or a date. */
function parseRetryAfter(retryAfter = ''): number | undefined {
  const delayMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return delayMs > 0 ? delayMs : undefined;
}

function sendPostRequest(url: URL, options: http.RequestOptions, body: string): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    (url.protocol === 'https:' ? https : http).request(url, options, resolve).on('error', reject).end(body);
  });
}

/** Makes one attempt, and never rejects. A redirect is a failure: a message goes only to the configured URL. */
export async function sendWebhookMessage(
  webhook: WebhookEndpoint,
  messages: readonly Message[],
  signal?: AbortSignal,
): Promise<DeliveryResponse> {
  const { body, headers } = buildWebhookRequest(webhook, messages);
  const controller = new AbortController();
  const abort = () => controller.abort();
  const timer = setTimeout(abort, WEBHOOK_TIMEOUT_MS);
  signal?.addEventListener('abort', abort);
  try {
    const response = await sendPostRequest(
      new URL(webhook.url),
      {
        method: 'POST',
        headers: { ...headers, 'content-type': 'application/json', 'user-agent': 'Spanledger' },
        signal: controller.signal,
        // The server can close a keep-alive connection just as it is reused, which would look like a delivery failure.
        agent: false,
        ...(webhook.publicOnly && { lookup: lookupPublicAddress }),
      },
      body,
    );
    response.destroy();
    const status = response.statusCode ?? 0;
    const delivered = status >= 200 && status < 300;
    return { delivered, answer: `HTTP ${status}`, retryAfterMs: parseRetryAfter(response.headers['retry-after']) };
  } catch (error) {
    const code = (error as NodeJS.ErrnoException).code ?? 'no connection';
    return {
      delivered: false,
      answer: controller.signal.aborted ? `timed out after ${WEBHOOK_TIMEOUT_MS / 1000} seconds` : code,
    };
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
}
