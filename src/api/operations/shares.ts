import { z } from 'zod';
import { listRules } from '../../attribution/rule-repository.js';
import type { StandingShare } from '../../attribution/rules.js';
import { UserError } from '../../common/errors.js';
import { addDays, type Day, toDay } from '../../common/time.js';
import { requirePrincipals } from '../../principals/principal-repository.js';
import { removeRule, upsertRules } from '../../reconciliation/rule-change-service.js';
import { defineOperation, requirePrincipalScope, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginateById, paginationFields } from '../pagination.js';
import { getEditableRule, listRulesByOwner, requireRuleQuota } from '../principal-rules.js';
import {
  daySchema,
  labelSchema,
  principalFilterSchema,
  ruleChangeSchema,
  ruleIdSchema,
  ruleMetadataSchema,
  serializeRuleMetadata,
} from '../schemas.js';

const shareSchema = z.object({
  supplier: z.string(),
  emitter: z.string().optional().describe('Absent when it is for every emitter'),
  basisPoints: z.int(),
  fromDay: z.string(),
  untilDay: z.string().optional().describe('The first day on which it no longer applies'),
});

const MAX_DAY: Day = '9999-12-31';
const getToday = (): Day => toDay(Date.now() * 1000);
const getTomorrow = (): Day => addDays(getToday(), 1);

const hasSameKey = (share: StandingShare, other: StandingShare) =>
  share.emitter === other.emitter && share.fromDay === other.fromDay;

/** Whether `share` could make its supplier pay less than `other` requires for a day that has already begun. */
function isRetroactiveReduction(share: StandingShare, other: StandingShare): boolean {
  const [endDay, otherEndDay] = [share.untilDay ?? MAX_DAY, other.untilDay ?? MAX_DAY];
  if (hasSameKey(share, other) && endDay < otherEndDay && endDay < getTomorrow()) return true;
  const coversSameCalls =
    share.emitter === undefined ? other.emitter === undefined : (other.emitter ?? share.emitter) === share.emitter;
  const overlaps = [endDay, otherEndDay, getTomorrow()].every((end) => share.fromDay < end && other.fromDay < end);
  return coversSameCalls && overlaps && share.basisPoints < other.basisPoints;
}

const createBackdatingError = () =>
  new UserError(
    'forbidden',
    `A supplier can lower or end a share only from ${getTomorrow()}. Only the operator can backdate it.`,
  );

export const listShares = defineOperation({
  method: 'GET',
  path: '/shares',
  summary: 'Standing shares. A principal sees those that it gives, and those that it can receive',
  access: 'principal',
  input: z.strictObject({ principal: principalFilterSchema, ...paginationFields }),
  output: createPageSchema(shareSchema.extend(ruleMetadataSchema.shape)),
  async run({ db, caller }, { principal: requestedPrincipal, ...page }) {
    const principal = resolvePrincipalScope(caller, requestedPrincipal);
    const rules = (await listRules(db, 'share')).filter(
      ({ value }) =>
        principal === undefined || value.supplier === principal || (value.emitter ?? principal) === principal,
    );
    return paginateById(rules, page, (rule) => ({ ...serializeRuleMetadata(rule), ...rule.value }));
  },
});

export const putShare = defineOperation({
  method: 'PUT',
  path: '/shares',
  summary: 'Agree, as a supplier, to pay a share of the context that others inherit',
  access: 'principal',
  input: z.strictObject({
    supplier: labelSchema.optional().describe('For the operator: the principal that pays'),
    emitter: labelSchema.optional().describe('Without one, it is for every emitter'),
    basisPoints: z.int().min(0).max(10_000).describe('Hundredths of a percent'),
    fromDay: daySchema.optional().describe('By default today, or tomorrow if it lowers a share'),
    untilDay: daySchema.optional(),
  }),
  output: ruleChangeSchema.extend({ share: shareSchema }),
  async run({ db, caller }, { emitter, basisPoints, fromDay, untilDay, supplier: requestedPrincipal }) {
    const supplier = requirePrincipalScope(caller, requestedPrincipal);
    if (emitter === supplier)
      throw new UserError('invalid', `emitter must differ from supplier, got ${supplier} for both.`);
    await requirePrincipals(db, [supplier, emitter ?? supplier]);
    const existingShares = (await listRulesByOwner(db, 'share', supplier)).map((rule) => rule.value);
    const share = { supplier, emitter, basisPoints, fromDay: fromDay ?? getToday(), untilDay };
    if (existingShares.some((other) => isRetroactiveReduction(share, other))) {
      if (fromDay === undefined) share.fromDay = getTomorrow();
      else if (caller.role !== 'operator') throw createBackdatingError();
    }
    if ((untilDay ?? MAX_DAY) <= share.fromDay) {
      throw new UserError('invalid', `untilDay must be after fromDay (${share.fromDay}), got ${untilDay}.`);
    }
    requireRuleQuota('share', existingShares.filter((other) => !hasSameKey(share, other)).length);
    return { ...(await upsertRules(db, 'share', [share], caller.actor)), share };
  },
});

export const endShare = defineOperation({
  method: 'POST',
  path: '/shares/{shareId}/end',
  summary: 'End a standing share. One that would end before it starts is removed',
  access: 'principal',
  input: z.strictObject({
    shareId: ruleIdSchema,
    untilDay: daySchema.optional().describe('The first day without it: tomorrow, or for the operator any day'),
  }),
  output: ruleChangeSchema.extend({ share: shareSchema.optional() }),
  async run({ db, caller }, { shareId, untilDay = getTomorrow() }) {
    const { value } = await getEditableRule(db, caller, 'share', shareId);
    if (untilDay < getTomorrow() && caller.role !== 'operator') throw createBackdatingError();
    if (untilDay <= value.fromDay) return removeRule(db, 'share', shareId, caller.actor);
    const share = untilDay < (value.untilDay ?? MAX_DAY) ? { ...value, untilDay } : value;
    return { ...(await upsertRules(db, 'share', [share], caller.actor)), share };
  },
});
