import { z } from 'zod';
import { listRules } from '../../attribution/rule-repository.js';
import { getTemplateKey, TEMPLATE_SELECTORS, type Template } from '../../attribution/rules.js';
import { UserError } from '../../common/errors.js';
import { sanitizeLabel } from '../../common/label.js';
import { requirePrincipals } from '../../principals/principal-repository.js';
import { removeRule, upsertRules } from '../../reconciliation/rule-change-service.js';
import { defineOperation, resolvePrincipalScope } from '../operation.js';
import { createPageSchema, paginateById, paginationFields } from '../pagination.js';
import { getEditableRule, listRulesByOwner, requireRuleQuota } from '../principal-rules.js';
import {
  labelSchema,
  principalFilterSchema,
  ruleChangeSchema,
  ruleIdSchema,
  ruleMetadataSchema,
  serializeRuleMetadata,
} from '../schemas.js';

const nameSchema = z.string().min(1).max(1000).optional();

const templateSchema = ruleMetadataSchema.extend({
  principal: z.string().optional().describe('Absent when it is for everybody'),
  template: z.string().optional(),
  agent: z.string().optional(),
  service: z.string().optional(),
  maxInputTokens: z.int(),
});

export const listTemplates = defineOperation({
  method: 'GET',
  path: '/templates',
  summary: 'Registered templates. A principal sees its own, and those for everybody',
  access: 'principal',
  input: z.strictObject({ principal: principalFilterSchema, ...paginationFields }),
  output: createPageSchema(templateSchema),
  async run({ db, caller }, { principal: requestedPrincipal, ...page }) {
    const principal = resolvePrincipalScope(caller, requestedPrincipal);
    const rules = await listRules(db, 'template');
    const applicableRules = rules.filter(
      ({ value }) => principal === undefined || (value.principal ?? principal) === principal,
    );
    return paginateById(applicableRules, page, (rule) => ({ ...serializeRuleMetadata(rule), ...rule.value }));
  },
});

export const putTemplate = defineOperation({
  method: 'PUT',
  path: '/templates',
  summary: 'Register a template. The next reconcile run releases the undecided calls that it explains',
  access: 'principal',
  input: z.strictObject({
    template: nameSchema.describe('`spanledger.template.hash`, or a prompt as name@version'),
    agent: nameSchema.describe("In place of `template`: an agent's name. It matches that agent's calls"),
    service: nameSchema.describe("In place of `template`: a `service.name`. It matches that service's calls"),
    maxInputTokens: z.int().min(1).max(1e9).describe('The maximum expected input, in tokens'),
    principal: labelSchema.optional().describe('For the operator: whose it is. Without one, it is for everybody'),
  }),
  output: ruleChangeSchema,
  async run({ db, caller }, { maxInputTokens, principal: requestedPrincipal, ...names }) {
    const principal = resolvePrincipalScope(caller, requestedPrincipal);
    const selectors = TEMPLATE_SELECTORS.filter((candidate) => names[candidate] !== undefined);
    const [selector] = selectors;
    if (!selector || selectors.length > 1) {
      const received = selectors.join(' and ') || 'none';
      throw new UserError('invalid', `Exactly one of template, agent and service is required, got ${received}.`);
    }
    // Ingest normalizes the names on a span in the same way.
    const template: Template = { principal, [selector]: sanitizeLabel(names[selector] as string), maxInputTokens };
    if (principal !== undefined) await requirePrincipals(db, [principal]);
    const otherTemplates = (await listRulesByOwner(db, 'template', principal)).filter(
      ({ value }) => getTemplateKey(value) !== getTemplateKey(template),
    );
    requireRuleQuota('template', otherTemplates.length);
    return upsertRules(db, 'template', [template], caller.actor);
  },
});

export const removeTemplate = defineOperation({
  method: 'DELETE',
  path: '/templates/{templateId}',
  summary: 'Remove a template',
  access: 'principal',
  input: z.strictObject({ templateId: ruleIdSchema }),
  output: ruleChangeSchema,
  async run({ db, caller }, { templateId }) {
    await getEditableRule(db, caller, 'template', templateId);
    return removeRule(db, 'template', templateId, caller.actor);
  },
});
