import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { connect } from 'node:http2';
import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { Client, credentials, Metadata, type ServiceError, status } from '@grpc/grpc-js';
import { OTLPTraceExporter as GrpcExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from '@opentelemetry/sdk-trace';
import protobuf from 'protobufjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { encodeOtlpLogs, encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { MAX_BODY_BYTES, MIB } from '../../src/formats/limits.js';
import { decodeOtlp } from '../../src/formats/otlp.js';
import type { Span } from '../../src/formats/span.js';
import { type ReceiverOptions, startReceivers } from '../../src/ingest/otlp/receivers.js';
import { Throttle } from '../../src/ingest/otlp/throttle.js';
import type { ExportRequest } from '../../src/ingest/otlp/types.js';
import { buildChatSpan, buildSpan, START_US } from '../support/spans.js';

const { root } = protobuf.parse(`syntax = "proto3";
  message Response { Partial partial_success = 1; }
  message Partial { int32 rejected = 1; string error_message = 2; }
  message Status { int32 code = 1; string message = 2; repeated Detail details = 3; }
  message Detail { string type_url = 1; RetryInfo value = 2; }
  message RetryInfo { Duration retry_delay = 1; }
  message Duration { int32 seconds = 1; }`);
const decodeMessage = (type: string, bytes: Uint8Array) => root.lookupType(type).decode(bytes).toJSON();

const BODY = encodeOtlpSpans([buildChatSpan()], 'protobuf');
const PARTIALLY_INVALID_SPANS = [buildChatSpan(), { ...buildChatSpan(), spanId: '' }];
const TRACE_EXPORT_PATH = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
const identity = (bytes: Buffer) => bytes;

/** Starts receivers whose handler stores spans in memory. The key `key-NAME` belongs to the principal NAME. */
async function startTestReceivers(options: Partial<ReceiverOptions> = {}) {
  const stored: (Span & { principal: string | undefined })[] = [];
  const commit = vi.fn(async (_: ExportRequest) => {});
  const logger = { warn: vi.fn(), error: vi.fn() };
  const handler = {
    countRequest: vi.fn(),
    authenticate: vi.fn(async (token: string) =>
      token.startsWith('key-') ? { keyId: token.slice(4), principal: token.slice(4) } : undefined,
    ),
    async accept(request: ExportRequest) {
      const { spans, logs, deadLetters } = decodeOtlp(request.body, request.signal, request.encoding);
      await commit(request);
      for (const decodedSpan of spans) stored.push({ ...decodedSpan, principal: request.principal });
      return { accepted: spans.length + logs.length, rejected: deadLetters.length, reason: deadLetters[0]?.reason };
    },
  };
  const receivers = await startReceivers({
    host: '127.0.0.1',
    httpPort: 0,
    grpcPort: 0,
    handler,
    logger,
    ...options,
  });
  onTestFinished(() => receivers.close());

  const post = (body: Buffer | string, headers: Record<string, string> = {}, path = '/v1/traces') =>
    fetch(receivers.httpUrl + path, {
      method: 'POST',
      body,
      headers: { authorization: 'Bearer key-acme', 'content-type': 'application/x-protobuf', ...headers },
    });

  function call(body: Buffer, { key = 'key-acme', path = TRACE_EXPORT_PATH, channel = {} } = {}) {
    const client = new Client(new URL(receivers.grpcUrl).host, credentials.createInsecure(), channel);
    onTestFinished(() => client.close());
    const metadata = new Metadata();
    metadata.set('authorization', `Bearer ${key}`);
    return new Promise<{ error: ServiceError | null; reply?: Buffer }>((resolve) => {
      client.makeUnaryRequest(path, identity, identity, body, metadata, (error, reply) => resolve({ error, reply }));
    });
  }

  /** Blocks the next `count` commits, and returns the function that releases them. */
  function blockCommits(count: number): () => void {
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    for (let index = 0; index < count; index++) commit.mockReturnValueOnce(released);
    return release;
  }
  return { ...receivers, handler, logger, stored, commit, post, call, stall: blockCommits };
}

describe('the official exporters', () => {
  async function exportOneSpan(exporter: SpanExporter): Promise<void> {
    const provider = new TracerProvider({
      resource: resourceFromAttributes({ 'service.name': 'writer' }),
      spanProcessors: [new BatchSpanProcessor({ exporter })],
    });
    const attributes = { 'gen_ai.usage.input_tokens': 120, score: -0.5, tags: ['a', 'é'], streamed: false };
    const startTime: [number, number] = [Date.UTC(2026, 11) / 1000 - 1, 999_999_999];
    const sent = provider.getTracer('agent', '1.0').startSpan('chat', { attributes, startTime });
    sent.addEvent('retry', { attempt: -2 }, startTime).setStatus({ code: 2 }).end(startTime);
    await provider.forceFlush();
    await provider.shutdown();
  }

  function createExporter(protocol: string, urls: { httpUrl: string; grpcUrl: string }, compression: string) {
    const metadata = new Metadata();
    metadata.set('authorization', 'Bearer key-acme');
    const shared = { compression: compression as never };
    const http = { ...shared, url: `${urls.httpUrl}/v1/traces`, headers: { Authorization: 'Bearer key-acme' } };
    if (protocol === 'grpc') return new GrpcExporter({ ...shared, url: urls.grpcUrl, metadata });
    return protocol === 'http/json' ? new JsonExporter(http) : new ProtobufExporter(http);
  }

  const protocols = ['http/json', 'http/protobuf', 'grpc'];
  test.each(
    protocols.flatMap((protocol) => [
      [protocol, 'none'],
      [protocol, 'gzip'],
    ]),
  )('send over %s with compression %s', async (protocol, compression) => {
    const service = await startTestReceivers();
    await exportOneSpan(createExporter(protocol, service, compression));
    expect(service.stored).toMatchObject([
      {
        principal: 'acme',
        name: 'chat',
        failed: true,
        startUs: Date.UTC(2026, 11) * 1000 - 1,
        scope: { name: 'agent', version: '1.0' },
        resource: new Map([['service.name', 'writer']]),
        events: [{ name: 'retry', attributes: new Map([['attempt', -2]]) }],
        attributes: new Map(
          Object.entries({ 'gen_ai.usage.input_tokens': 120, score: -0.5, tags: ['a', 'é'], streamed: false }),
        ),
      },
    ]);
  });

  test('retry after a database failure', async () => {
    const service = await startTestReceivers();
    service.commit.mockRejectedValueOnce(new Error('connection refused'));
    await exportOneSpan(createExporter('http/protobuf', service, 'none'));
    expect(service.commit).toHaveBeenCalledTimes(2);
    expect(service.stored).toHaveLength(1);
  });
});

describe('HTTP', () => {
  const JSON_TYPE = { 'content-type': 'Application/JSON; charset=utf-8' };
  const GZIP = { 'content-encoding': 'gzip' };

  test('responds in the content type of the request, including for an empty request', async () => {
    const { post } = await startTestReceivers();
    const binary = await post('');
    expect([binary.status, binary.headers.get('content-type'), await binary.text()]).toEqual([
      200,
      'application/x-protobuf',
      '',
    ]);
    const json = await post('{}', JSON_TYPE);
    expect([json.status, json.headers.get('content-type'), await json.text()]).toEqual([200, 'application/json', '{}']);
  });

  test('reports partial success', async () => {
    const { post, stored } = await startTestReceivers();
    const errorMessage = 'the span id is missing, all zeroes or not 8 bytes';
    const binary = await post(encodeOtlpSpans(PARTIALLY_INVALID_SPANS, 'protobuf'));
    expect(decodeMessage('Response', Buffer.from(await binary.arrayBuffer()))).toEqual({
      partialSuccess: { rejected: 1, errorMessage },
    });
    const json = await post(encodeOtlpSpans(PARTIALLY_INVALID_SPANS, 'json'), JSON_TYPE);
    expect(await json.json()).toEqual({ partialSuccess: { rejectedSpans: '1', errorMessage } });
    expect(stored).toHaveLength(2);

    const logs = encodeOtlpLogs([{ ...buildSpan(), spanId: '', timeUs: START_US, body: null }], 'json');
    expect(await (await post(logs, JSON_TYPE, '/v1/logs')).json()).toMatchObject({
      partialSuccess: { rejectedLogRecords: '1' },
    });
  });

  test.each<[string, number, () => Buffer, Record<string, string>, string?]>([
    ['no key', 401, () => BODY, { authorization: '' }],
    ['an unknown key', 401, () => Buffer.alloc(4 * MIB), { authorization: 'Bearer other' }],
    ['a truncated body', 400, () => BODY.subarray(0, 50), {}],
    ['truncated gzip', 400, () => gzipSync(BODY).subarray(0, 50), GZIP],
    ['metrics', 404, () => BODY, {}, '/v1/metrics'],
    ['a large body', 413, () => Buffer.alloc(MAX_BODY_BYTES + 1), {}],
    [
      'a body that is large once decompressed',
      413,
      () => Buffer.concat(Array(900).fill(gzipSync(Buffer.alloc(MIB)))),
      GZIP,
    ],
    ['truncated zstd', 400, () => zstdCompressSync(BODY).subarray(0, 50), { 'content-encoding': 'zstd' }],
    ['data after deflate', 400, () => Buffer.concat([deflateSync(BODY), BODY]), { 'content-encoding': 'deflate' }],
    [
      'zstd that is large once decompressed',
      413,
      () => Buffer.concat(Array(900).fill(zstdCompressSync(Buffer.alloc(MIB)))),
      { 'content-encoding': 'zstd' },
    ],
    ['another compression', 415, () => BODY, { 'content-encoding': 'snappy' }],
  ])('rejects %s with %i and a Status, and keeps serving', async (_, code, body, headers, path) => {
    const { post, commit } = await startTestReceivers();
    const response = await post(body(), headers, path);
    expect(response.status).toBe(code);
    expect(response.headers.get('retry-after')).toBeNull();
    expect(decodeMessage('Status', Buffer.from(await response.arrayBuffer()))).toEqual({
      code: expect.any(Number),
      message: expect.any(String),
    });
    expect(commit).not.toHaveBeenCalled();
    expect((await post(BODY)).status).toBe(200);
  });

  test('rejects other methods and content types', async () => {
    const { post, httpUrl } = await startTestReceivers();
    const get = await fetch(`${httpUrl}/v1/traces`);
    expect([get.status, get.headers.get('allow')]).toEqual([405, 'POST']);
    expect((await post(BODY, { 'content-type': 'text/plain' })).status).toBe(415);
  });

  test('reads every member of a large multi-member gzip body', async () => {
    const { post, stored } = await startTestReceivers();
    const large = encodeOtlpSpans(Array(3000).fill(buildChatSpan()), 'protobuf');
    expect((await post(Buffer.concat([gzipSync(large), gzipSync(BODY)]), GZIP)).status).toBe(200);
    expect(stored).toHaveLength(3001);
  });

  function startRequest(httpUrl: string, key: string, headers = {}) {
    const clientRequest = httpRequest(`${httpUrl}/v1/traces`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/x-protobuf', ...headers },
    });
    onTestFinished(() => void clientRequest.destroy());
    clientRequest.on('error', () => {}).flushHeaders();
    return clientRequest;
  }

  test('checks the key before any of the body is sent', async () => {
    const { httpUrl } = await startTestReceivers();
    expect((await once(startRequest(httpUrl, 'other'), 'response'))[0].statusCode).toBe(401);
    const clientRequest = startRequest(httpUrl, 'key-acme', { expect: '100-continue' });
    await once(clientRequest, 'continue');
    expect((await once(clientRequest.end(BODY), 'response'))[0].statusCode).toBe(200);
  });

  test('stores nothing from an aborted upload, and releases its reservation', async () => {
    const { httpUrl, post, logger, stored } = await startTestReceivers({ limits: { bytesInFlight: 40_000 } });
    const clientRequest = startRequest(httpUrl, 'key-acme', { expect: '100-continue' });
    await once(clientRequest, 'continue');
    clientRequest.write(BODY, () => clientRequest.destroy());
    await vi.waitFor(() => expect(logger.warn).toHaveBeenCalled());
    expect(stored).toEqual([]);
    expect((await post(BODY)).status).toBe(200);
  });

  test('returns 503 without details while the database is down, and logs once', async () => {
    const { post, commit, handler, logger } = await startTestReceivers();
    commit.mockRejectedValueOnce(new Error('password failed for ledger'));
    const first = await post(BODY);
    handler.authenticate.mockRejectedValueOnce(new Error('password failed for ledger'));
    for (const response of [first, await post(BODY)]) {
      expect([response.status, response.headers.get('retry-after')]).toEqual([503, '2']);
      expect(await response.text()).not.toContain('password');
    }
    expect(logger.error).toHaveBeenCalledOnce();
  });

  test('throttles a key with too many bytes in flight, and serves other keys', async () => {
    const { post, commit, stall: blockCommits } = await startTestReceivers({ limits: { bytesInFlight: MIB } });
    const large = encodeOtlpSpans([buildSpan({ name: 'x'.repeat(400_000) })], 'protobuf');
    const release = blockCommits(1);
    const first = post(large);
    await vi.waitFor(() => expect(commit).toHaveBeenCalled());
    const second = await post(large);
    expect([second.status, second.headers.get('retry-after')]).toEqual([429, '2']);
    expect((await post(BODY, { authorization: 'Bearer key-globex' })).status).toBe(200);
    release();
    expect([(await first).status, (await post(large)).status]).toEqual([200, 200]);
  });
});

describe('gRPC', () => {
  test('reports partial success, and accepts logs and messages above 4 MiB', async () => {
    const { call, commit } = await startTestReceivers();
    const { reply } = await call(
      encodeOtlpSpans([...PARTIALLY_INVALID_SPANS, buildSpan({ name: 'x'.repeat(9 * MIB) })], 'protobuf'),
    );
    expect(decodeMessage('Response', reply as Buffer)).toMatchObject({ partialSuccess: { rejected: 1 } });
    const path = '/opentelemetry.proto.collector.logs.v1.LogsService/Export';
    expect((await call(Buffer.alloc(0), { path })).error).toBeNull();
    expect(commit).toHaveBeenLastCalledWith(expect.objectContaining({ signal: 'logs' }));
  });

  const gzip = { channel: { 'grpc.default_compression_algorithm': 2 } };
  test.each([
    ['an unknown key', () => Buffer.alloc(4 * MIB), { key: 'other' }, status.UNAUTHENTICATED],
    ['a truncated message', () => BODY.subarray(0, 50), {}, status.INVALID_ARGUMENT],
    ['a large message', () => Buffer.alloc(MAX_BODY_BYTES + MIB), {}, status.RESOURCE_EXHAUSTED],
    [
      'a message that is large once decompressed',
      () => Buffer.alloc(MAX_BODY_BYTES + 1),
      gzip,
      status.RESOURCE_EXHAUSTED,
    ],
    [
      'metrics',
      () => BODY,
      { path: '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export' },
      status.UNIMPLEMENTED,
    ],
  ])('rejects %s with a non-retryable status', async (_, body, options, code) => {
    const { call } = await startTestReceivers();
    const { error } = await call(body(), options);
    expect(error?.code).toBe(code);
    const [details] = error?.metadata.get('grpc-status-details-bin') ?? [];
    expect(decodeMessage('Status', details as Buffer)).toEqual({ code, message: error?.details });
    expect((await call(BODY)).error).toBeNull();
  });

  test('returns UNAVAILABLE with RetryInfo while the database is down', async () => {
    const { call, commit } = await startTestReceivers();
    commit.mockRejectedValueOnce(new Error('connection refused'));
    const { error } = await call(BODY);
    expect(error?.code).toBe(status.UNAVAILABLE);
    expect(decodeMessage('Status', error?.metadata.get('grpc-status-details-bin')[0] as Buffer).details).toEqual([
      { typeUrl: 'type.googleapis.com/google.rpc.RetryInfo', value: { retryDelay: { seconds: 2 } } },
    ]);
  });
});

test.each([
  ['zstd', zstdCompressSync],
  ['deflate', deflateSync],
  ['zlib', deflateSync],
  ['br', brotliCompressSync],
])('both receivers read small and large bodies in %s', async (encoding, compress) => {
  const { post, grpcUrl, stored } = await startTestReceivers();
  // grpc-js has no zstd, so the message is framed here.
  const session = connect(grpcUrl);
  onTestFinished(() => session.destroy());
  for (const spanCount of [1, 3000]) {
    const body = compress(encodeOtlpSpans(Array(spanCount).fill(buildChatSpan()), 'protobuf'));
    expect((await post(body, { 'content-encoding': encoding })).status).toBe(200);

    const prefix = Buffer.of(1, 0, 0, 0, 0);
    prefix.writeUInt32BE(body.length, 1);
    const stream = session.request({
      ':method': 'POST',
      ':path': '/opentelemetry.proto.collector.trace.v1.TraceService/Export',
      'content-type': 'application/grpc',
      'grpc-encoding': encoding,
      authorization: 'Bearer key-acme',
    });
    const [trailers] = await once(stream.end(Buffer.concat([prefix, body])).resume(), 'trailers');
    expect(trailers['grpc-status']).toBe('0');
    expect(stored.splice(0)).toHaveLength(2 * spanCount);
  }
});

describe('starting and stopping', () => {
  test('responds only after the commit, and close waits for the response', async () => {
    const { post, call, commit, stall: blockCommits, close } = await startTestReceivers({ drainTimeoutMs: 600_000 });
    const release = blockCommits(2);
    const onSettled = vi.fn();
    const requests = [post(BODY).finally(onSettled), call(BODY).finally(onSettled)] as const;
    await vi.waitFor(() => expect(commit).toHaveBeenCalledTimes(2));
    const closed = close().finally(onSettled);
    await expect(post(BODY)).rejects.toThrow();
    expect(onSettled).not.toHaveBeenCalled();
    release();
    const [response, { error }] = await Promise.all(requests);
    expect([response.status, error]).toEqual([200, null]);
    await closed;
  });

  test('close aborts unfinished requests with an error that clients retry', async () => {
    const { post, call, commit, stall: blockCommits, close } = await startTestReceivers({ drainTimeoutMs: 20 });
    blockCommits(2);
    const requests = Promise.all([post(BODY).catch(() => 'lost connection'), call(BODY)]);
    await vi.waitFor(() => expect(commit).toHaveBeenCalledTimes(2));
    await close();
    const [response, { error }] = await requests;
    expect(response).toBe('lost connection');
    expect([status.UNAVAILABLE, status.CANCELLED]).toContain(error?.code);
  });

  test('reports a port that is in use', async () => {
    const grpcPort = Number(new URL((await startTestReceivers()).grpcUrl).port);
    await expect(startTestReceivers({ grpcPort })).rejects.toThrow(
      `OTLP/gRPC on 127.0.0.1 port ${grpcPort}: the port is in use`,
    );
  });
});

describe('the throttle', () => {
  test('limits the request rate per key, and recovers in the next second', async () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const throttle = new Throttle({ bytesInFlight: MIB, requestsPerSecond: 2 });
    const send = async (key: string) => (await throttle.admit(key)).release();
    await send('a');
    await send('a');
    await expect(send('a')).rejects.toThrow('more than 2 requests a second');
    await expect(send('b')).resolves.toBeUndefined();
    vi.advanceTimersByTime(1000);
    await expect(send('a')).resolves.toBeUndefined();
    await expect(send('a')).resolves.toBeUndefined();
    await expect(send('a')).rejects.toThrow('more than 2 requests a second');
  });

  test('admits an idle key after other keys have reached their memory limits', async () => {
    const throttle = new Throttle({ bytesInFlight: 64 * MIB, requestsPerSecond: 1000 });
    const reserveMebibyte = async (key: string) => (await throttle.admit(key)).growTo(MIB);
    const reservedMebibytes: number[] = [];
    for (const key of ['a', 'b', 'c']) {
      let mebibytes = 0;
      await expect(async () => {
        for (; ; mebibytes++) await reserveMebibyte(key);
      }).rejects.toThrow('too much data');
      reservedMebibytes.push(mebibytes);
    }
    expect(reservedMebibytes).toEqual([32, 16, 8]);
    await expect(reserveMebibyte('idle')).resolves.toBeUndefined();
  });
});
