import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { encodeOtlpSpans, joinLengthPrefixed } from '../../bench/traffic/otlp-encoder.js';
import { isRunning } from '../../src/embedded/processes.js';
import { getServerIds } from '../embedded/support.js';
import { createInflatedTrace } from '../support/ledger.js';
import { generateHomePath, hasRealPostgres, runCli } from '../support/services.js';
import { buildChatSpan, toTraceId } from '../support/spans.js';
import { createCli, temporaryDirectory, writeSpanFile, writeTemporaryFile } from './support.js';

const inflatedFile = writeSpanFile('inflated.json', createInflatedTrace());

// Each command starts the servers and stops them, so every step here is also a restart.
describe.skipIf(!hasRealPostgres)('one ledger across successive processes', () => {
  const home = generateHomePath();
  const cli = createCli({ SPANLEDGER_HOME: home });

  test('reconcile holds the inflated call and prints the next command, and a second import changes nothing', async () => {
    expect(await cli.runText('reconcile', inflatedFile)).toContain('spanledger cases accept C1 --as retriever');
    const report = await cli.runJson('reconcile', inflatedFile);
    expect(report).toMatchObject({ spans: 4, calls: 2, usd: { total: '0.1145', billed: '0.007', held: '0.1075' } });
    expect(getServerIds(home).filter(isRunning)).toEqual([]);
  });

  test('another process settles the case', async () => {
    expect(await cli.runJson('cases', 'list')).toMatchObject([{ id: 'C1', state: 'open', claimUsd: '0.0975' }]);
    expect(await cli.runFailing('cases', 'accept', 'C1', '--as', 'planner')).toContain('planner is not a party');
    expect(await cli.runJson('cases', 'accept', 'C1', '--as', 'retriever')).toMatchObject({ state: 'settled' });
    expect((await cli.runJson('report')).billedUsd).toEqual({ retriever: '0.0975', writer: '0.01', planner: '0.007' });
    expect((await cli.runJson('verify')).ok).toBe(true);
  });

  test('explain shows the arithmetic and the postings', async () => {
    const output = await cli.runText('explain', toTraceId(1));
    expect(output).toMatch(/input +41,000 +× \$2\.50 a million +\$0\.1025/);
    expect(output).toMatch(/billed: retriever +claim of writer in C1 +\$0\.0975/);
  });

  test('repeating a partly failed import counts nothing twice', async () => {
    const requests = Array.from({ length: 60 }, (_, request) =>
      encodeOtlpSpans(
        Array.from({ length: 200 }, (_, index) => buildChatSpan({ trace: 10 + request * 200 + index })),
        'protobuf',
      ),
    );
    const completeFile = joinLengthPrefixed(requests);
    const path = writeTemporaryFile('load.pb', completeFile.subarray(0, completeFile.length - 100));
    expect(await cli.runFailing('reconcile', path)).toMatch(/load\.pb: .*truncated/);
    expect(await cli.runJson('reconcile', writeTemporaryFile('load.pb', completeFile))).toMatchObject({
      calls: 12_002,
      billedUsd: { acme: '42' },
    });
  });

  test('a backup restores into a new home, where verify detects an edit', async () => {
    const dump = join(temporaryDirectory, 'ledger.dump');
    await cli.runText('services', 'run', '--', 'pg_dump', '--format=custom', `--file=${dump}`);
    const env = { SPANLEDGER_HOME: generateHomePath() };
    const restored = createCli(env);
    await restored.runText('services', 'run', '--', 'pg_restore', '--dbname=spanledger', dump);
    expect(await restored.runJson('verify')).toEqual(await cli.runJson('verify'));

    const edit = "update charge_totals set amount = amount + 1 where party = 'planner'";
    await restored.runText('services', 'run', '--', 'psql', '-c', edit);
    const { code, stdout, stderr } = await runCli(['verify', '--json'], env);
    expect({ code, ok: JSON.parse(stdout).ok }).toEqual({ code: 1, ok: false });
    expect(stderr).toMatch(/^error: The ledger fails verification\..* in the daily totals\.\n$/);
  });
});

describe.each(['check', 'reconcile', 'demo'])('%s names an invalid file before any service starts', (name) => {
  test.each([
    ['missing', join(temporaryDirectory, 'missing.json'), 'no such file'],
    ['empty', writeTemporaryFile('empty.json', ''), 'it is empty'],
    ['truncated', writeTemporaryFile('partial.json', readFileSync(inflatedFile).subarray(0, 900)), 'truncated'],
    ['not traces', writeTemporaryFile('other.json', '{"name": "x"}'), 'not a span file'],
  ])('%s', async (_, path, cause) => {
    const home = generateHomePath();
    const line = await createCli({ SPANLEDGER_HOME: home }).runFailing(name, inflatedFile, path);
    expect(line).toContain(path);
    expect(line).toContain(cause);
    expect(existsSync(home)).toBe(false);
  });
});
