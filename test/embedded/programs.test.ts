import fs from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { withLock } from '../../src/embedded/locks.js';
import { ensurePostgres, ensureTemporal } from '../../src/embedded/programs.js';

afterEach(() => vi.unstubAllEnvs());

/** Sets up an empty cache, and a PATH with only a `micromamba` stub that runs `script`. */
function stubConda(script) {
  fs.mkdirSync(process.env.SPANLEDGER_HOME, { recursive: true });
  const directory = fs.mkdtempSync(join(process.env.SPANLEDGER_HOME, 'machine-'));
  const header = `#!/bin/sh\nPATH=/usr/bin${delimiter}/bin\necho "$*" >> "${directory}/calls"\nfor prefix; do :; done\n`;
  fs.writeFileSync(join(directory, 'micromamba'), header + script, { mode: 0o755 });
  vi.stubEnv('PATH', directory);
  vi.stubEnv('SPANLEDGER_CACHE', join(directory, 'cache'));
  vi.stubEnv('SPANLEDGER_POSTGRES', '');
  const logLines = [];
  const readCalls = () => fs.readFileSync(join(directory, 'calls'), 'utf8').trim().split('\n');
  return { directory, logLines, readCalls, context: { log: (line) => logLines.push(line) } };
}

test('concurrent callers install Temporal once, replacing an interrupted install', async () => {
  const { directory, logLines, readCalls, context } = stubConda(
    'mkdir "$prefix" "$prefix/bin" && sleep 0.2 && touch "$prefix/bin/temporal"',
  );
  fs.mkdirSync(join(directory, 'cache/temporal/bin'), { recursive: true });
  const program = join(directory, 'cache/temporal/bin/temporal');
  expect(await Promise.all([ensureTemporal(context), ensureTemporal(context)])).toEqual([program, program]);
  expect(readCalls()).toEqual([expect.stringContaining('--override-channels --channel conda-forge temporalio-cli')]);
  expect(logLines[0]).toContain('Installing temporal from conda-forge');
});

test('a Temporal on PATH is used with no install', async () => {
  const { directory, logLines, context } = stubConda('exit 1');
  fs.writeFileSync(join(directory, 'temporal'), '', { mode: 0o755 });
  expect(await ensureTemporal(context)).toBe(join(directory, 'temporal'));
  expect(logLines).toEqual([]);
});

test('a data directory requires its own major version, and a failed install is logged', async () => {
  const { logLines, readCalls, context } = stubConda('echo "nothing provides it" >&2; exit 1');
  expect(await ensurePostgres({ major: 99 }, context)).toBeUndefined();
  expect(readCalls()[0]).toContain('postgresql=99');
  expect(logLines[1]).toContain('nothing provides it');
});

test("the lock admits one holder at a time, and ignores a dead process's lease", async () => {
  const directory = join(stubConda('').directory, 'lock');
  fs.mkdirSync(directory);
  fs.writeFileSync(join(directory, `${process.pid}-00000000.earlier`), '');
  let count = 0;
  const increment = async () => {
    const previousCount = count;
    await sleep(2);
    count = previousCount + 1;
  };
  await Promise.all(Array.from({ length: 20 }, () => withLock(directory, increment)));
  expect(count).toBe(20);
  expect(fs.readdirSync(directory)).toEqual([]);
});
