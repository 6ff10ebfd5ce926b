import { Link } from 'react-router';
import { describeItem } from '../../common/charge-items.js';
import { formatPartyName, formatPriceUnit } from '../../common/format.js';
import { formatExactUsd } from '../../common/money.js';
import { toPeriod } from '../../common/time.js';
import { ContestAction } from '../cases/contest.js';
import { formatCount, formatDuration, formatTime, toSentenceCase } from '../format.js';
import { CALL_CLASS_LABELS, EXPECTED_SOURCE_LABELS, formatCaseTitle, getUnitLabel } from '../labels.js';
import { buildCaseHref, buildTraceHref } from '../links.js';
import { useCurrentUser } from '../shell/session.js';
import { AdviceText } from '../ui/advice-text.js';
import type { Fill } from '../ui/bars.js';
import { Swatch } from '../ui/bars.js';
import { DescriptionItem } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { Notice } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { buildInputSegments } from './input-bar.js';
import type { SpanRow, TraceCall, TracePage } from './span-rows.js';

type Share = TraceCall['shares'][number];

const describeShare = ({ item, counterparty = '', caseId = '' }: Share, provider: string): string =>
  describeItem({ item, counterparty: formatPartyName(counterparty), caseId, provider });

function CallTables({ call }: { call: TraceCall }) {
  return (
    <div className="call-tables">
      <Table
        label="Where the input came from"
        rows={buildInputSegments(call)}
        getRowKey={({ label }) => label}
        columns={[
          {
            header: 'Input',
            cell: ({ fill, principal, label }) => (
              <Swatch fill={fill} principal={principal}>
                {label}
              </Swatch>
            ),
          },
          { header: 'Tokens', numeric: true, cell: ({ size }) => formatCount(size) },
        ]}
      />
      <Table
        label="How the call was priced"
        rows={call.arithmetic}
        getRowKey={({ unit }) => unit}
        columns={[
          {
            header: 'Price',
            cell: ({ unit, count, priceUsd, per }) => (
              <>
                {getUnitLabel(unit)}
                <Detail>
                  {formatCount(count)} at {formatExactUsd(priceUsd)} {formatPriceUnit(per)}
                </Detail>
              </>
            ),
          },
          { header: 'Cost', numeric: true, cell: ({ usd }) => formatExactUsd(usd) },
        ]}
      />
      <Table
        label="Who pays"
        rows={call.shares}
        getRowKey={(_, index) => index}
        columns={[
          {
            header: 'Who pays',
            cell: (share) => (
              <>
                <Swatch fill={share.account as Fill}>
                  {toSentenceCase(share.account)} {share.account === 'billed' ? 'to' : 'for'}{' '}
                  {formatPartyName(share.party)}
                </Swatch>
                <Detail>{describeShare(share, call.provider)}</Detail>
              </>
            ),
          },
          { header: 'Amount', numeric: true, cell: ({ usd }) => formatExactUsd(usd) },
        ]}
      />
    </div>
  );
}

function CallNotices({ call }: { call: TraceCall }) {
  return (
    <>
      {call.holds.map(({ caseId, kind, settled, why }) => (
        <Notice key={caseId} tone={settled ? 'good' : 'warn'}>
          <Link to={buildCaseHref(caseId)}>{formatCaseTitle({ kind, id: caseId })}</Link>{' '}
          {settled ? 'settled this call.' : 'holds this call.'} {why}
        </Notice>
      ))}
      {call.gatewayExcessUsd && (
        <Notice tone="info">
          A gateway reported this call at {formatExactUsd(call.gatewayExcessUsd)} more than its client did.
        </Notice>
      )}
      {[...(call.unpriced ? [call.unpriced] : []), ...call.notes].map(({ code, problem, fix }) => (
        <Notice key={code} tone="info">
          <AdviceText text={`${problem} ${fix}`} />
        </Notice>
      ))}
    </>
  );
}

export function SpanDetail({ firstPage, row: { span, call, title } }: { firstPage: TracePage; row: SpanRow }) {
  const { principal } = useCurrentUser();
  const payer = principal ?? span.principal;
  const contestable = call?.shares.some(
    ({ account, party, caseId }) => account === 'billed' && party === payer && !caseId,
  );
  return (
    <section className="span-detail stack" aria-label="Selected span">
      <div className="card-header">
        <h3>
          {title} <code className="muted">{span.spanId}</code>
        </h3>
        {call && contestable && (
          <ContestAction
            label="Contest this call"
            buttonClass="small"
            chargeDescription="this call"
            calls={{
              principal: payer,
              period: toPeriod(call.day),
              day: call.day,
              traceId: firstPage.traceId,
              spanId: call.spanId,
            }}
          />
        )}
      </div>
      <dl className="description-list">
        <DescriptionItem label="Principal">
          <Principal name={span.principal} />
        </DescriptionItem>
        {(span.service ?? call?.service) && (
          <DescriptionItem label="Service">{span.service ?? call?.service}</DescriptionItem>
        )}
        {call && (
          <DescriptionItem label="Model">
            {call.model}
            <Detail>{call.provider}</Detail>
          </DescriptionItem>
        )}
        <DescriptionItem label="Duration">
          {formatDuration(span.endUs - span.startUs)}
          <Detail>{formatTime(span.startUs / 1000)}</Detail>
        </DescriptionItem>
        {call?.expected && (
          <DescriptionItem label="Expected input">
            {formatCount(call.expected.tokens)} tokens<Detail>{EXPECTED_SOURCE_LABELS[call.expected.from]}</Detail>
          </DescriptionItem>
        )}
        {call?.class && <DescriptionItem label="Verdict">{CALL_CLASS_LABELS[call.class]}</DescriptionItem>}
        {span.otherTraces && (
          <DescriptionItem label="Other traces">
            The call is billed once, in its client’s trace.
            {span.otherTraces.map((traceId) => (
              <Detail key={traceId}>
                <Link to={buildTraceHref(traceId)}>{traceId}</Link>
              </Detail>
            ))}
          </DescriptionItem>
        )}
      </dl>
      {call && <CallTables call={call} />}
      {call && <CallNotices call={call} />}
      {call?.rate && (
        <p className="muted small">
          Rate: {call.rate.source}, {call.rate.tier} tier.
        </p>
      )}
      {span.outline && (
        <p className="muted small">This span is another principal’s, so you see only what concerns you.</p>
      )}
    </section>
  );
}
