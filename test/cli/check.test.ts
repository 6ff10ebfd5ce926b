import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { encodeOtlpSpans } from '../../bench/traffic/otlp-encoder.js';
import { createInflatedTrace } from '../support/ledger.js';
import { runCli, spawnCli } from '../support/services.js';
import { buildAgentSpan, buildChatSpan } from '../support/spans.js';
import { createCli, writeSpanFile, writeTemporaryFile } from './support.js';

const cli = createCli();
const inflatedFile = writeSpanFile('inflated.json', createInflatedTrace());

describe('text output', () => {
  test('shows each principal, the reason for a hold, the likely cause, and the data health last', async () => {
    const output = await cli.runText('check', inflatedFile);
    expect(output).toMatch(/^Principal +Calls +Emitted +Billed +Held +Quarantined$/m);
    expect(output).toMatch(/^writer +1 +\$0\.1075 +- +\$0\.1075 +-$/m);
    expect(output).toMatch(/^planner +1 +\$0\.0070 +\$0\.0070 +- +-$/m);
    expect(output).toMatch(/\$0\.0975 of it is claimed for 39,000 excess tokens/);
    expect(output).toContain('Likely cause: retries or bloat upstream');
    expect(output.slice(output.indexOf('Data health'))).toMatch(/writer-agent +writer +1 .*Fix:/s);
    expect(existsSync(process.env.SPANLEDGER_HOME)).toBe(false);
  });

  test('never rounds a non-zero amount to zero', async () => {
    const spans = [
      buildChatSpan({ id: 1, input: 9_000_000, principal: 'large' }),
      buildChatSpan({ trace: 2, input: 1, output: 0 }),
    ];
    expect(await cli.runText('check', writeSpanFile('tiny.json', spans))).toMatch(
      /^acme +1 +\$0\.0000025 +\$0\.0000025/m,
    );
  });

  test('truncates a long table and keeps its total', async () => {
    const spans = Array.from({ length: 100 }, (_, index) =>
      buildChatSpan({ trace: index + 1, principal: `team-${index}` }),
    );
    const output = await cli.runText('check', writeSpanFile('many.json', spans));
    expect(output).toMatch(/^40 others +40 +\$0\.1400/m);
    expect(output).toMatch(/^Total +100 +\$0\.3500/m);
  });

  test('counts repeated deliveries in text, and leaves the JSON unchanged', async () => {
    const duplicatedFile = writeSpanFile('twice.json', [...createInflatedTrace(), ...createInflatedTrace()]);
    expect(await cli.runText('check', duplicatedFile)).toContain('4 repeated deliveries');
    expect(await cli.runText('check', inflatedFile)).not.toContain('repeated deliver');
    expect(await cli.runText('check', duplicatedFile, '--json')).toBe(
      await cli.runText('--json', 'check', inflatedFile),
    );
  });

  test('removes terminal control characters from names', async () => {
    const output = await cli.runText(
      'check',
      writeSpanFile('odd.json', [buildChatSpan({ principal: 'a\x1b[2J\nb', model: '\x9b1m' })]),
    );
    expect(output.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
    expect(await cli.runFailing('check', 'no\x1b[2J\nfile')).toBe(
      'error: Cannot read no\uFFFD[2J file: no such file or directory',
    );
  });
});

describe('options', () => {
  const getBilledUsd = async (...args) => (await cli.runJson('check', ...args)).billedUsd;
  const singleCallFile = writeSpanFile('one.json', [buildChatSpan({ resource: { team: 'search' } })]);

  test('--prices applies rules, and warns about a rule that matches nothing', async () => {
    const prices = writeTemporaryFile(
      'prices.yaml',
      'discounts:\n- {provider: openai, percent: 50}\n- {provider: opnai, percent: 1}\n',
    );
    const { stdout, stderr } = await runCli(['check', singleCallFile, '--json', '--prices', prices]);
    expect(JSON.parse(stdout).billedUsd).toEqual({ acme: '0.00175' });
    expect(stderr).toMatch(/^warning: .*no provider "opnai"/);
  });

  test('principals come from an attribute, a mapping or a settings file, which flags override', async () => {
    const settings = writeTemporaryFile('settings.yaml', '\uFEFFprincipals:\r\n  services: {acme-agent: filed}\r\n');
    expect(await getBilledUsd(singleCallFile, '--principal-attribute', 'team')).toEqual({ search: '0.0035' });
    expect(await getBilledUsd(singleCallFile, '--settings', settings)).toEqual({ filed: '0.0035' });
    expect(await getBilledUsd(singleCallFile, '--settings', settings, '--service', 'acme-agent=flag')).toEqual({
      flag: '0.0035',
    });
  });

  test('--set changes a threshold', async () => {
    expect(await getBilledUsd(inflatedFile, '--set', 'attribution.spanRatio=25')).toEqual({
      planner: '0.007',
      writer: '0.1075',
    });
  });

  test('--template explains a call that would be quarantined', async () => {
    const attributes = { 'spanledger.template.hash': 'draft@3' };
    const path = writeSpanFile('template.json', [
      buildAgentSpan({ to: 9000 }),
      buildChatSpan({ id: 2, parent: 1, principal: 'writer', attributes }),
    ]);
    expect(await getBilledUsd(path)).toEqual({});
    expect(await getBilledUsd(path, '--template', 'draft@3=2000')).toEqual({ writer: '0.0035' });
  });

  test.each([
    [['--set', 'spanratio=4'], 'Did you mean attribution.spanRatio?'],
    [['--set', 'attribution.spanRatio=many'], 'attribution.spanRatio: '],
    [['--set', 'attribution.spanRatio='], 'attribution.spanRatio: '],
    [['--service', 'acme'], 'NAME=VALUE'],
    [['--settings', 'missing.yaml'], 'Cannot read missing.yaml: no such file or directory'],
    [['--price', 'x'], 'Did you mean --prices?'],
  ])('rejects %j', async (args, cause) => {
    expect(await cli.runFailing('check', singleCallFile, ...args)).toContain(cause);
  });
});

describe('pipes', () => {
  const largeFile = writeSpanFile(
    'large.json',
    Array.from({ length: 1000 }, (_, index) => createInflatedTrace({ trace: index + 1 })).flat(),
  );

  test('reads standard input', async () => {
    const { stdout } = await runCli(['check', '-', '--json'], {}, encodeOtlpSpans(createInflatedTrace(), 'protobuf'));
    expect(JSON.parse(stdout).usd.total).toBe('0.1145');
  });

  test('writes a large report completely to a slow reader', async () => {
    const child = spawnCli(['check', largeFile, '--json']);
    await once(child.stdout, 'readable');
    await sleep(500);
    const output = await text(child.stdout);
    expect(output.length).toBeGreaterThan(2 ** 18);
    expect(JSON.parse(output).anomalies).toHaveLength(1000);
  });

  test('exits with 0 if the reader closes the pipe', async () => {
    const child = spawnCli(['check', largeFile, '--json']);
    child.stdout.destroy();
    expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual(['', [0, null]]);
  });
});
