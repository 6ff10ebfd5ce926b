// Settings addressed by dotted name, as on the command line: `attribution.spanRatio=4`, `principals.services.api=web`.
import { UserError } from '../common/errors.js';
import { getValueAtPath, listSettings, type ScalarType, type SettingDefinition } from './setting-definition.js';
import { SETTINGS_SCHEMA, type Settings } from './settings-schema.js';

const DEFINITIONS = listSettings(SETTINGS_SCHEMA);

interface ResolvedName {
  definition: SettingDefinition;
  /** The path in `Settings`. For a map entry, the last element is its key, which can contain dots. */
  path: string[];
}

function resolveName(name: string): ResolvedName {
  for (const [settingName, definition] of DEFINITIONS) {
    const path = settingName.split('.');
    if (definition.type.kind !== 'map') {
      if (name === settingName) return { definition, path };
    } else if (name.startsWith(`${settingName}.`)) {
      return { definition, path: [...path, name.slice(settingName.length + 1)] };
    }
  }
  const lastSegment = name.split('.').at(-1)?.toLowerCase() ?? '';
  const [similarName, similar] = DEFINITIONS.find(([other]) => other.toLowerCase().endsWith(lastSegment)) ?? [];
  const advice = similar
    ? `Did you mean ${similarName}${similar.type.kind === 'map' ? '.NAME' : ''}?`
    : '`spanledger settings show` lists them.';
  throw new UserError('invalid', `There is no setting ${name}. ${advice}`);
}

/** Returns every value by dotted name. Each map entry is listed separately, and an unset value is `null`. */
export function flattenSettings(settings: Settings): Map<string, unknown> {
  return new Map(
    DEFINITIONS.flatMap(([name, { type }]): [string, unknown][] => {
      const value = getValueAtPath(settings, name.split('.'));
      if (type.kind !== 'map') return [[name, value ?? null]];
      return Object.entries(value as object).map(([key, entry]) => [`${name}.${key}`, entry]);
    }),
  );
}

/** Returns the value that resets the setting `name`: its default, or `null` if it has none. */
export function getSettingDefault(name: string): unknown {
  const { definition, path } = resolveName(name);
  if (definition.type.kind !== 'map') return definition.default ?? null;
  return new Map(Object.entries(definition.default as object)).get(path.at(-1) as string) ?? null;
}

/** Returns `text` unchanged if it is not of the type, so that validation reports it. */
function parseScalar({ kind }: ScalarType, text: string): unknown {
  if (kind === 'name' || kind === 'principal') return text;
  if (kind === 'boolean') return /^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : text;
  return text.trim() === '' || Number.isNaN(Number(text)) ? text : Number(text);
}

/** Parses `text` as the type of the setting `name`. Lists are comma-separated, and '' unsets a value or map entry. */
export function parseSettingValue(name: string, text: string): unknown {
  const { type } = resolveName(name).definition;
  switch (type.kind) {
    case 'optional':
    case 'map':
      return text === '' ? null : parseScalar(type.value, text);
    case 'list':
      return text.split(',').flatMap((item) => (item.trim() === '' ? [] : [parseScalar(type.item, item.trim())]));
    default:
      return parseScalar(type, text);
  }
}

function setValueAtPath(parent: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  // A computed key defines an own property even if it is `__proto__`.
  return { ...(parent as object), [key]: setValueAtPath(getValueAtPath(parent, [key]), rest, value) };
}

/** Converts values by dotted name to the nested input of `settingsChangeSchema`. It does not validate the values. */
export const toNestedChange = (values: readonly (readonly [name: string, value: unknown])[]): unknown =>
  values.reduce<unknown>((change, [name, value]) => setValueAtPath(change, resolveName(name).path, value), {});
