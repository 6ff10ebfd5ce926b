import { isNode, LineCounter, parseDocument } from 'yaml';
import { UserError } from '../common/errors.js';
import { isObject } from '../formats/json.js';
import type { PriceRule } from './price-rules.js';
import { getRuleKey } from './rule-key.js';
import { priceRuleSchema, RULE_SHAPES } from './rule-schema.js';
import { UNITS } from './units.js';

const SECTIONS = new Map<string, PriceRule['kind']>([
  ['rates', 'rate'],
  ['discounts', 'discount'],
  ['aliases', 'alias'],
]);
const MAX_PROBLEMS = 10;

const normalizeKey = (key: string) => key.toLowerCase().replace(/[-_ ]/g, '');

/** Normalizes keys such as `cache_read` and `Cache Read` to `cacheRead`, and drops empty dates. */
function normalizeFields(fields: Record<string, unknown>, knownKeys: readonly string[]): Record<string, unknown> {
  const toKnownKey = (key: string) =>
    knownKeys.find((name) => normalizeKey(name) === normalizeKey(key) && !(name in fields)) ?? key;
  return Object.fromEntries(
    Object.entries(fields)
      .filter(([key, value]) => value !== '' || !/^(?:from|until)$/i.test(key))
      .map(([key, value]) => [
        toKnownKey(key),
        toKnownKey(key) === 'prices' && isObject(value) ? normalizeFields(value, UNITS) : value,
      ]),
  );
}

/** Parses an operator's YAML file of `rates`, `discounts` and `aliases`. Any error rejects the whole file. */
export function parsePriceFile(text: string, fileName: string): PriceRule[] {
  const lines = new LineCounter();
  const yaml = text.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  // The failsafe schema leaves every scalar a string, so no price becomes a float.
  const document = parseDocument(yaml, { schema: 'failsafe', merge: true, lineCounter: lines, prettyErrors: false });
  // Report only the first syntax error: later ones usually result from it.
  const problems = document.errors
    .slice(0, 1)
    .map(({ pos, message }) => `line ${lines.linePos(pos[0]).line}: ${message}`);
  const getLineNumber = (path: unknown[]): number => {
    const node = document.getIn(path, true);
    if (isNode(node) && node.range) return lines.linePos(node.range[0]).line;
    return path.length > 0 ? getLineNumber(path.slice(0, -1)) : 1;
  };
  const reportProblem = (path: unknown[], problem: string) => problems.push(`line ${getLineNumber(path)}: ${problem}`);

  const rules = new Map<string, { rule: PriceRule; line: number }>();
  const readRule = (kind: PriceRule['kind'], fields: unknown, path: unknown[]) => {
    if (!isObject(fields)) return reportProblem(path, `each ${kind} must be a set of "field: value" lines`);
    const knownKeys = Object.keys(RULE_SHAPES[kind].shape).filter((key) => key !== 'kind');
    const result = priceRuleSchema.safeParse({ ...normalizeFields(fields, knownKeys), kind });
    for (const issue of result.error?.issues ?? []) {
      if (issue.code === 'unrecognized_keys') {
        const choices = (issue.path.length > 0 ? UNITS : knownKeys).join(', ');
        reportProblem(
          [...path, ...issue.path, issue.keys[0]],
          `"${issue.keys[0]?.slice(0, 60)}" is not one of ${choices}`,
        );
      } else reportProblem([...path, ...issue.path], `${issue.path.join('.') || `the ${kind}`} ${issue.message}`);
    }
    if (!result.success) return;
    const previous = rules.get(getRuleKey(result.data));
    if (previous && JSON.stringify(previous.rule) !== JSON.stringify(result.data)) {
      reportProblem(
        path,
        `this ${kind} contradicts the one on line ${previous.line}; give them different "from" dates`,
      );
    }
    return rules.set(getRuleKey(result.data), { rule: result.data, line: getLineNumber(path) });
  };

  let root: unknown;
  try {
    root = problems.length > 0 ? {} : document.toJS() || {};
  } catch (error) {
    throw new UserError('invalid', `${fileName}: ${(error as Error).message}`);
  }
  if (!isObject(root)) reportProblem([], 'a price file has the sections rates, discounts and aliases');
  for (const [section, list] of Object.entries(isObject(root) ? root : {})) {
    const kind = SECTIONS.get(section.toLowerCase());
    if (!kind) reportProblem([section], `"${section.slice(0, 60)}" is not one of rates, discounts, aliases`);
    else if (Array.isArray(list))
      for (const [index, fields] of list.entries()) readRule(kind, fields, [section, index]);
    else if (list) reportProblem([section], `${section} must be a list, each entry starting with "- "`);
  }

  if (problems.length > 0) {
    const messages = problems.slice(0, MAX_PROBLEMS).map((problem) => `${fileName}, ${problem}`);
    if (problems.length > MAX_PROBLEMS) messages.push(`and ${problems.length - MAX_PROBLEMS} more`);
    throw new UserError('invalid', messages.join('\n'));
  }
  return [...rules.values()].map(({ rule }) => rule);
}
