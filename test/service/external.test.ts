// The built CLI against a Temporal that, like Temporal Cloud, is reached only over TLS and with an API key.
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { createInflatedTrace } from '../support/ledger.js';
import {
  createDatabase,
  createTemporalEnvironment,
  generateHomePath,
  hasRealPostgres,
  runCli,
} from '../support/services.js';

const API_KEY = 'key-that-only-this-test-knows';
const SERVER_NAME = 'temporal.test';
const directory = generateHomePath();
const getPath = (name: string) => join(directory, name);
const canRun = process.env.CI === 'true' || (hasRealPostgres && !spawnSync('openssl', ['version']).error);

/** Proxies to `address` the calls that have a client certificate and the API key. */
function createAuthProxy(address: string) {
  const [key, cert] = [readFileSync(getPath('key.pem')), readFileSync(getPath('cert.pem'))];
  const upstream = connect(`http://${address}`).on('error', () => {});
  const server = createSecureServer({ key, cert, ca: cert, requestCert: true });
  server.on('close', () => upstream.destroy());
  return server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization !== `Bearer ${API_KEY}`) {
      const errorHeaders = { 'content-type': 'application/grpc', 'grpc-status': 16, 'grpc-message': 'bad API key' };
      return stream.respond(errorHeaders, { endStream: true });
    }
    const upstreamCall = upstream
      .request({ ...headers, ':scheme': 'http', authorization: undefined })
      .on('error', () => {});
    let trailers = {};
    stream.on('close', () => upstreamCall.close(8)).pipe(upstreamCall);
    stream.on('wantTrailers', () => stream.sendTrailers(trailers));
    upstreamCall.on('trailers', (received) => (trailers = received));
    upstreamCall.on('response', (response) => {
      if (stream.destroyed) return;
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      upstreamCall.pipe(stream);
    });
  });
}

describe.skipIf(!canRun)('an external Temporal behind mutual TLS and an API key', () => {
  let env: NodeJS.ProcessEnv;
  const cleanupCallbacks: (() => unknown)[] = [];

  beforeAll(async () => {
    mkdirSync(directory);
    const opensslArgs = `req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=${SERVER_NAME} -keyout key.pem -out cert.pem`;
    const extensions = [`subjectAltName=DNS:${SERVER_NAME}`, 'basicConstraints=CA:FALSE'].flatMap((extension) => [
      '-addext',
      extension,
    ]);
    writeFileSync(getPath('openssl.cnf'), '[req]\ndistinguished_name=name\n[name]\n');
    execFileSync('openssl', [...opensslArgs.split(' '), '-config', 'openssl.cnf', ...extensions], {
      cwd: directory,
      stdio: 'ignore',
    });
    writeFileSync(getPath('spans.json'), encodeOtlpSpans(createInflatedTrace(), 'json'));

    const [database, temporal] = await Promise.all([createDatabase(), createTemporalEnvironment()]);
    const server = createAuthProxy(temporal.address).listen(0, '127.0.0.1');
    await once(server, 'listening');
    cleanupCallbacks.push(
      () => server.close(),
      database.drop,
      () => temporal.teardown(),
    );
    env = {
      DATABASE_URL: database.url,
      TEMPORAL_ADDRESS: `127.0.0.1:${(server.address() as { port: number }).port}`,
      TEMPORAL_NAMESPACE: temporal.namespace,
      TEMPORAL_API_KEY: API_KEY,
      TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: getPath('cert.pem'),
      TEMPORAL_TLS_CLIENT_CERT_PATH: getPath('cert.pem'),
      TEMPORAL_TLS_CLIENT_KEY_PATH: getPath('key.pem'),
    };
  });
  afterAll(async () => {
    for (const cleanup of cleanupCallbacks) await cleanup();
  });

  test('reconciles a file and settles a case', async () => {
    expect(await runCli(['reconcile', getPath('spans.json')], env)).toMatchObject({ code: 0 });
    expect(await runCli(['cases', 'accept', 'C1', '--as', 'retriever'], env)).toMatchObject({ code: 0 });
    const { billedUsd } = JSON.parse((await runCli(['report', '--json'], env)).stdout);
    expect(billedUsd).toEqual({ planner: '0.007', retriever: '0.0975', writer: '0.01' });
  });

  test.each([
    ['a wrong key', { TEMPORAL_API_KEY: 'a-wrong-key' }, /API key/],
    ['a certificate for another name', { TEMPORAL_TLS_SERVER_NAME: 'other.test' }, /certificate/i],
    ['a namespace that does not exist', { TEMPORAL_NAMESPACE: 'nowhere' }, /nowhere/],
  ])('reports the cause when given %s', async (_, overrides, cause) => {
    const { code, stderr } = await runCli(['reconcile'], { ...env, ...overrides });
    expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
    expect(stderr).not.toMatch(new RegExp(`a-wrong-key|${API_KEY}|\\n +at `));
  });
});
