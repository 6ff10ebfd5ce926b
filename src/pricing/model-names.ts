import type { MatchLogic } from '@pydantic/genai-prices';
import type { CatalogueModel } from './catalogue.js';

const MONTH = '(?:0[1-9]|1[0-2])';
const DAY = '(?:0[1-9]|[12]\\d|3[01])';
const DATE = `[-@]20\\d\\d(?:${MONTH}${DAY}|-${MONTH}-${DAY})`;

/** A suffix that identifies a release of a model and never a different model. */
const RELEASE_SUFFIX = new RegExp(
  `(?:${[
    DATE,
    `-${MONTH}-?${DAY}`,
    `-${MONTH}-20\\d\\d`,
    `-2\\d${MONTH}`,
    '[-@]00\\d',
    '[-@](?:latest|default)',
    '-(?:preview|exp|customtools)',
    '-v\\d',
    ':\\d(?::\\d+k)?',
  ].join('|')})$`,
);
const SNAPSHOT_SUFFIX = new RegExp(`(?:${DATE}|-latest)$`);
const DATE_PATTERN = new RegExp(DATE);
const MAX_SUFFIXES = 5;

/** Allowed prefixes: Bedrock's region and vendor, or the family of a moderation model. */
const KNOWN_PREFIX = /^(?:(?:[a-z-]+\.){0,2}|omni-|text-)$/;

/** Returns `name`, followed by the result of removing each release suffix in turn. */
export function listNameStems(name: string): string[] {
  const stems = [name];
  for (let stem = name; RELEASE_SUFFIX.test(stem) && stems.length <= MAX_SUFFIXES; stems.push(stem)) {
    stem = stem.replace(RELEASE_SUFFIX, '');
  }
  return stems;
}

export const getNameStem = (name: string): string => listNameStems(name).at(-1) ?? name;

/** Removes resource paths, a fine-tune's owner and a context-size marker from a model name. */
export const stripModelPath = (name: string): string =>
  name
    .replace(/^arn:aws[\w-]*:bedrock:[^/]*:(?:inference-profile|foundation-model)\//, '')
    .replace(/^(?:projects\/[^/]+\/locations\/[^/]+\/)?(?:publishers\/[^/]+\/)?models\//, '')
    .replace(/^(ft:[^:]+):.*/, '$1')
    .replace(/\.ft-.*/, '.ft-')
    .replace(/\[1m\]$/, '');

const regexCache = new WeakMap<object, RegExp>();

/** Returns the range of `text` that a single catalogue clause matches. */
function findClauseRange(clause: MatchLogic, text: string): [start: number, end: number] | undefined {
  if ('regex' in clause) {
    const match = regexCache.getOrInsertComputed(clause, () => new RegExp(clause.regex)).exec(text);
    // A zero-length match is a lookahead over the whole text.
    return match ? [match.index, match[0] ? match.index + match[0].length : text.length] : undefined;
  }
  const literal = String(Object.values(clause)[0]).toLowerCase();
  const start = 'ends_with' in clause ? text.lastIndexOf(literal) : text.indexOf(literal);
  const end = start + literal.length;
  if (start < 0) return undefined;
  if (start > 0 && ('equals' in clause || 'starts_with' in clause)) return undefined;
  if (end < text.length && ('equals' in clause || 'ends_with' in clause)) return undefined;
  return [start, end];
}

export function matchesLogic(
  logic: MatchLogic,
  text: string,
  accept = (_start: number, _end: number) => true,
): boolean {
  if ('or' in logic) return logic.or.some((clause) => matchesLogic(clause, text, accept));
  if ('and' in logic) return logic.and.every((clause) => matchesLogic(clause, text, accept));
  const range = findClauseRange(logic, text);
  return range !== undefined && accept(...range);
}

/**
 * An undated `-v2` or later is a different model. So is a Claude preview, because Anthropic lists each one separately.
 */
function isSuccessorName(name: string, matchEnd: number, model: CatalogueModel): boolean {
  const suffix = name.slice(matchEnd);
  if (name.includes('claude') && /-(?:preview|exp)/.test(suffix)) return true;
  const version = /-v[2-9]/.exec(suffix)?.[0];
  return version !== undefined && !model.id.includes(version) && !DATE_PATTERN.test(name);
}

/**
 * The catalogue matches by prefix and substring. This also requires the unmatched text to be a known prefix or release
 * suffix.
 */
function findListedModel(models: CatalogueModel[], name: string): CatalogueModel | undefined {
  const stemLength = getNameStem(name).length;
  const createRangeFilter = (model: CatalogueModel) => (start: number, end: number) =>
    end >= stemLength && KNOWN_PREFIX.test(name.slice(0, start)) && !isSuccessorName(name, end, model);
  return (
    models.find((model) => matchesLogic(model.match, name, createRangeFilter(model))) ??
    models.find((model) => model.id.toLowerCase() === name)
  );
}

/** `name` must be in lower case and stripped by `stripModelPath`. */
export function findModel(models: CatalogueModel[], name: string): CatalogueModel | undefined {
  const listed =
    findListedModel(models, name) ?? findListedModel(models, name.replace(/-(20\d\d)(\d\d)(\d\d)$/, '-$1-$2-$3'));
  if (listed || !SNAPSHOT_SUFFIX.test(name)) return listed;

  // An unlisted snapshot uses its model's price, unless the catalogue prices that model's snapshots separately.
  const stem = name.replace(SNAPSHOT_SUFFIX, '');
  const model = findListedModel(models, stem);
  const snapshotsDiffer = models.some(
    (other) => other !== model && listNameStems(other.id.toLowerCase()).includes(stem),
  );
  return snapshotsDiffer ? undefined : model;
}

const STANDARD_TIERS = new Set(['', 'default', 'standard', 'standard_only', 'auto', 'on_demand', 'unspecified']);

export function normalizeTier(spelling: string | undefined): string {
  const tier = (spelling ?? '').trim().toLowerCase();
  return STANDARD_TIERS.has(tier) ? 'standard' : tier.replace(/^on_demand_/, '');
}
