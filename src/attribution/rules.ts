import type { NormalizedSpan } from '../calls/types.js';
import { type Day, toDay } from '../common/time.js';
import type { PriceBook } from '../pricing/types.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import type { SigningKey, VerifiedManifests } from './manifest.js';

/** What a template is matched by: the template that a call names, its agent's name, or its service's name. */
export const TEMPLATE_SELECTORS = ['template', 'agent', 'service'] as const;
export type TemplateSelector = (typeof TEMPLATE_SELECTORS)[number];

/** Has exactly one selector. */
export interface Template extends Partial<Record<TemplateSelector, string>> {
  /** The principal whose calls it applies to. Undefined means all principals, which only the operator can register. */
  principal: string | undefined;
  maxInputTokens: number;
}

/** A supplier's agreement to pay part of the expected context that an emitter, or any emitter, inherits from it. */
export interface StandingShare {
  supplier: string;
  emitter: string | undefined;
  basisPoints: number;
  fromDay: Day;
  /** The first day on which it no longer applies. */
  untilDay: Day | undefined;
}

/**
 * The inputs of a verdict other than its trace. The lists are indexed on first use: replace them, do not mutate them.
 */
export interface AttributionRules {
  settings: AttributionSettings;
  book: PriceBook;
  verified: VerifiedManifests;
  templates: readonly Template[];
  shares: readonly StandingShare[];
}

/** The rules that the operator and the principals have configured, before any manifest is verified. */
export interface EvaluationRules extends Omit<AttributionRules, 'verified'> {
  signingKeys: readonly SigningKey[];
}

/** Creates a lookup by key that groups each list once and caches the index. */
function createGroupedLookup<Item>(getKey: (item: Item) => string) {
  const indexes = new WeakMap<readonly Item[], Map<string, Item[]>>();
  return (items: readonly Item[], key: string): Item[] | undefined =>
    indexes.getOrInsertComputed(items, () => Map.groupBy(items, getKey)).get(key);
}

/** Identifies the calls that a template matches. A name has no control characters, so keys cannot collide. */
export const getTemplateKey = ({ template, agent, service }: Pick<Template, TemplateSelector>): string =>
  template ?? (agent === undefined ? `service\n${service}` : `agent\n${agent}`);

const findTemplatesByKey = createGroupedLookup<Template>(getTemplateKey);
const findSharesBySupplier = createGroupedLookup<StandingShare>((share) => share.supplier);

/** Returns the `maxInputTokens` of a template. The principal's own registration takes precedence over a global one. */
export function getTemplateLimit(
  rules: AttributionRules,
  principal: string,
  selector: TemplateSelector,
  name: string | undefined,
): number | undefined {
  if (name === undefined) return undefined;
  const candidates = findTemplatesByKey(rules.templates, getTemplateKey({ [selector]: name }));
  const template =
    candidates?.find((candidate) => candidate.principal === principal) ??
    candidates?.find((candidate) => candidate.principal === undefined);
  return template?.maxInputTokens;
}

/** A share for one emitter takes precedence over a share for all emitters; then the later `fromDay` does. */
function hasPrecedence(a: StandingShare, b: StandingShare): boolean {
  if (a.emitter !== b.emitter) return a.emitter !== undefined;
  return a.fromDay === b.fromDay ? a.basisPoints > b.basisPoints : a.fromDay > b.fromDay;
}

/** Returns the supplier's standing share in basis points on the day that `call` started. */
export function getStandingShare(rules: AttributionRules, supplier: string, call: NormalizedSpan): number {
  const shares = rules.shares.length > 0 ? findSharesBySupplier(rules.shares, supplier) : undefined;
  if (!shares) return 0;
  const day = toDay(call.startUs);
  let best: StandingShare | undefined;
  for (const share of shares) {
    if (share.emitter !== undefined && share.emitter !== call.principal) continue;
    if (day < share.fromDay || (share.untilDay !== undefined && day >= share.untilDay)) continue;
    if (!best || hasPrecedence(share, best)) best = share;
  }
  return best?.basisPoints ?? 0;
}
