import type { EmailSettings } from './email-settings.js';
import { addressMessage, type DeliveryResponse, type Message } from './message.js';
import { sendWebhookMessage } from './webhook-client.js';
import type { Webhook } from './webhook-repository.js';

export interface DeliverySettings {
  publicUrl?: string | undefined;
  email?: EmailSettings | undefined;
}

/** Sends `messages` to one destination in one request, each restricted to what its principal may see. */
export async function sendMessages(
  webhook: Webhook,
  messages: readonly Message[],
  { publicUrl, email }: DeliverySettings,
  signal?: AbortSignal,
): Promise<DeliveryResponse> {
  const addressedMessages = messages.map((message) => addressMessage(message, webhook.principal, publicUrl));
  if (webhook.format !== 'email') return sendWebhookMessage(webhook, addressedMessages, signal);
  if (!email) return { delivered: false, answer: 'no SMTP server is configured' };
  const { sendEmail } = await import('./email-client.js');
  return sendEmail(email, new URL(webhook.url).pathname, addressedMessages);
}
