import { listRules, type RuleValues } from '../attribution/rule-repository.js';
import { UserError } from '../common/errors.js';
import type { Db } from '../database/connection.js';
import { type Caller, resolvePrincipalScope } from './operation.js';

// Templates, signing keys and standing shares: the rules that principals manage themselves.

type PrincipalRuleKind = 'template' | 'signingKey' | 'share';

const RULE_KINDS = {
  template: { noun: 'template', limit: 5000 },
  signingKey: { noun: 'signing key', limit: 20 },
  share: { noun: 'standing share', limit: 1000 },
};

const getRuleOwner = (rule: RuleValues[PrincipalRuleKind]) => ('supplier' in rule ? rule.supplier : rule.principal);

export async function listRulesByOwner<K extends PrincipalRuleKind>(db: Db, kind: K, owner: string | undefined) {
  return (await listRules(db, kind)).filter((rule) => getRuleOwner(rule.value) === owner);
}

/** Every worker loads every rule, so the count per principal is limited. */
export function requireRuleQuota(kind: PrincipalRuleKind, existingCount: number): void {
  const { noun, limit } = RULE_KINDS[kind];
  if (existingCount >= limit)
    throw new UserError('too_large', `A principal may have at most ${limit} ${noun}s. Remove one first.`);
}

/** Returns a rule that the caller may change. Any other rule is reported as not found. */
export async function getEditableRule<K extends PrincipalRuleKind>(db: Db, caller: Caller, kind: K, id: number) {
  const principal = resolvePrincipalScope(caller);
  const rule = (await listRules(db, kind)).find((candidate) => candidate.id === id);
  if (rule && (principal === undefined || principal === getRuleOwner(rule.value))) return rule;
  throw new UserError('not_found', `There is no ${RULE_KINDS[kind].noun} ${id}${principal ? ` of ${principal}` : ''}.`);
}
