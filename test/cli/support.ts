import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { afterAll, expect } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { runCli, spawnCli } from '../support/services.js';

export const temporaryDirectory = mkdtempSync(join(tmpdir(), 'spanledger-cli-'));
afterAll(() => rmSync(temporaryDirectory, { recursive: true, force: true }));

export function writeTemporaryFile(name: string, content: string | Uint8Array): string {
  writeFileSync(join(temporaryDirectory, name), content);
  return join(temporaryDirectory, name);
}

export const writeSpanFile = (name, spans) => writeTemporaryFile(name, encodeOtlpSpans(spans, 'json'));

/** Returns functions that run the CLI with `env`. */
export function createCli(env = {}) {
  const run = async (...args: string[]) => {
    const { code, stdout, stderr } = await runCli(args, env);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  return {
    runText: run,
    runJson: async (...args: string[]) => JSON.parse(await run(...args, '--json')),
    /** Expects a failure with nothing on standard output and no stack, and returns its cause. */
    async runFailing(...args: string[]) {
      const { code, stdout, stderr } = await runCli([...args, '--json'], env);
      expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
      expect(stderr).not.toMatch(/^\s+at /m);
      return stderr.trimEnd().split('\n').at(-1);
    },
  };
}

/** Starts a long-running command, and waits for the line of JSON that it prints when ready. */
export async function startCli(args: string[], env = {}) {
  const child = spawnCli([...args, '--json'], env);
  const stderr = text(child.stderr);
  const closed = once(child, 'close');
  const line = await Promise.race([once(createInterface(child.stdout), 'line'), closed.then(() => undefined)]);
  if (!line) throw new Error(`The command exited before it was ready: ${await stderr}`);
  const stop = async (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return (await closed)[0];
  };
  return { ready: JSON.parse(line[0]), stop };
}

export type RunningCli = Awaited<ReturnType<typeof startCli>>;
