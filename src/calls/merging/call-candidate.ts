import { isProviderAssignedId } from '../response-id.js';
import type { NormalizedCall, NormalizedSpan } from '../types.js';
import { getObservedInput, getOutputTokens, getTokenTotals, type Usage } from '../usage.js';
import type { SpanLocation } from './span-location.js';

/** One span's report of a call. Candidates for the same call form a union-find set whose leader is the outermost. */
export class CallCandidate {
  readonly span: NormalizedSpan;
  readonly call: NormalizedCall;
  /** The library that recorded it. An export may lose scopes, so the dialect counts too. */
  readonly emitter: string;
  /** On a leader, these three fields are merged from all candidates in its set. */
  usage: Usage | undefined;
  responseId: string | undefined;
  emitters: string[];
  /** It only repeats the usage of other calls. */
  rolledUp = false;
  /** Other spans describe its call too. */
  hasFollowers = false;
  #joined: CallCandidate | undefined;

  constructor(readonly location: SpanLocation) {
    this.span = location.span;
    this.call = location.span.call as NormalizedCall;
    this.usage = this.call.usage;
    this.responseId = this.call.responseId;
    this.emitter = `${this.call.dialect} ${this.call.scope}`;
    this.emitters = [this.emitter];
  }

  get leader(): CallCandidate {
    let current: CallCandidate = this;
    while (current.#joined) {
      current.#joined = current.#joined.#joined ?? current.#joined;
      current = current.#joined;
    }
    return current;
  }

  /** Whether this candidate represents a call of its own. */
  get isDistinctCall(): boolean {
    return !this.#joined && !this.rolledUp && this.call.level !== 'detail';
  }

  /** Merges another candidate for the same call into this set. */
  join(other: CallCandidate): void {
    const [leader, follower] = [this.leader, other.leader];
    if (leader === follower) return;
    follower.#joined = leader;
    leader.hasFollowers = true;
    leader.usage ??= follower.usage;
    if (!leader.responseId || !isProviderAssignedId(leader.responseId))
      leader.responseId = follower.responseId ?? leader.responseId;
    leader.emitters = [...new Set([...leader.emitters, ...follower.emitters])].slice(0, MAX_EMITTERS);
  }
}

/** An upper bound on the number of libraries that record one call. */
const MAX_EMITTERS = 8;

export const getCandidateOutput = ({ usage }: CallCandidate): number => (usage ? getOutputTokens(usage) : 0);

export const sumCandidateOutputs = (candidates: CallCandidate[]): number =>
  candidates.reduce((sum, one) => sum + getCandidateOutput(one), 0);

/** Whether one span's counts are exactly those of several others together. */
export function isUsageSum({ usage }: CallCandidate, parts: CallCandidate[]): boolean {
  if (!usage) return false;
  const matchesSum = (count: (usage: Usage) => number) =>
    count(usage) === parts.reduce((sum, part) => sum + (part.usage ? count(part.usage) : 0), 0);
  return matchesSum(getOutputTokens) && (matchesSum(getObservedInput) || matchesSum(getUncachedInput));
}

export const getUncachedInput = (usage: Usage): number => getTokenTotals(usage).input;

export const getServiceKey = ({ span }: CallCandidate): string => `${span.principal}\n${span.service}`;

export const hasSameOutput = (a: CallCandidate, b: CallCandidate): boolean =>
  getCandidateOutput(a) > 0 && getCandidateOutput(a) === getCandidateOutput(b);

/** One emitter may leave out the cached tokens that another counts. */
export const hasSameInput = ({ usage: a }: CallCandidate, { usage: b }: CallCandidate): boolean =>
  a !== undefined &&
  b !== undefined &&
  (getObservedInput(a) === getObservedInput(b) || getUncachedInput(a) === getUncachedInput(b));

export const hasSameCounts = (a: CallCandidate, b: CallCandidate): boolean =>
  hasSameInput(a, b) && getCandidateOutput(a) === getCandidateOutput(b);

export const hasSameResponseId = (a: CallCandidate, b: CallCandidate): boolean =>
  a.responseId !== undefined && a.responseId === b.responseId;

/** Different ids prove different calls if the provider gave both, or one library did. */
export const hasDistinctResponseIds = (a: CallCandidate, b: CallCandidate): boolean =>
  a.responseId !== undefined &&
  b.responseId !== undefined &&
  a.responseId !== b.responseId &&
  (a.emitter === b.emitter || (isProviderAssignedId(a.responseId) && isProviderAssignedId(b.responseId)));

/** A model's name without its route, region, vendor, date or version. It is not used for pricing. */
const getModelFamily = (model: string): string =>
  model
    .toLowerCase()
    .replace(/^.*\//, '')
    .replace(/^([a-z-]+\.)+(?=[a-z])/, '')
    .replace(/([-@](\d{8}|\d{4}-\d\d-\d\d|\d{3,4}|latest|v\d+(:\d+)?))+$/, '')
    .replaceAll('.', '-');

const getModelNames = ({ call }: CallCandidate): string[] => [call.requestModel ?? [], call.responseModel ?? []].flat();

/** Whether the two may refer to the same model. */
export function hasCompatibleModel(a: CallCandidate, b: CallCandidate): boolean {
  const [first, second] = [getModelNames(a), getModelNames(b)];
  if (first.length === 0 || second.length === 0) return true;
  return first.some((one) => second.some((other) => one === other || getModelFamily(one) === getModelFamily(other)));
}

const getModelVendor = (candidate: CallCandidate) =>
  /claude|gpt|gemini/i.exec(getModelNames(candidate).join())?.[0].toLowerCase();

/** Whether the two certainly refer to different models, whatever aliases are in use. */
export function hasDifferentVendors(a: CallCandidate, b: CallCandidate): boolean {
  const [first, second] = [getModelVendor(a), getModelVendor(b)];
  return first !== undefined && second !== undefined && first !== second;
}

export const getDurationUs = ({ span }: CallCandidate): number => span.endUs - span.startUs;

/** Negative when one ends before the other starts. */
export const getOverlapUs = ({ span: a }: CallCandidate, { span: b }: CallCandidate): number =>
  Math.min(a.endUs, b.endUs) - Math.max(a.startUs, b.startUs);

/** Start times are often whole milliseconds, so calls made one after another may overlap a little. */
export const isConcurrent = (a: CallCandidate, b: CallCandidate): boolean =>
  getOverlapUs(a, b) * 2 >= Math.min(getDurationUs(a), getDurationUs(b));
