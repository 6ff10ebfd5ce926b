import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import type { OperationInput } from '../../api/operations/index.js';
import { UserError } from '../../common/errors.js';
import { formatPlural } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import {
  collectRepeated,
  createPeriodOption,
  defineCommand,
  parseDayArgument,
  parseIntegerArgument,
  parsePairArgument,
  parseSpanIdArgument,
  parseTraceIdArgument,
  parseUsdArgument,
} from '../command.js';
import { wrapText } from '../layout.js';
import { printResult } from '../output.js';
import { getViewer, openSession } from '../session.js';
import { describeCaseStatus, renderCaseCommands } from '../views/case-detail.js';

type DecisionInput = OperationInput<'decideCase'>;
type DecisionOptions = Pick<DecisionInput, 'as' | 'reason' | 'revision' | 'id' | 'acceptAsNormal'>;

/** A case with many calls can take longer to settle than the API waits, so the command polls for this long. */
const SETTLEMENT_TIMEOUT_MS = 120_000;
const POLL_INTERVAL_MS = 500;

async function submitCaseDecision(decision: DecisionInput): Promise<void> {
  const session = await openSession({ temporal: true });
  const { caseId } = decision;
  const revision = decision.revision ?? (await session.call('getCase', { caseId })).revision;
  let caseDetail = await session.call('decideCase', { ...decision, revision });
  for (
    const deadline = Date.now() + SETTLEMENT_TIMEOUT_MS;
    caseDetail.outcome && caseDetail.state !== 'settled' && Date.now() < deadline;
  ) {
    await sleep(POLL_INTERVAL_MS);
    caseDetail = await session.call('getCase', { caseId });
  }
  const viewer = await getViewer(session);
  await printResult(caseDetail, (result) => [wrapText(describeCaseStatus(result)), renderCaseCommands(result, viewer)]);
}

const createOnBehalfOption = (party: string) =>
  new Option('--as <principal>', `operator only: act on behalf of this principal (default: ${party})`);
const createIdOption = () => new Option('--id <text>', 'an idempotency key, so that a retry takes effect once');
const createReasonOption = () => new Option('--reason <text>', "the reason, recorded in the case's history");

const defineDecisionCommand = (cases: Command, action: string, description: string, examples: string[]): Command =>
  defineCommand(cases, `${action} <case>`, description, examples)
    .option(
      '--revision <n>',
      'the case revision that the decision covers (default: the current one)',
      parseIntegerArgument,
    )
    .addOption(createIdOption());

interface RulingOptions extends DecisionOptions {
  respondentPays?: string;
  pays?: DecisionInput['payers'];
  absorb?: boolean;
}

function parsePayerArgument(text: string) {
  const [principal, usd] = parsePairArgument(text);
  return { principal, usd: parseUsdArgument(usd) };
}

function submitRuling(caseId: string, { respondentPays, pays, absorb, ...options }: RulingOptions): Promise<void> {
  if (respondentPays === undefined && !pays && !absorb) {
    throw new UserError('invalid', 'Specify who pays: --respondent-pays USD, --pays PRINCIPAL=USD or --absorb.');
  }
  return submitCaseDecision({
    ...options,
    caseId,
    action: 'rule',
    respondentPaysUsd: respondentPays,
    payers: pays,
    absorb,
  });
}

type ContestOptions = Omit<OperationInput<'contestCharges'>, 'principal' | 'traceId' | 'spanId'> & {
  as?: string;
  trace?: string;
  span?: string;
  preview?: boolean;
};

async function submitContest({
  as: principal,
  trace: traceId,
  span: spanId,
  preview,
  ...rest
}: ContestOptions): Promise<void> {
  const session = await openSession({ temporal: !preview });
  if (preview) {
    const { id: _id, reason: _reason, respondent: _respondent, ...filter } = rest;
    return printResult(
      await session.call('previewContest', { ...filter, principal, traceId, spanId }),
      ({ usd, calls }) => `A contest would hold ${formatExactUsd(usd)} for ${formatPlural(calls, 'call')}.`,
    );
  }
  const openedCase = await session.call('contestCharges', { ...rest, principal, traceId, spanId });
  const viewer = await getViewer(session);
  await printResult(openedCase, (result) => [
    wrapText(`${result.statement} ${describeCaseStatus(result)}`),
    renderCaseCommands(result, viewer),
  ]);
}

export function addDecisionCommands(cases: Command): void {
  defineDecisionCommand(
    cases,
    'accept',
    'Accept a case, or offer a part of its claim. The emitter accepts an offer in the same way.',
    ['cases accept C1 --as retriever', 'cases accept C1 --as retriever --part 0.05 --reason "half was ours"'],
  )
    .addOption(createOnBehalfOption('the party whose turn it is'))
    .option('--part <usd>', 'offer to pay only this amount', parseUsdArgument)
    .addOption(createReasonOption())
    .action((caseId: string, { part, ...options }: DecisionOptions & { part?: string }) =>
      submitCaseDecision({ ...options, caseId, action: 'accept', usd: part }),
    );

  defineDecisionCommand(cases, 'dispute', 'Dispute a case, or reject an offer. The case is escalated for a ruling.', [
    'cases dispute C1 --as retriever --reason "we sent 2,000 tokens"',
  ])
    .addOption(createOnBehalfOption('the party whose turn it is'))
    .addOption(createReasonOption().makeOptionMandatory())
    .action((caseId: string, options: DecisionOptions) =>
      submitCaseDecision({ ...options, caseId, action: 'dispute' }),
    );

  defineDecisionCommand(cases, 'withdraw', 'Withdraw a case as its emitter, who then pays', [
    'cases withdraw C1 --as writer',
    'cases withdraw C1 --as writer --accept-as-normal',
  ])
    .option(
      '--accept-as-normal',
      'also reset the baselines that its calls exceeded, so that later calls of their size are billed',
    )
    .addOption(createOnBehalfOption('the emitter'))
    .addOption(createReasonOption())
    .action((caseId: string, options: DecisionOptions) =>
      submitCaseDecision({ ...options, caseId, action: 'withdraw' }),
    );

  defineDecisionCommand(cases, 'rule', 'Rule on an escalated case, as the operator. The emitter pays the remainder.', [
    'cases rule C1 --respondent-pays 0.05 --reason "half each"',
    'cases rule C1 --pays retriever=0.05 --pays planner=0.02 --reason "both"',
    'cases rule C1 --absorb --reason "our cache did it"',
  ])
    .addOption(
      new Option('--respondent-pays <usd>', 'the amount that the respondent pays')
        .argParser(parseUsdArgument)
        .conflicts(['pays', 'absorb']),
    )
    .option(
      '--pays <principal=usd>',
      'the amount that a principal pays, or that @operator absorbs; repeatable',
      collectRepeated(parsePayerArgument),
    )
    .addOption(new Option('--absorb', 'the operator absorbs the whole held amount').conflicts('pays'))
    .addOption(createReasonOption().makeOptionMandatory())
    .action(submitRuling);

  defineCommand(cases, 'comment <case> <text>', "Add a comment to a case's history", [
    'cases comment C1 "looking into it" --as retriever',
  ])
    .addOption(createOnBehalfOption('the operator'))
    .addOption(createIdOption())
    .action((caseId: string, reason: string, options: DecisionOptions) =>
      submitCaseDecision({ ...options, caseId, action: 'comment', reason }),
    );

  defineCommand(cases, 'contest', 'Contest billed charges. The calls that match every filter are held in a new case.', [
    'cases contest --as writer --period 2026-11 --day 2026-11-09 --reason "a load test"',
    'cases contest --as writer --period 2026-11 --model gpt-4o --respondent planner --reason "their job"',
  ])
    .addOption(createPeriodOption('the month of the calls').makeOptionMandatory())
    .addOption(createReasonOption().makeOptionMandatory())
    .option('--as <principal>', 'operator only: the principal whose charges are contested')
    .option('--respondent <principal>', 'who should pay instead (default: the operator)')
    .option('--day <day>', 'only this day', parseDayArgument)
    .option('--service <name>', 'only this service')
    .option('--model <name>', 'only this model')
    .option('--provider <name>', 'only this provider')
    .addOption(new Option('--item <item>', 'only this kind of statement line').choices(['own', 'inherited', 'share']))
    .option('--counterparty <principal>', 'only lines about this other principal')
    .option('--preview', 'print the amount and the number of calls, and contest nothing')
    .option('--trace <id>', 'only this trace', parseTraceIdArgument)
    .option('--span <id>', 'only this call', parseSpanIdArgument)
    .addOption(createIdOption())
    .action(submitContest);
}
