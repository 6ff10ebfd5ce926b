import { readFileSync } from 'node:fs';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { getPeriodAt } from '../../src/common/time.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { insertDeadLetters } from '../../src/traces/dead-letter-repository.js';
import { installSchedules } from '../../src/workers/schedules.js';
import { openTestApi, readAllPages, type TestApi } from '../support/api.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildAgentSpan, buildChatSpan } from '../support/spans.js';

let api: TestApi;
beforeEach(async () => {
  api = await openTestApi();
});
afterEach(() => api.close());

const baseUs = Date.parse('2025-03-10') * 1000;
const getPeriodStatus = async (period: string) =>
  (await api.operator.call('listPeriods')).items.find((item) => item.period === period)?.status;
const WAIT_OPTIONS = { timeout: 60_000, interval: 200 };

test('reconcile posts the backlog, and the ledger verifies', async () => {
  await api.send(createInflatedTrace());
  expect(await api.operator.call('getBacklog')).toMatchObject({ spans: 4, oldestAt: expect.any(String) });
  expect(await api.operator.call('reconcile')).toMatchObject({ windows: 1, spans: 4 });
  expect(await api.operator.call('getBacklog')).toMatchObject({ spans: 0, lastPostedAt: expect.any(String) });
  expect(await api.operator.call('verify')).toMatchObject({ ok: true, head: { seq: 1 } });
});

test('lists dead letters only to their own principal', async () => {
  const createDeadLetter = (principal: string, n: number) => ({ principal, reason: `fault ${n}`, spans: 1 });
  await insertDeadLetters(api.db, [
    createDeadLetter('acme', 1),
    createDeadLetter('acme', 2),
    createDeadLetter('other', 3),
    createDeadLetter('acme', 4),
  ]);
  const deadLetters = await readAllPages((cursor) => api.as('acme').call('listSetAside', { limit: 2, cursor }));
  expect(deadLetters.map((item) => item.reason).sort()).toEqual(['fault 1', 'fault 2', 'fault 4']);
  expect(await api.operator.call('retrySetAside')).toEqual({ packs: 0 });
});

describe('periods', () => {
  test('a close applies the standing answers, and their author is recorded', async () => {
    await api.post([
      buildAgentSpan({ baseUs, id: 1, principal: 'planner', to: 9000 }),
      buildChatSpan({ baseUs, id: 2, parent: 1, principal: 'writer' }),
    ]);
    const standingAnswers = { principal: 'writer', acceptsQuarantine: true, acceptsClaimsUpToUsd: '5' };
    expect(await api.as('planner').expectError('setStandingAnswers', standingAnswers)).toMatch(/^403/);
    await api.as('writer').call('setStandingAnswers', standingAnswers);
    expect(await api.operator.call('updatePrincipal', { principal: 'writer', costCentre: '4100' })).toMatchObject({
      costCentre: '4100',
      acceptsClaimsUpToUsd: '5',
      changes: [{ change: { costCentre: '4100' } }, { actor: expect.stringMatching(/^writer/) }],
    });

    expect(await getPeriodStatus('2025-03')).toBe('ended');
    for (const _ of [1, 2])
      expect((await api.operator.call('closePeriod', { period: '2025-03' })).status).toBe('closed');
    expect((await api.report()).billedUsd).toEqual({ writer: '0.0035' });
    expect(await api.operator.expectError('closePeriod', { period: getPeriodAt(new Date()) })).toMatch(/^409 conflict/);
  });

  test('a backfilled period waits for approval', async () => {
    const period = '2025-03';
    await api.post([buildChatSpan({ baseUs })]);
    expect(await api.operator.expectError('approvePeriod', { period })).toMatch(/^409 conflict: Nothing is waiting/);
    await api.operator.call('changeSettings', { periods: { requireApproval: true } });
    expect(await api.operator.expectError('backfillPeriods', { first: period })).toMatch(
      /^409 conflict: There is no Sched/,
    );

    await installSchedules(api.temporalContext);
    await api.operator.call('backfillPeriods', { first: period, last: '2025-04' });
    expect(await getPeriodStatus(period)).toBe('awaiting-approval');
    expect(await getPeriodStatus('2025-04'), 'a month with no calls').toBe('awaiting-approval');
    await vi.waitFor(() => api.operator.call('approvePeriod', { period }), WAIT_OPTIONS);
    await vi.waitFor(async () => expect(await getPeriodStatus(period)).toBe('closed'), WAIT_OPTIONS);
  });
});

describe('settings', () => {
  test('changes only the given settings, which apply to the next trace', async () => {
    await api.operator.call('changeSettings', { attribution: { spanRatio: 30 }, principals: { attribute: 'team' } });
    const { settings, version } = await api.operator.call('changeSettings', { principals: { attribute: null } });
    expect(version).toBe(3);
    expect(settings).toEqual({ ...DEFAULT_SETTINGS, attribution: { ...DEFAULT_SETTINGS.attribution, spanRatio: 30 } });
    expect((await api.post(createInflatedTrace())).cases).toEqual([]);
  });

  test('maps services individually, whatever their names', async () => {
    const mapServices = (json: string) =>
      api.operator.send('changeSettings', { principals: { services: JSON.parse(json) } });
    await mapServices('{"__proto__": "alpha", "old": "beta"}');
    expect((await mapServices('{"constructor": "gamma", "old": null}')).body).toMatch(
      '"services":{"__proto__":"alpha","constructor":"gamma"}',
    );
  });

  test('rejects an out-of-range value and an unknown setting', async () => {
    for (const [change, expectedText] of [
      [{ reconcile: { everySeconds: 0 } }, 'reconcile.everySeconds'],
      [{ gate: { textBound: '0.3' } }, 'gate.textBound'],
      [{ attribution: { spanratio: 3 } }, 'spanratio'],
      [{ principals: { services: { api: '@operator' } } }, 'principals.services.api'],
    ] as const) {
      expect(await api.operator.expectError('changeSettings', change)).toMatch(
        new RegExp(`^400 invalid: .*${expectedText}`),
      );
    }
    expect((await api.operator.call('getSettings')).version).toBe(1);
  });

  test('every setting is documented in the manual', () => {
    const manual = readFileSync(new URL('../../docs/settings.md', import.meta.url), 'utf8');
    const { dimensions, ...groups } = DEFAULT_SETTINGS;
    for (const [name, attributes] of Object.entries(dimensions)) expect(manual).toContain(`\`${name}=${attributes}\``);
    const names = Object.entries(groups).flatMap(([group, values]) =>
      Object.keys(values).map((name) => `${group}.${name}`),
    );
    expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  });
});
