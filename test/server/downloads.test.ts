import { get, type IncomingMessage } from 'node:http';
import Fastify from 'fastify';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createFileSender } from '../../src/server/downloads.js';
import { sendError } from '../../src/server/errors.js';

/** Serves `chunks` at /PRINCIPAL. */
async function startDownloadServer(chunks: () => AsyncIterable<string>, stallTimeoutMs?: number) {
  const sendFile = createFileSender(stallTimeoutMs);
  const app = Fastify({ forceCloseConnections: true }).setErrorHandler(sendError);
  app.get('/:principal', async ({ params: { principal } }, reply) => {
    const file = { filename: 'a"b\r\nc.csv', contentType: 'text/csv', body: chunks() };
    return sendFile(reply, { role: 'member', principal, actor: principal }, file);
  });
  onTestFinished(() => app.close());
  return app.listen({ host: '127.0.0.1', port: 0 });
}

/** Starts a download, and reads none of it. */
const startDownload = (url: string) =>
  new Promise<IncomingMessage>((resolve) => get(url, resolve).on('error', () => {}));

function createInfiniteStream() {
  const counts = { open: 0, ended: 0 };
  async function* chunks() {
    counts.open += 1;
    try {
      for (;;) yield 'x'.repeat(65_536);
    } finally {
      counts.ended += 1;
    }
  }
  return { counts, chunks };
}

test('streams a complete file with a sanitized filename', async () => {
  const url = await startDownloadServer(async function* () {
    yield* ['é,', '東\n'];
  });
  for (const _ of [1, 2, 3, 4, 5]) {
    const response = await fetch(`${url}/acme`);
    expect(response.headers.get('content-disposition')).toBe('attachment; filename="a_b_c.csv"');
    expect(await response.text()).toBe('é,東\n');
  }
});

test('aborts the response when the stream fails midway', async () => {
  const url = await startDownloadServer(async function* () {
    yield 'x'.repeat(1_000_000);
    throw new Error('lost');
  });
  await expect(fetch(`${url}/acme`).then((response) => response.text())).rejects.toThrow();
});

test('limits concurrent downloads per principal, and frees a slot on disconnect', async () => {
  const { counts, chunks } = createInfiniteStream();
  const url = await startDownloadServer(chunks);
  const [first] = [await startDownload(`${url}/acme`), await startDownload(`${url}/acme`)];
  expect((await startDownload(`${url}/acme`)).statusCode).toBe(429);
  expect((await startDownload(`${url}/other`)).statusCode).toBe(200);
  first.destroy();
  await vi.waitFor(() => expect(counts).toEqual({ open: 3, ended: 1 }), 10_000);
  expect((await startDownload(`${url}/acme`)).statusCode).toBe(200);
});

test('disconnects a stalled client', async () => {
  const { counts, chunks } = createInfiniteStream();
  await startDownload(`${await startDownloadServer(chunks, 100)}/acme`);
  await vi.waitFor(() => expect(counts.ended).toBe(1), 10_000);
});
