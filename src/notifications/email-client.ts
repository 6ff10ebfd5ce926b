import { createTransport } from 'nodemailer';
import type { EmailSettings } from './email-settings.js';
import type { DeliveryResponse, Message } from './message.js';
import { formatDigestEntries, formatSentence, type TextStyle, toSingleLine } from './message-text.js';

const SMTP_TIMEOUT_MS = 10_000;
const MAX_SUBJECT_LENGTH = 200;
const PLAIN_STYLE: TextStyle = { escapeText: toSingleLine, formatName: toSingleLine };

function formatEmail(messages: readonly Message[]): { subject: string; text: string } {
  const entries = formatDigestEntries(messages, (message) =>
    [formatSentence(message, PLAIN_STYLE), message.url].filter(Boolean).join('\n'),
  );
  const subject =
    messages.length === 1 ? formatSentence(messages[0] as Message, PLAIN_STYLE) : `${messages.length} notifications`;
  return { subject: `[Spanledger] ${subject}`.slice(0, MAX_SUBJECT_LENGTH), text: `${entries.join('\n\n')}\n` };
}

function createTransportUrl({ url }: EmailSettings): string {
  const transportUrl = new URL(url);
  const timeouts = ['connectionTimeout', 'greetingTimeout', 'socketTimeout'].map((name) => [name, SMTP_TIMEOUT_MS]);
  // Without `requireTLS`, a server that offers no STARTTLS would get the password in clear text.
  for (const [name, value] of [...timeouts, ['requireTLS', url.password !== '']] as [string, unknown][]) {
    if (!url.searchParams.has(name)) transportUrl.searchParams.set(name, String(value));
  }
  return transportUrl.href;
}

/** Sends `messages` as one plain-text e-mail. Makes one attempt, and never rejects. */
export async function sendEmail(
  settings: EmailSettings,
  address: string,
  messages: readonly Message[],
): Promise<DeliveryResponse> {
  try {
    await createTransport(createTransportUrl(settings)).sendMail({
      ...formatEmail(messages),
      from: settings.from,
      to: { name: '', address },
      headers: { 'Auto-Submitted': 'auto-generated' },
    });
    return { delivered: true, answer: 'SMTP 250' };
  } catch (error) {
    const { code = 'no connection', responseCode } = error as { code?: string; responseCode?: number };
    const answer = responseCode ? `SMTP ${responseCode}` : code;
    return { delivered: false, answer, permanent: code === 'EENVELOPE' && (responseCode ?? 0) >= 500 };
  }
}
