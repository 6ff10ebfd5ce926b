import { computeRowId } from '../../common/hash.js';
import { memoizeByName } from '../../common/memoize.js';

/**
 * `input` is the input tokens of a first call, and `growth` the tokens added since the previous call. `spans` and
 * `output` are a principal's span count and output tokens in a trace.
 */
export const MEASURES = ['input', 'growth', 'spans', 'output'] as const;
export type Measure = (typeof MEASURES)[number];

/** What a series measures, and where. A coarser series leaves the later fields undefined. */
export interface SeriesLabels {
  measure: Measure;
  principal: string;
  service: string;
  /** The enclosing agent and parent span of the call, or the trace's root agent for `spans` and `output`. */
  name?: string | undefined;
  caller?: string | undefined;
  model?: string | undefined;
  template?: string | undefined;
  /** What ran between the two calls. */
  steps?: { principal: string; name: string }[] | undefined;
}

/**
 * The observations that share one baseline. Series nest (service, call site, steps), and an observation also counts in
 * every ancestor of its series. An id extends its parent's id, and starts with the first letter of its measure.
 */
export interface Series {
  id: string;
  parent: Series | undefined;
  labels: SeriesLabels;
}

/** Labels contain no control characters. */
export const KEY_SEPARATOR = '\u001f';
/** Joins a step's principal and name. */
export const STEP_NAME_SEPARATOR = '\u001e';
const ID_SEPARATOR = '-';
const ROOT_DIGITS = 12;
const CHILD_DIGITS = 8;

export const MAX_SERIES_PER_ROOT = 500;
export const MAX_SERIES_PER_PRINCIPAL = 5000;

/** A UUID, or a word that has three digits, or that has eight characters with a digit among them. */
const IDENTIFIER = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[a-z\d]+/gi;

function isIdentifier(word: string): boolean {
  const digitCount = word.replace(/\D/g, '').length;
  return word.includes('-') || digitCount >= 3 || (digitCount > 0 && word.length >= 8);
}

/** Replaces the ids in a span or service name, which would otherwise create a series for each request. */
export const maskIdentifiers = memoizeByName((name) =>
  name.replace(IDENTIFIER, (word) => (isIdentifier(word) ? '*' : word)),
);

function createChild(parent: Series, labels: Partial<SeriesLabels>): Series {
  const id = parent.id + ID_SEPARATOR + computeRowId(Object.values(labels)).slice(0, CHILD_DIGITS);
  return { id, parent, labels: { ...parent.labels, ...labels } };
}

function parseStep(step: string) {
  const [principal = '', name = ''] = step.split(STEP_NAME_SEPARATOR);
  return { principal, name };
}

/** `key` joins measure, principal, service, name, caller, model, template and, for growth, each step. */
export const getSeries = memoizeByName((key): Series => {
  const [measure, principal = '', service = '', name, caller, model, template, ...steps] = key.split(KEY_SEPARATOR);
  const id = key.charAt(0) + computeRowId(principal, service).slice(0, ROOT_DIGITS);
  const root = { id, parent: undefined, labels: { measure: measure as Measure, principal, service } };
  const site = createChild(root, { name, caller, model, template });
  return measure === 'growth' ? createChild(site, { steps: steps.map(parseStep) }) : site;
});

export const getRootSeriesId = (id: string): string => id.slice(0, 1 + ROOT_DIGITS);

export const isRootSeries = (id: string): boolean => id.length === 1 + ROOT_DIGITS;

export const getMeasure = (id: string): Measure => MEASURES.find((measure) => measure[0] === id[0]) as Measure;

/** Lists `id` and its ancestors, finest first. */
export function listSeriesPath(id: string): string[] {
  const path: string[] = [];
  for (let end = id.length; end > 0; end = id.lastIndexOf(ID_SEPARATOR, end - 1)) path.push(id.slice(0, end));
  return path;
}

/** Enforces the limits on the number of series. */
export class SeriesRegistry {
  /** The series that `admit` has accepted and that were not stored before. */
  readonly added: Series[] = [];
  readonly #ids = new Set<string>();
  readonly #countsByRoot = new Map<string, number>();
  readonly #countsByPrincipal = new Map<string, number>();

  constructor(stored: Iterable<{ id: string; principal: string }>) {
    for (const { id, principal } of stored) this.#register(id, principal);
  }

  /** Returns `series`, or past a limit its nearest admitted ancestor, if any. */
  admit(series: Series): Series | undefined {
    const { id, labels } = series;
    if (this.#ids.has(id)) return series;
    const parent = series.parent && this.admit(series.parent);
    const isFull =
      (this.#countsByRoot.get(getRootSeriesId(id)) ?? 0) >= MAX_SERIES_PER_ROOT ||
      (this.#countsByPrincipal.get(labels.principal) ?? 0) >= MAX_SERIES_PER_PRINCIPAL;
    if (isFull) return parent;
    this.#register(id, labels.principal);
    this.added.push(series);
    return series;
  }

  #register(id: string, principal: string): void {
    const rootId = getRootSeriesId(id);
    this.#ids.add(id);
    this.#countsByRoot.set(rootId, (this.#countsByRoot.get(rootId) ?? 0) + 1);
    this.#countsByPrincipal.set(principal, (this.#countsByPrincipal.get(principal) ?? 0) + 1);
  }
}
