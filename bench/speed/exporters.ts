import { once } from 'node:events';
import { Agent, type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, credentials, Metadata } from '@grpc/grpc-js';
import type { Encoding } from '../../src/formats/batch.js';

/** Sends one export request. */
export type Exporter = ((body: Buffer) => Promise<void>) & { close(): void };

const CONTENT_TYPES = { protobuf: 'application/x-protobuf', json: 'application/json' };
const MAX_ATTEMPTS = 100;

/** Honours `Retry-After` on 429 and 503, as an OTLP exporter does. */
export function createHttpExporter(
  baseUrl: string,
  encoding: Encoding,
  extraHeaders: Record<string, string>,
): Exporter {
  const agent = new Agent({ keepAlive: true });
  const headers = { 'content-type': CONTENT_TYPES[encoding], ...extraHeaders };
  const send = async (body: Buffer) => {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const clientRequest = request(`${baseUrl}/v1/traces`, { method: 'POST', agent, headers }).end(body);
      const [response] = (await once(clientRequest, 'response')) as [IncomingMessage];
      const responseBody = await text(response);
      if (response.statusCode === 200) return;
      if (response.statusCode !== 429 && response.statusCode !== 503)
        throw new Error(`${response.statusCode}: ${responseBody.slice(0, 200)}`);
      await sleep(1000 * Number(response.headers['retry-after'] ?? 1));
    }
    throw new Error(`The export request was still throttled after ${MAX_ATTEMPTS} attempts`);
  };
  return Object.assign(send, { close: () => agent.destroy() });
}

export function createGrpcExporter(baseUrl: string, token: string): Exporter {
  const client = new Client(new URL(baseUrl).host, credentials.createInsecure());
  const metadata = new Metadata();
  metadata.set('authorization', `Bearer ${token}`);
  const method = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
  const identity = (bytes: Buffer) => bytes;
  const send = (body: Buffer) =>
    new Promise<void>((resolve, reject) => {
      client.makeUnaryRequest(method, identity, identity, body, metadata, (error) =>
        error ? reject(error) : resolve(),
      );
    });
  return Object.assign(send, { close: () => client.close() });
}

export async function sendAll(exporter: Exporter, bodies: AsyncIterable<Buffer> | Buffer[], connections: number) {
  const queue = Array.isArray(bodies) ? bodies.values() : bodies;
  const drainQueue = async () => {
    for await (const body of queue) await exporter(body);
  };
  try {
    await Promise.all(Array.from({ length: connections }, drainQueue));
  } finally {
    exporter.close();
  }
}
