// The building blocks of the settings schema. They are plain data, so reading a default does not load zod.

/** An inclusive range, unless `excludesMin` is set. */
export interface NumberType {
  kind: 'number' | 'integer';
  min: number;
  max: number;
  excludesMin?: true;
}

/** A trimmed, non-empty string. A `principal` is a name other than the operator's. */
export interface NameType {
  kind: 'name' | 'principal';
}

export type ScalarType = NumberType | NameType | { kind: 'boolean' };

export type SettingType =
  | ScalarType
  /** Unset by default. A change unsets it with `null`. */
  | { kind: 'optional'; value: ScalarType }
  | { kind: 'list'; item: ScalarType; maxLength: number }
  /** Each entry is addressed as `SETTING.KEY`. A change merges into the map, and `null` removes an entry. */
  | { kind: 'map'; value: ScalarType; maxEntriesPerChange: number };

type ScalarValue<Type> = Type extends NumberType ? number : Type extends NameType ? string : boolean;

/** The TypeScript type of a setting's value. */
export type SettingValue<Type> = Type extends { kind: 'optional'; value: infer Value }
  ? ScalarValue<Value> | undefined
  : Type extends { kind: 'list'; item: infer Item }
    ? ScalarValue<Item>[]
    : Type extends { kind: 'map'; value: infer Value }
      ? Record<string, ScalarValue<Value>>
      : ScalarValue<Type>;

export interface SettingOptions<Value> {
  /** The value in a new ledger. Changing it does not affect existing ledgers. */
  default: Value;
  /**
   * The value that reproduces the behaviour from before this setting existed. Stored versions that lack the setting
   * are read with it. It is required for every setting added after release 0.1.0, and must never change.
   */
  legacyValue?: Value;
  /** Markdown, for the settings reference. */
  description: string;
}

export interface SettingDefinition<Type extends SettingType = SettingType> extends SettingOptions<unknown> {
  node: 'setting';
  type: Type;
}

export type SchemaMembers = Record<string, SchemaNode>;

export interface GroupDefinition<Members extends SchemaMembers = SchemaMembers> {
  node: 'group';
  description: string;
  members: Members;
}

export type SchemaNode = SettingDefinition | { node: 'group'; description: string; members: SchemaMembers };

type OptionalName<Members> = {
  [Name in keyof Members]: Members[Name] extends { type: { kind: 'optional' } } ? Name : never;
}[keyof Members];

type NodeValue<Node> = Node extends { members: infer Members }
  ? GroupValues<Members>
  : Node extends { type: infer Type }
    ? SettingValue<Type>
    : never;

/** The TypeScript type of the values of a group's members. */
export type GroupValues<Members> = {
  [Name in Exclude<keyof Members, OptionalName<Members>>]: NodeValue<Members[Name]>;
} & { [Name in OptionalName<Members>]?: NodeValue<Members[Name]> };

export const defineSetting = <const Type extends SettingType>(
  type: Type,
  options: SettingOptions<SettingValue<NoInfer<Type>>>,
): SettingDefinition<Type> => ({ node: 'setting', type, ...options });

export const defineGroup = <Members extends SchemaMembers>(
  description: string,
  members: Members,
): GroupDefinition<Members> => ({ node: 'group', description, members });

/** Builds a settings object with the shape of `members`. `getValue` receives each setting's path from the root. */
export function mapSettings(
  members: SchemaMembers,
  getValue: (definition: SettingDefinition, path: string[]) => unknown,
  parentPath: string[] = [],
): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [name, member] of Object.entries(members)) {
    const path = [...parentPath, name];
    const value = member.node === 'group' ? mapSettings(member.members, getValue, path) : getValue(member, path);
    if (value !== undefined) values[name] = value;
  }
  return values;
}

/** Lists every setting of `members` by its dotted name, in schema order. */
export function listSettings(members: SchemaMembers, prefix = ''): [name: string, definition: SettingDefinition][] {
  return Object.entries(members).flatMap(([name, member]) =>
    member.node === 'group' ? listSettings(member.members, `${prefix}${name}.`) : [[prefix + name, member]],
  );
}

export const getValueAtPath = (root: unknown, path: readonly string[]): unknown =>
  path.reduce((parent, name) => (parent as Record<string, unknown> | undefined)?.[name], root);

/**
 * Completes a stored settings version. A missing setting takes its `legacyValue`, never its `default`: the version ran
 * without that setting, and traces evaluated under it must reprocess to the same verdicts.
 */
export function fillStoredSettings(members: SchemaMembers, stored: unknown): Record<string, unknown> {
  return mapSettings(members, ({ type, legacyValue }, path) => {
    const value = getValueAtPath(stored, path);
    // JSON omits an unset optional value, so its absence is the stored value.
    if (value !== undefined || type.kind === 'optional') return value;
    if (legacyValue !== undefined) return legacyValue;
    throw new Error(`The stored settings have no ${path.join('.')}, and its definition has no legacyValue`);
  });
}
