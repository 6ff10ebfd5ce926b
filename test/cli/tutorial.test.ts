// Runs the `console` blocks of docs/tutorial.md in one shell, and compares each command's output with the page.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { CLI_PATH, hasRealPostgres } from '../support/services.js';
import { temporaryDirectory } from './support.js';

const PROJECT_ROOT = join(import.meta.dirname, '../..');
const TIMEOUT_MS = 400_000;

function parseSteps(page: string): { command: string; expectedLines: string[] }[] {
  return [...page.matchAll(/^```console\n(.*?)^```$/gms)]
    .flatMap(([, block]) => block.split(/^\$ /m).slice(1))
    .map((step) => {
      const [command, ...expectedLines] = step.trimEnd().split('\n');
      return { command, expectedLines };
    });
}

/** A line of `...` matches any number of lines, and `...` within a line matches any text on that line. */
function toOutputPattern(expectedLines: string[]): RegExp {
  const linePatterns = expectedLines.map((line) =>
    line === '...' ? '(?:.*\\n)*?' : `${line.split('...').map(RegExp.escape).join('.*')}\\n`,
  );
  return new RegExp(`^${linePatterns.join('')}$`);
}

/** Creates what the tutorial's install step provides: `spanledger` on PATH, and the checkout's examples. */
function createCheckout(): { cwd: string; env: NodeJS.ProcessEnv } {
  const binDirectory = join(temporaryDirectory, 'bin');
  mkdirSync(binDirectory);
  writeFileSync(join(binDirectory, 'spanledger'), `#!/bin/sh\nexec "${process.execPath}" "${CLI_PATH}" "$@"\n`, {
    mode: 0o755,
  });
  symlinkSync(join(PROJECT_ROOT, 'examples'), join(temporaryDirectory, 'examples'));
  return { cwd: temporaryDirectory, env: { ...process.env, PATH: binDirectory + delimiter + process.env.PATH } };
}

test.skipIf(!hasRealPostgres)(
  'every command succeeds and prints the output shown',
  { timeout: TIMEOUT_MS },
  async () => {
    const steps = parseSteps(readFileSync(join(PROJECT_ROOT, 'docs/tutorial.md'), 'utf8'));
    expect(steps.map(({ command }) => command).join('\n')).toMatch(/reconcile.*cases dispute.*cases rule.*verify/s);

    const script = steps.map(({ command }) => `${command}\nprintf '\\0'`).join('\n');
    const { stdout } = await promisify(execFile)('/bin/sh', ['-ec', script], createCheckout());

    const outputs = stdout.split('\0');
    for (const [index, { command, expectedLines }] of steps.entries()) {
      expect.soft(outputs[index], command).toMatch(toOutputPattern(expectedLines));
    }
  },
);
