import { once } from 'node:events';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isRunning } from '../../src/embedded/processes.js';
import { getServerIds, readRecordFile, waitUntil } from '../embedded/support.js';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres, spawnCli } from '../support/services.js';
import { createCli, startCli, writeSpanFile } from './support.js';

const home = process.env.SPANLEDGER_HOME;
const getRunningServers = () => getServerIds(home).filter(isRunning);

describe.skipIf(!hasRealPostgres)('no server is left running', () => {
  test.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
    ['SIGHUP', 129],
  ])('after %s in the middle of an import', async (signal, code) => {
    const child = spawnCli(['reconcile', '-']);
    const exited = Promise.all([text(child.stderr), once(child, 'exit')]);
    await waitUntil(() => expect(readRecordFile(home, 'temporal')?.ready && getRunningServers()).toHaveLength(2));
    child.kill(signal);
    const [stderr, exit] = await exited;
    expect({ last: stderr.trimEnd().split('\n').at(-1), exit }).toEqual({
      last: `error: Interrupted by ${signal}.`,
      exit: [code, null],
    });
    expect(getRunningServers()).toEqual([]);
  });

  test('after SIGINT during start-up', async () => {
    const child = spawnCli(['reconcile', '-']);
    await waitUntil(() => expect(getRunningServers()).not.toEqual([]));
    child.kill('SIGINT');
    expect(await once(child, 'exit')).toEqual([130, null]);
    expect(getRunningServers()).toEqual([]);
  });

  test('after the reader closes the pipe', async () => {
    const child = spawnCli(['reconcile', writeSpanFile('inflated.json', createInflatedTrace())]);
    child.stdout.destroy();
    expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual(['', [0, null]]);
    expect(getRunningServers()).toEqual([]);
  });

  test('after a worker loses its terminal', async () => {
    expect(await (await startCli(['worker'])).stop('SIGHUP')).toBe(0);
    expect(getRunningServers()).toEqual([]);
  });
});

/** Starts a server that closes each connection immediately or never responds, and returns its address. */
async function startBrokenServer(kind: 'disconnects' | 'never responds'): Promise<string> {
  const server = createServer((socket) =>
    kind === 'disconnects' ? socket.destroy() : socket.on('error', () => {}).resume(),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

describe.each(['disconnects', 'never responds'] as const)('the error names a service that %s', (kind) => {
  test('Postgres, without its password', async () => {
    const address = await startBrokenServer(kind);
    const cause = await createCli({ DATABASE_URL: `postgresql://ledger:hunter2@${address}/ledger` }).runFailing(
      'report',
    );
    expect(cause).toContain(`Cannot use Postgres at ${address}`);
    expect(cause).not.toContain('hunter2');
  });

  test.skipIf(!hasRealPostgres)('Temporal, which a read-only command does not need', async () => {
    const address = await startBrokenServer(kind);
    const cli = createCli({ TEMPORAL_ADDRESS: address });
    expect(await cli.runFailing('reconcile')).toContain(`Cannot use Temporal at ${address}`);
    expect(await cli.runJson('report')).toHaveProperty('usd');
    expect(getRunningServers()).toEqual([]);
  });
});

test('the error names an API server that disconnects', async () => {
  const url = `http://${await startBrokenServer('disconnects')}`;
  expect(await createCli({ SPANLEDGER_URL: url, SPANLEDGER_TOKEN: 'slk_x' }).runFailing('report')).toContain(
    `Cannot reach ${url}`,
  );
});
