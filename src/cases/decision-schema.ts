import { z } from 'zod';
import { parseUsd, USD_PATTERN } from '../common/money.js';
import { OPERATOR } from '../common/operator.js';
import type { DecisionChoice } from './decisions.js';
import { CASE_ACTIONS } from './state-machine.js';

export const usdSchema = z.string().regex(USD_PATTERN, 'expected dollars as a decimal string, such as "12.50"');

/** Schema for a non-empty string that Postgres can store. */
export const createTextSchema = (max: number) =>
  z
    .string()
    .min(1)
    .max(max)
    .refine((text) => !/[\0\p{Surrogate}]/u.test(text), 'must not contain NUL or an unpaired surrogate');

/** A decision in the format of the API and of bare signals. */
export const decisionSchema = z.strictObject({
  action: z.enum(CASE_ACTIONS),
  id: createTextSchema(200).optional().describe('Sending the same id again has no further effect'),
  revision: z.int().min(1).optional().describe('The revision of the case that you saw. A comment needs none'),
  as: createTextSchema(200).optional().describe('For an operator: the principal on whose behalf it decides'),
  reason: createTextSchema(4000).optional().describe('Needed to dispute or rule, and is the text of a comment'),
  usd: usdSchema.optional().describe('With accept: offer only this part of the claim'),
  respondentPaysUsd: usdSchema.optional().describe('With rule: what the respondent pays. The emitter pays the rest'),
  payers: z
    .array(z.strictObject({ principal: createTextSchema(200), usd: usdSchema }))
    .max(1000)
    .optional()
    .describe(`With rule: what any principals, or ${OPERATOR}, pay. The emitter pays the rest`),
  absorb: z.boolean().optional().describe('With rule: the operator absorbs all that is held'),
});
export type DecisionInput = z.infer<typeof decisionSchema>;

export function toDecisionChoice(
  { action, usd, respondentPaysUsd, payers, absorb }: DecisionInput,
  as: string,
): DecisionChoice {
  const amount = respondentPaysUsd ?? usd;
  return {
    action,
    as,
    amount: amount === undefined ? undefined : parseUsd(amount),
    payers: payers?.map((payer) => ({ principal: payer.principal, amount: parseUsd(payer.usd) })),
    absorb,
  };
}
