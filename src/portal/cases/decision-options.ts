import { formatPartyName } from '../../common/format.js';
import { OPERATOR } from '../../common/operator.js';
import { createCaseFormatter } from '../amounts.js';
import type { OperationInput } from '../api/client.js';
import { type Case, isClaim } from './status.js';

export type Decision = Omit<OperationInput<'decideCase'>, 'caseId'>;

/** One selectable decision, with a hint that describes its effect. */
export interface DecisionOption {
  label: string;
  hint: string;
  submitLabel: string;
  decision: Decision;
  /** The additional input that this option requires. */
  extraInput?: 'amount' | 'payers';
}

function buildRulingOptions(caseDetail: Case): DecisionOption[] {
  const { kind, emitter, respondent, claimUsd, heldUsd, restUsd } = caseDetail;
  const createRuling = (label: string, hint: string, ruling: Partial<Decision>): DecisionOption => ({
    label,
    hint,
    submitLabel: 'Rule and settle',
    decision: { action: 'rule', ...ruling },
  });
  const [claim, held, rest] = [claimUsd, heldUsd, restUsd].map(createCaseFormatter(caseDetail));
  const remainderText = isClaim(caseDetail) ? `, and ${emitter} the other ${rest}` : '';
  const uphold = createRuling('Uphold it', `${respondent} pays ${claim}${remainderText}.`, {
    respondentPaysUsd: claimUsd,
  });
  return [
    ...(kind === 'quarantine' || respondent === OPERATOR ? [] : [uphold]),
    createRuling(kind === 'quarantine' ? 'Bill the emitter' : 'Reject it', `${emitter} pays all ${held}.`, {
      payers: [{ principal: emitter, usd: heldUsd }],
    }),
    { ...createRuling('Divide it', `Name who pays what. ${emitter} pays the rest.`, {}), extraInput: 'payers' },
    createRuling('Absorb it', `The operator bears all ${held}.`, { absorb: true }),
  ];
}

function buildOfferOptions(caseDetail: Case): DecisionOption[] {
  const { respondent, offerUsd = '0' } = caseDetail;
  const offer = createCaseFormatter(caseDetail)(offerUsd);
  return [
    {
      label: 'Accept the offer',
      hint: `${formatPartyName(respondent)} pays ${offer}, and you pay the rest.`,
      submitLabel: `Accept ${offer}`,
      decision: { action: 'accept', usd: offerUsd },
    },
    {
      label: 'Refuse the offer',
      hint: 'The operator rules on who pays.',
      submitLabel: 'Refuse and escalate',
      decision: { action: 'dispute' },
    },
  ];
}

function buildRespondentOptions(caseDetail: Case): DecisionOption[] {
  const { kind, emitter, claimUsd } = caseDetail;
  const claim = createCaseFormatter(caseDetail)(claimUsd);
  const partialOffer: DecisionOption = {
    label: 'Accept part',
    hint: `Offer less. ${emitter} may accept or refuse.`,
    submitLabel: 'Send the offer',
    decision: { action: 'accept' },
    extraInput: 'amount',
  };
  return [
    {
      label: 'Accept',
      hint: `You pay ${claim}, and the case is settled.`,
      submitLabel: `Accept and pay ${claim}`,
      decision: { action: 'accept' },
    },
    ...(kind === 'quarantine' ? [] : [partialOffer]),
    {
      label: 'Dispute',
      hint: 'Say why. The operator rules on who pays.',
      submitLabel: 'Dispute',
      decision: { action: 'dispute' },
    },
  ];
}

/** The decisions that the API allows the current user to make. */
export function getDecisionOptions(caseDetail: Case): DecisionOption[] {
  const { actions, offerUsd, heldUsd } = caseDetail;
  if (actions.includes('rule')) return buildRulingOptions(caseDetail);
  const held = createCaseFormatter(caseDetail)(heldUsd);
  const withdraw: DecisionOption = {
    label: 'Withdraw',
    hint: `You pay all ${held}, and the case is settled.`,
    submitLabel: `Withdraw and pay ${held}`,
    decision: { action: 'withdraw' },
  };
  const acceptAsNormal: DecisionOption = {
    ...withdraw,
    label: 'Accept the size as normal',
    hint: `You withdraw and pay all ${held}. The baseline is reset, so you also pay for later calls of this size.`,
    decision: { action: 'withdraw', acceptAsNormal: true },
  };
  const candidates = [
    ...(offerUsd === undefined ? buildRespondentOptions(caseDetail) : buildOfferOptions(caseDetail)),
    withdraw,
    ...(isClaim(caseDetail) && caseDetail.largestCall?.baseline ? [acceptAsNormal] : []),
  ];
  return candidates.filter(({ decision }) => actions.includes(decision.action));
}
