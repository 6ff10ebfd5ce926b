import { isDeepStrictEqual } from 'node:util';
import { listRules, type RuleKind, type RuleValues } from '../attribution/rule-repository.js';
import { insertCatalogue, insertRule, markRuleRemoved } from '../attribution/rule-write-repository.js';
import { getTemplateKey } from '../attribution/rules.js';
import { UserError } from '../common/errors.js';
import { type Day, getStartOfDayUs } from '../common/time.js';
import type { Db, Trx } from '../database/connection.js';
import { setRulesVersion } from '../ledger/ledger-repository.js';
import { withLedgerLock } from '../ledger/ledger-service.js';
import type { Catalogue } from '../pricing/catalogue.js';
import { getRuleKey } from '../pricing/rule-key.js';
import { findSettings, insertSettings } from '../settings/settings-repository.js';
import type { Settings } from '../settings/settings-schema.js';
import { type AffectedTraces, markAffectedTraces } from './rule-change-repository.js';

interface RuleKindDefinition<Rule> {
  /** Two rules with the same key are versions of one rule. */
  getKey(rule: Rule): string;
  getAffectedTraces(rule: Rule): AffectedTraces;
}

// Templates and signing keys are evidence. Late evidence may release a hold, but does not reopen what has been billed.
const RULE_KINDS: { [K in RuleKind]: RuleKindDefinition<RuleValues[K]> } = {
  price: {
    getKey: getRuleKey,
    // An alias can map any model to any rate, so only the dates narrow the filter.
    getAffectedTraces: ({ from, until }) => ({ kind: 'matching', filter: { from, until } }),
  },
  template: {
    getKey: (template) => JSON.stringify([template.principal, getTemplateKey(template)]),
    getAffectedTraces: ({ principal }) => ({ kind: 'withUndecidedHolds', principal }),
  },
  signingKey: {
    getKey: ({ principal, jwk }) => JSON.stringify([principal, jwk.x]),
    getAffectedTraces: () => ({ kind: 'withUndecidedHolds' }),
  },
  share: {
    getKey: ({ supplier, emitter, fromDay }) => JSON.stringify([supplier, emitter, fromDay]),
    getAffectedTraces: ({ supplier, fromDay, untilDay }) => ({
      kind: 'matching',
      filter: { from: fromDay, until: untilDay, mentions: [supplier] },
    }),
  },
};

export interface RuleChange {
  /** Number of stored traces that the next reconcile run reprocesses. */
  tracesToRework: number;
}

/**
 * Runs `change` under the ledger lock, so each affected trace is either marked here, or its window sees the new rules
 * version and evaluates it again.
 */
export function applyRuleChange(
  db: Db,
  change: (trx: Trx, now: Date) => Promise<AffectedTraces[]>,
): Promise<RuleChange> {
  return withLedgerLock(db, async ({ trx, now, rulesVersion }) => {
    const traceSets = await change(trx, now);
    await setRulesVersion(trx, rulesVersion + 1);
    return { tracesToRework: await markAffectedTraces(trx, traceSets) };
  });
}

/** Adds rules. Each replaces the active rule with the same key; an identical rule changes nothing. */
export function upsertRules<K extends RuleKind>(db: Db, kind: K, rules: readonly RuleValues[K][], actor: string) {
  const { getKey, getAffectedTraces } = RULE_KINDS[kind];
  return applyRuleChange(db, async (trx) => {
    const activeRules = new Map((await listRules(trx, kind)).map((rule) => [rule.key, rule]));
    const rulesByKey = new Map(rules.map((rule) => [getKey(rule), rule]));
    const changedRules: RuleValues[K][] = [];
    for (const [key, rule] of rulesByKey) {
      const value = JSON.stringify(rule);
      const previous = activeRules.get(key);
      if (previous && isDeepStrictEqual(previous.value, JSON.parse(value))) continue;
      if (previous) await markRuleRemoved(trx, previous.id, actor);
      await insertRule(trx, { kind, key, value, actor });
      changedRules.push(rule, ...(previous ? [previous.value] : []));
    }
    return changedRules.map(getAffectedTraces);
  });
}

export function removeRule<K extends RuleKind>(db: Db, kind: K, id: number, actor: string) {
  return applyRuleChange(db, async (trx) => {
    const rule = (await listRules(trx, kind)).find((candidate) => candidate.id === id);
    if (!rule) throw new UserError('not_found', `There is no active ${kind} rule with id ${id}.`);
    await markRuleRemoved(trx, id, actor);
    return [RULE_KINDS[kind].getAffectedTraces(rule.value)];
  });
}

/** A new catalogue applies to future calls and to unpriced ones. Past calls are repriced only from `repriceFrom`. */
export function installCatalogue(db: Db, catalogue: Catalogue, actor: string, repriceFrom?: Day) {
  return applyRuleChange(db, async (trx, now) => {
    const adoptedAt = repriceFrom ? new Date(getStartOfDayUs(repriceFrom) / 1000) : now;
    await insertCatalogue(trx, catalogue, adoptedAt, actor);
    return [
      { kind: 'withUnpricedCalls' },
      { kind: 'matching', filter: { from: adoptedAt.toISOString().slice(0, 10) } },
    ];
  });
}

/** New settings apply to traces evaluated from now on. An evaluated trace keeps its settings version. */
export async function updateSettings(db: Db, change: (settings: Settings) => Settings, actor: string): Promise<void> {
  await applyRuleChange(db, async (trx) => {
    const { settings: before } = await findSettings(trx);
    const after = change(before);
    await insertSettings(trx, after, actor);
    const enablesBaselines = after.attribution.learnBaselines && !before.attribution.learnBaselines;
    return enablesBaselines ? [{ kind: 'withUndecidedHolds' }] : [];
  });
}
