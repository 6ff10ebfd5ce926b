import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { request } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createApp } from '../../src/server/app.js';
import { generateHomePath, hasRealPostgres } from '../support/services.js';
import { createServiceLedger } from './support.js';

test.skipIf(!hasRealPostgres)(
  'serve ends TLS on every port, and trusts a proxy only behind an https public URL',
  async () => {
    const directory = generateHomePath();
    mkdirSync(directory, { recursive: true });
    const [certPath, keyPath] = [join(directory, 'cert.pem'), join(directory, 'key.pem')];
    const options =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...options.split(' '), '-out', certPath, '-keyout', keyPath], { stdio: 'pipe' });
    const ca = readFileSync(certPath);
    const ledger = await createServiceLedger();
    const server = await ledger.serve({ SPANLEDGER_TLS_CERT: certPath, SPANLEDGER_TLS_KEY: keyPath });
    const [operator, viewer] = [await ledger.createKey('operator'), await ledger.createKey('viewer')];

    async function getStatus(token: string, method: string, url: string) {
      const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
      const [response] = await once(
        request(url, { method, ca, headers, agent: false }).end(method === 'POST' ? '{}' : undefined),
        'response',
      );
      return response.resume().statusCode;
    }
    expect(await getStatus(viewer, 'GET', `${server.web}/api/v1/report`)).toBe(200);
    expect(await getStatus(operator, 'POST', `${server.otlpHttp}/v1/traces`)).toBe(200);
    expect(await getStatus(viewer, 'POST', `${server.otlpHttp}/v1/traces`)).toBe(403);
    expect(await getStatus(operator, 'DELETE', `${server.web}/api/v1/keys/K1`), 'the last operator key').toBe(409);
    const [grpcSession] = await once(connect(server.otlpGrpc, { ca }), 'connect');
    expect(grpcSession.alpnProtocol).toBe('h2');
    grpcSession.close();

    for (const [publicUrl, address] of [
      ['https://ledger.test', '192.0.2.2'],
      [undefined, '127.0.0.1'],
    ]) {
      const app = await createApp({ db: ledger.db, temporalContext: undefined as never, publicUrl });
      onTestFinished(() => app.close());
      const headers = { 'x-spanledger-csrf': '1', 'x-forwarded-for': '192.0.2.1, 192.0.2.2' };
      const response = await app.inject({ method: 'POST', url: '/api/v1/session', headers, body: { token: viewer } });
      expect(response.cookies[0].secure ?? false).toBe(publicUrl !== undefined);
      expect((await ledger.db.selectFrom('auditEntries').selectAll().orderBy('id').execute()).at(-1)).toMatchObject({
        subject: 'key:K2',
        address,
      });
    }
  },
);
