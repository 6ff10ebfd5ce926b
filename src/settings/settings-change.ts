import { z } from 'zod';
import { UserError } from '../common/errors.js';
import { OPERATOR } from '../common/operator.js';
import { findDimensionsError } from './dimension-settings.js';
import {
  getValueAtPath,
  mapSettings,
  type ScalarType,
  type SchemaMembers,
  type SettingDefinition,
  type SettingValue,
} from './setting-definition.js';
import { SETTINGS_SCHEMA, type Settings } from './settings-schema.js';

type ChangeShape<Members> = { [Name in keyof Members]: z.ZodOptional<NodeChangeSchema<Members[Name]>> };

type NodeChangeSchema<Node> = Node extends { members: infer Members }
  ? z.ZodObject<ChangeShape<Members>, z.core.$strict>
  : Node extends { type: infer Type }
    ? ValueChangeSchema<Type>
    : never;

type ValueChangeSchema<Type> = Type extends { kind: 'map'; value: infer Value }
  ? z.ZodType<Map<string, SettingValue<Value> | null>, Record<string, SettingValue<Value> | null>>
  : Type extends { kind: 'optional'; value: infer Value }
    ? z.ZodType<SettingValue<Value> | null, SettingValue<Value> | null>
    : z.ZodType<SettingValue<Type>, SettingValue<Type>>;

const nameSchema = z.string().trim().min(1).max(256);

function createScalarSchema(type: ScalarType): z.ZodType {
  switch (type.kind) {
    case 'boolean':
      return z.boolean();
    case 'name':
      return nameSchema;
    case 'principal':
      return nameSchema.refine((name) => name !== OPERATOR, `the name ${OPERATOR} is reserved for the operator`);
    case 'number':
    case 'integer': {
      const schema = (type.kind === 'integer' ? z.int() : z.number()).max(type.max);
      return type.excludesMin ? schema.gt(type.min) : schema.min(type.min);
    }
  }
}

function createValueSchema({ type }: SettingDefinition): z.ZodType {
  switch (type.kind) {
    case 'optional':
      return createScalarSchema(type.value).optional();
    case 'list':
      return z.array(createScalarSchema(type.item)).max(type.maxLength);
    case 'map':
      return z.record(z.string(), createScalarSchema(type.value));
    default:
      return createScalarSchema(type);
  }
}

const toMapIfObject = (value: unknown): unknown =>
  value && typeof value === 'object' && !Array.isArray(value) ? new Map(Object.entries(value)) : value;

function createValueChangeSchema(definition: SettingDefinition): z.ZodType {
  const { type, description } = definition;
  if (type.kind === 'optional') return createScalarSchema(type.value).nullable().describe(description);
  if (type.kind !== 'map') return createValueSchema(definition).describe(description);
  // Parsed as a Map, because z.record drops the key `__proto__`.
  const entries = z.map(nameSchema, createScalarSchema(type.value).nullable(), 'expected an object of values by name');
  return z
    .preprocess(toMapIfObject, entries.max(type.maxEntriesPerChange))
    .meta({ type: 'object', description: `${description}. Null removes an entry, and omitted entries are kept` });
}

function createShape(
  members: SchemaMembers,
  createGroupSchema: (members: SchemaMembers) => z.ZodType,
  createSettingSchema: (definition: SettingDefinition) => z.ZodType,
): Record<string, z.ZodType> {
  return Object.fromEntries(
    Object.entries(members).map(([name, member]) => [
      name,
      member.node === 'group' ? createGroupSchema(member.members) : createSettingSchema(member),
    ]),
  );
}

const createValuesSchema = (members: SchemaMembers): z.ZodType =>
  z.object(createShape(members, createValuesSchema, createValueSchema));

/** Creates the validator of a partial update to `members`. */
export const createChangeSchema = (members: SchemaMembers): z.ZodType =>
  z.strictObject(createShape(members, createChangeSchema, createValueChangeSchema)).partial();

export const settingsSchema = createValuesSchema(SETTINGS_SCHEMA) as z.ZodType<Settings>;

/** A partial update: omitted settings keep their values. */
export const settingsChangeSchema = createChangeSchema(SETTINGS_SCHEMA) as z.ZodObject<
  ChangeShape<typeof SETTINGS_SCHEMA>,
  z.core.$strict
>;

/** Returns `values` with `change` applied. `change` must be the output of `createChangeSchema(members)`. */
export function applyChange(members: SchemaMembers, values: unknown, change: unknown): Record<string, unknown> {
  return mapSettings(members, (_, path) => {
    const [current, requested] = [getValueAtPath(values, path), getValueAtPath(change, path)];
    if (requested === undefined) return current;
    if (!(requested instanceof Map)) return requested ?? undefined;
    const entries = new Map([...Object.entries(current as object), ...requested]);
    return Object.fromEntries([...entries].filter(([, value]) => value !== null));
  });
}

export function applySettingsChange(settings: Settings, change: z.output<typeof settingsChangeSchema>): Settings {
  const changed = applyChange(SETTINGS_SCHEMA, settings, change) as Settings;
  const error = findDimensionsError(changed.dimensions);
  if (error) throw new UserError('invalid', error);
  return changed;
}
