import type { ReactNode } from 'react';
import { formatPlural } from '../../common/format.js';
import { createCaseFormatter } from '../amounts.js';
import { formatCount } from '../format.js';
import { EXPECTED_SOURCE_LABELS } from '../labels.js';
import { getVisibleSegments, InputBar } from '../trace/input-bar.js';
import { Legend } from '../ui/bars.js';
import { Card, TextWithCode } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { Detail } from '../ui/table.js';
import { type Case, isClaim } from './status.js';

function CalculationRow({
  label,
  note,
  result,
  children,
}: {
  label: string;
  note?: ReactNode;
  result?: boolean;
  children: ReactNode;
}) {
  return (
    <tr className={result ? 'result' : undefined}>
      <th scope="row">
        {label}
        {note && <Detail>{note}</Detail>}
      </th>
      <td className="numeric">{children}</td>
    </tr>
  );
}

function CalculationTable({ title, children }: { title: string; children: ReactNode }) {
  return (
    <table className="calculation">
      <caption>{title}</caption>
      <tbody>{children}</tbody>
    </table>
  );
}

function TokenCalculation({ caseDetail, call }: { caseDetail: Case; call: NonNullable<Case['largestCall']> }) {
  const { observedTokens = 0, expected, ratio, excessTokens } = call;
  const excess = observedTokens - (expected?.tokens ?? observedTokens);
  const tracedText = excessTokens === excess ? 'all' : formatCount(excessTokens ?? 0);
  return (
    <CalculationTable title={caseDetail.calls === 1 ? 'Tokens in the call' : 'Tokens in the largest call'}>
      <CalculationRow
        label="Input"
        note={`to ${call.model}${ratio ? `, ${formatCount(ratio)} times the expected` : ''}`}
      >
        {formatCount(observedTokens)}
      </CalculationRow>
      <CalculationRow
        label="Expected"
        note={expected ? EXPECTED_SOURCE_LABELS[expected.from] : 'nothing says how large it should be'}
      >
        {expected ? `− ${formatCount(expected.tokens)}` : 'Unknown'}
      </CalculationRow>
      {excess > 0 && (
        <CalculationRow
          label="Excess"
          result
          note={excessTokens !== undefined && `${tracedText} traced to ${caseDetail.respondent}`}
        >
          {formatCount(excess)}
        </CalculationRow>
      )}
    </CalculationTable>
  );
}

function CostCalculation({ caseDetail }: { caseDetail: Case }) {
  const { calls, emitter, respondent } = caseDetail;
  const title = calls === 1 ? 'Cost of the call' : `Cost of all ${formatPlural(calls, 'call')}`;
  if (!isClaim(caseDetail)) {
    return (
      <CalculationTable title={title}>
        <CalculationRow
          label={caseDetail.kind === 'quarantine' ? 'Quarantined' : 'Contested'}
          result
          note={caseDetail.outcome ? undefined : 'on no bill until this is decided'}
        >
          <Amount usd={caseDetail.heldUsd} />
        </CalculationRow>
      </CalculationTable>
    );
  }
  const [heldText, remainderText, claimText] = [caseDetail.heldUsd, caseDetail.restUsd, caseDetail.claimUsd].map(
    createCaseFormatter(caseDetail),
  );
  return (
    <CalculationTable title={title}>
      <CalculationRow
        label="With the excess"
        note={caseDetail.outcome ? 'held until it was decided' : 'held until this is decided'}
      >
        {heldText}
      </CalculationRow>
      <CalculationRow
        label="Without it"
        note={
          <>
            stays with <Principal name={emitter} />
          </>
        }
      >
        − {remainderText}
      </CalculationRow>
      <CalculationRow
        label="The claim"
        result
        note={
          <>
            against <Principal name={respondent} />
          </>
        }
      >
        {claimText}
      </CalculationRow>
    </CalculationTable>
  );
}

export function ClaimCalculation({ caseDetail }: { caseDetail: Case }) {
  const { largestCall: call, evidence, reasons } = caseDetail;
  const showsTokens = call?.observedTokens !== undefined && caseDetail.kind !== 'contest';
  return (
    <Card title="The arithmetic">
      {showsTokens && (
        <div className="stack tight case-input">
          <InputBar call={call} />
          <Legend items={getVisibleSegments(call)} />
        </div>
      )}
      <div className="calculations">
        {showsTokens && <TokenCalculation caseDetail={caseDetail} call={call} />}
        <CostCalculation caseDetail={caseDetail} />
      </div>
      <ul className="stack tight small">
        {reasons.map(({ code, why, calls }, index) => (
          <li key={code}>
            {index === 0 && evidence && (
              <strong>{evidence === 'witnessed' ? 'Witnessed.' : 'Inferred, not witnessed.'} </strong>
            )}
            <span className="muted">
              <TextWithCode text={why} />
              {reasons.length > 1 && ` (${formatPlural(calls, 'call')})`}
            </span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
