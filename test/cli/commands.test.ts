import { generateKeyPairSync } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { createInflatedTrace } from '../support/ledger.js';
import { hasRealPostgres } from '../support/services.js';
import { buildAgentSpan, buildChatSpan, toTraceId } from '../support/spans.js';
import { createCli, type RunningCli, startCli, writeSpanFile, writeTemporaryFile } from './support.js';

const cli = createCli();

/** Creates a claim of $0.0975 by writer against `supplier`, in a call that costs $0.1075. */
const createClaimSpans = (supplier: string, trace: number) => [
  buildAgentSpan({ trace, principal: supplier, to: 9000 }),
  buildChatSpan({ trace, id: 2, parent: 1, principal: 'writer', input: 41_000, output: 500, declared: 2000 }),
];

describe.skipIf(!hasRealPostgres)('with a worker running', () => {
  let worker: RunningCli;
  let getCaseId: (respondent: string) => string;

  beforeAll(async () => {
    worker = await startCli(['worker']);
    const attributes = { 'spanledger.template.hash': 'draft@3' };
    const spans = [
      ...createInflatedTrace(),
      ...['offers', "it's disputed", 'withdrawn'].flatMap((supplier, index) => createClaimSpans(supplier, 2 + index)),
      buildAgentSpan({ trace: 5, principal: 'planner', to: 9000, forwarded: 400 }),
      buildChatSpan({ trace: 5, id: 2, parent: 1, principal: 'drafter', attributes }),
      buildChatSpan({ trace: 6, provider: 'self-hosted', model: 'tagger' }),
    ];
    const { cases } = await cli.runJson('reconcile', writeSpanFile('month.json', spans));
    getCaseId = (respondent) => cases.find((caseSummary) => caseSummary.respondent === respondent).id;
  });
  afterAll(async () => expect(await worker.stop()).toBe(0));

  test('accept --part makes an offer, which the report links to and the emitter accepts', async () => {
    const id = getCaseId('offers');
    expect(await cli.runText('cases', 'accept', id, '--as', 'offers', '--part', '$0.05')).toContain(
      'offers offers $0.05',
    );
    expect(await cli.runText('report')).toContain(`spanledger cases show ${id}`);
    expect((await cli.runJson('cases', 'accept', id, '--as', 'writer')).payers).toEqual([
      { principal: 'offers', usd: '0.05' },
      { principal: 'writer', usd: '0.0575' },
    ]);
  });

  test('rules on a disputed case, and sanitizes user-supplied text', async () => {
    const id = getCaseId("it's disputed");
    expect(await cli.runText('cases', 'show', id)).toContain("--as 'it'\\''s disputed'");
    await cli.runText('cases', 'dispute', id, '--as', "it's disputed", '--reason', 'not\x1b[2J\nours');
    expect(await cli.runFailing('cases', 'rule', id, '--reason', 'x')).toContain('Specify who pays');
    expect(await cli.runFailing('cases', 'rule', id, '--respondent-pays', '1', '--reason', 'x')).toContain('more than');
    const ruled = await cli.runJson(
      'cases',
      'rule',
      id,
      '--pays',
      'planner=0.02',
      '--pays',
      '@operator=0.03',
      '--reason',
      'x',
    );
    expect(ruled.payers.map(({ usd }) => usd)).toEqual(['0.02', '0.03', '0.0575']);
    expect(await cli.runText('cases', 'show', id)).toContain('not\uFFFD[2J ours');
  });

  test('comments on and withdraws a case, and rejects an unknown revision', async () => {
    const id = getCaseId('withdrawn');
    await cli.runText('cases', 'comment', id, 'our own fault', '--as', 'writer');
    expect(await cli.runFailing('cases', 'withdraw', id, '--revision', '9')).toContain('revision');
    const { outcome, history } = await cli.runJson('cases', 'withdraw', id);
    expect(outcome).toBe('withdrawn');
    expect(history).toContainEqual(expect.objectContaining({ step: 'commented', reason: 'our own fault' }));
  });

  test('a bare signal, sent with the Temporal CLI, settles a case', async () => {
    const id = getCaseId('retriever');
    const { workflowId } = await cli.runJson('cases', 'show', id);
    await cli.runText('services', 'run', '--', 'temporal', 'workflow', 'signal', '-w', workflowId, '--name', 'accept');
    await vi.waitFor(async () => expect((await cli.runJson('cases', 'show', id)).state).toBe('settled'), 60_000);
  });

  test('a template releases its calls immediately, and a share moves their inherited cost', async () => {
    expect(await cli.runText('explain', toTraceId(5))).toMatch(/Template +draft@3/);
    const output = await cli.runText(
      'templates',
      'register',
      'draft@3',
      '--principal',
      'drafter',
      '--max-input',
      '2000',
    );
    expect(output).toMatch(/Quarantined +\$0\.0035 +\$0\.00\n/);
    expect(await cli.runJson('templates', 'list')).toMatchObject([{ template: 'draft@3', maxInputTokens: 2000 }]);
    await cli.runText('shares', 'set', '--supplier', 'planner', '--percent', '12.5', '--from', '2026-11-01');
    expect(await cli.runJson('shares', 'list')).toMatchObject([{ supplier: 'planner', basisPoints: 1250 }]);
    expect((await cli.runJson('report')).billedUsd.drafter).toBe('0.003375');
  });

  test('a rate prices an unpriced call immediately, and removing the rate reverses that', async () => {
    await cli.runText(
      'prices',
      'set',
      'self-hosted',
      'tagger',
      '--input',
      '1',
      '--output',
      '2',
      '--cache-write-5m',
      '3',
    );
    expect(await cli.runJson('report')).toMatchObject({ unpricedCalls: 0, billedUsd: { acme: '0.0012' } });
    expect(await cli.runText('prices', 'show', 'tagger', '--provider', 'self-hosted')).toMatch(
      /cacheWrite5m +a million +\$3\.00/,
    );
    await cli.runText('prices', 'remove', 'rate,self-hosted,tagger');
    expect((await cli.runJson('report')).unpricedCalls).toBe(1);
    await cli.runText(
      'prices',
      'import',
      writeTemporaryFile('prices.yaml', 'aliases:\n- {name: tagger, provider: openai, model: gpt-4o}'),
    );
    expect((await cli.runJson('report')).billedUsd.acme).toBe('0.0035');
  });

  test('settings are set, exported, reset and imported', async () => {
    await cli.runText(
      'settings',
      'set',
      'cases.reminderHours=48,12',
      'principals.services.a.b=x',
      'periods.graceHours=1',
    );
    const exported = await cli.runText('settings', 'show', '--json');
    const { settings } = JSON.parse(exported);
    expect(settings).toMatchObject({ cases: { reminderHours: [48, 12] }, principals: { services: { 'a.b': 'x' } } });
    const reset = await cli.runJson(
      'settings',
      'reset',
      'cases.reminderHours',
      'principals.services.a.b',
      'periods.graceHours',
    );
    expect(reset.settings).toEqual(reset.defaults);
    expect((await cli.runJson('settings', 'import', writeTemporaryFile('settings.json', exported))).settings).toEqual(
      settings,
    );
  });

  test('registers a public signing key and rejects a private one', async () => {
    const { publicKey, privateKey } = generateKeyPairSync('ed25519');
    const writeJwkFile = (key) => writeTemporaryFile('key.json', JSON.stringify(key.export({ format: 'jwk' })));
    expect(await cli.runFailing('principals', 'add-key', 'writer', writeJwkFile(privateKey))).toContain('private');
    await cli.runText('principals', 'add-key', 'writer', writeJwkFile(publicKey));
    expect((await cli.runJson('principals', 'show', 'writer')).signingKeys).toHaveLength(1);
  });

  test('a contest holds billed charges, and a close leaves it open', async () => {
    const contest = await cli.runJson(
      'cases',
      'contest',
      '--as',
      'acme',
      '--period',
      '2026-11',
      '--reason',
      'a load test',
    );
    expect(contest).toMatchObject({ kind: 'contest', heldUsd: '0.0035' });
    const principal = await cli.runJson(
      'principals',
      'answers',
      'writer',
      '--accept-quarantine',
      '--accept-claims-up-to',
      '5',
    );
    expect(principal).toMatchObject({ acceptsQuarantine: true, acceptsClaimsUpToUsd: '5' });
    expect(await cli.runFailing('periods', 'close', '2999-01')).toContain('has not ended');
    await cli.runText('periods', 'close', '2026-11');
    expect(await cli.runJson('periods', 'list')).toContainEqual(
      expect.objectContaining({ period: '2026-11', status: 'closed' }),
    );
    expect(await cli.runJson('cases', 'list', '--state', 'unsettled')).toMatchObject([{ id: contest.id }]);
    expect((await cli.runJson('verify')).ok).toBe(true);
  });

  test('truncates a list in text output but not in JSON', async () => {
    expect(await cli.runText('cases', 'list', '--limit', '2')).toContain('… and 4 more');
    expect(await cli.runJson('cases', 'list')).toHaveLength(6);
    expect(await cli.runJson('set-aside', 'list')).toEqual([]);
  });

  test('services shows no password', async () => {
    expect((await cli.runJson('services')).postgres).toMatch(
      /^postgresql:\/\/spanledger@127\.0\.0\.1:\d+\/spanledger$/,
    );
  });
});
