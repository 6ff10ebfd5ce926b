import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { REFERENCE_PATH, updateSettingsReference } from '../../scripts/generate-settings-reference.js';
import { defineGroup, defineSetting, fillStoredSettings } from '../../src/settings/setting-definition.js';
import {
  flattenSettings,
  getSettingDefault,
  parseSettingValue,
  toNestedChange,
} from '../../src/settings/setting-names.js';
import {
  applyChange,
  applySettingsChange,
  createChangeSchema,
  settingsChangeSchema,
  settingsSchema,
} from '../../src/settings/settings-change.js';
import { DEFAULT_SETTINGS, SETTINGS_SCHEMA } from '../../src/settings/settings-schema.js';

/** A schema with a changed default, an added setting and an added top-level map. */
const EXTENDED_SCHEMA = {
  limits: defineGroup('', {
    size: defineSetting({ kind: 'integer', min: 1, max: 9 }, { default: 5, description: '' }),
    isEnabled: defineSetting({ kind: 'boolean' }, { default: true, legacyValue: false, description: '' }),
  }),
  labels: defineSetting(
    { kind: 'map', value: { kind: 'name' }, maxEntriesPerChange: 2 },
    { default: { team: 'team.name' }, legacyValue: {}, description: '' },
  ),
};

function applyAssignments(assignments: Record<string, string>, settings = DEFAULT_SETTINGS) {
  const values = Object.entries(assignments).map(([name, text]) => [name, parseSettingValue(name, text)] as const);
  return applySettingsChange(settings, settingsChangeSchema.parse(toNestedChange(values)));
}

test('docs/settings.md matches the schema (to fix, run `npm run docs`)', () => {
  const page = readFileSync(REFERENCE_PATH, 'utf8');
  expect(page).toBe(updateSettingsReference(page));
});

test('every default is within its bounds', () => {
  expect(settingsSchema.parse(DEFAULT_SETTINGS)).toEqual(DEFAULT_SETTINGS);
});

describe('stored versions', () => {
  test('a version from release 0.1.0 keeps its values, and every later setting has a legacyValue', () => {
    const dump = gunzipSync(readFileSync('test/fixtures/releases/0.1.0/database.sql.gz')).toString();
    const stored = JSON.parse(/^INSERT INTO public\.settings .*?'(\{.*\})'/m.exec(dump)[1]);
    expect(stored.reconcile.windowSpans).not.toBe(DEFAULT_SETTINGS.reconcile.windowSpans);
    expect(fillStoredSettings(SETTINGS_SCHEMA, stored)).toMatchObject(stored);
  });

  test('a missing setting takes its legacyValue, not its default', () => {
    expect(fillStoredSettings(EXTENDED_SCHEMA, { limits: { size: 3 } })).toEqual({
      limits: { size: 3, isEnabled: false },
      labels: {},
    });
  });

  test('a missing setting with no legacyValue is an error', () => {
    expect(() => fillStoredSettings(EXTENDED_SCHEMA, {})).toThrow(/no limits\.size/);
  });
});

describe('changes', () => {
  test.each([
    [{ attribution: { spanRatio: 1 } }, true],
    [{ attribution: { spanRatio: 0.99 } }, false],
    [{ attribution: { spanRatio: null } }, false],
    [{ reconcile: { windowsAtOnce: 64 } }, true],
    [{ reconcile: { windowsAtOnce: 65 } }, false],
    [{ reconcile: { windowsAtOnce: 1.5 } }, false],
    [{ cases: { deadlineHours: 0.001 } }, true],
    [{ cases: { deadlineHours: 0 } }, false],
    [{ cases: { reminderHours: Array(11).fill(1) } }, false],
    [{ principals: { attribute: null } }, true],
    [{ principals: { attribute: ' ' } }, false],
    [{ principals: { services: ['api'] } }, false],
    [{ unknown: {} }, false],
  ])('%j is valid: %s', (change, isValid) => {
    expect(settingsChangeSchema.safeParse(change).success).toBe(isValid);
  });

  test('a top-level map is merged by entry', () => {
    const values = { limits: { size: 3, isEnabled: true }, labels: { kept: 'a', removed: 'b' } };
    const change = createChangeSchema(EXTENDED_SCHEMA).parse({ labels: { removed: null, added: 'c' } });
    expect(applyChange(EXTENDED_SCHEMA, values, change)).toEqual({ ...values, labels: { kept: 'a', added: 'c' } });
  });
});

describe('dotted names', () => {
  test.each([
    ['attribution.spanRatio', '4.5', 4.5],
    ['periods.requireApproval', 'TRUE', true],
    ['cases.reminderHours', '48, 12,', [48, 12]],
    ['principals.evaluations', '1,toxicity', ['1', 'toxicity']],
    ['principals.attribute', '42', '42'],
    ['principals.services.api.v2', 'payments', 'payments'],
    ['principals.services.__proto__', 'payments', 'payments'],
  ])('%s=%s can be set, listed and reset', (name, text, expected) => {
    const settings = applyAssignments({ [name]: text });
    expect(flattenSettings(settings).get(name)).toEqual(expected);
    const reset = settingsChangeSchema.parse(toNestedChange([[name, getSettingDefault(name)]]));
    expect(applySettingsChange(settings, reset)).toStrictEqual(DEFAULT_SETTINGS);
  });

  test('an empty value removes one map entry', () => {
    const settings = applyAssignments({ 'principals.services.a': 'x', 'principals.services.b': 'y' });
    expect(applyAssignments({ 'principals.services.a': '' }, settings).principals.services).toEqual({ b: 'y' });
  });

  test.each([
    ['spanratio', /Did you mean attribution\.spanRatio\?/],
    ['principals.services', /Did you mean principals\.services\.NAME\?/],
    ['gate.unknown', /`spanledger settings show` lists them/],
  ])('%s is rejected with advice', (name, message) => {
    expect(() => getSettingDefault(name)).toThrow(message);
  });
});
