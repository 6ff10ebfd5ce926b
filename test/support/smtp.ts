import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { SMTPServer } from 'smtp-server';
import { onTestFinished } from 'vitest';
import { LOOPBACK } from '../../src/embedded/ports.js';

const decodeQuotedPrintable = (body: string) =>
  body.replaceAll('=\n', '').replace(/=([\dA-F]{2})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));

/** Starts an SMTP server, which is closed when the test ends. `env` makes Spanledger send to it. */
export async function startSmtpServer() {
  const received: { to: string[]; subject: string | undefined; text: string }[] = [];
  const server = new SMTPServer({
    disabledCommands: ['AUTH', 'STARTTLS'],
    disableReverseLookup: true,
    async onData(stream, { envelope }, done) {
      const [headers, ...paragraphs] = (await text(stream)).replaceAll('\r\n', '\n').split('\n\n');
      const body = paragraphs.join('\n\n');
      received.push({
        to: envelope.rcptTo.map(({ address }) => address),
        subject: /^Subject: (.*)/m.exec(headers)?.[1],
        text: headers.includes('quoted-printable') ? decodeQuotedPrintable(body) : body,
      });
      done();
    },
  });
  const listener = server.listen(0, LOOPBACK);
  await once(listener, 'listening');
  onTestFinished(() => server.close());
  const url = `smtp://${LOOPBACK}:${(listener.address() as AddressInfo).port}`;
  return { received, env: { SPANLEDGER_SMTP_URL: url, SPANLEDGER_SMTP_FROM: 'ledger@example.com' } };
}
