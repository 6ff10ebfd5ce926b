import { Link } from 'react-router';
import { formatPlural } from '../../common/format.js';
import { REPORT_LIMIT } from '../../common/report-limit.js';
import { useApi, usePagedList } from '../api/client.js';
import { formatCount, formatDay, formatTime, truncateId } from '../format.js';
import { buildHref, buildTraceHref } from '../links.js';
import { TraceExplorer } from '../trace/explorer.js';
import { getSpanTitle } from '../trace/span-rows.js';
import { useParam } from '../ui/filters.js';
import { Card } from '../ui/layout.js';
import { PagedQueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { type Case, isClaim } from './status.js';

export function CaseTrace({ caseDetail }: { caseDetail: Case }) {
  const [traceId = caseDetail.largestCall?.traceId] = useParam('trace');
  const [span = caseDetail.largestCall?.spanId] = useParam('span');
  if (traceId === undefined) return null;
  const isLargestCall = traceId === caseDetail.largestCall?.traceId && caseDetail.calls > 1;
  return (
    <div id="trace">
      <Card
        title={isClaim(caseDetail) ? 'Where the excess came from' : 'The trace'}
        description={isLargestCall ? 'The trace of the largest call.' : `Trace ${truncateId(traceId)}.`}
        actions={<Link to={buildTraceHref(traceId, span)}>Open the trace</Link>}
      >
        <TraceExplorer traceId={traceId} startFiltered />
      </Card>
    </div>
  );
}

/** Fetches a one-span page of the trace to get the causal span's name and start time. */
function CauseLink({ traceId, spanId }: { traceId: string; spanId: string }) {
  const span = useApi('getTrace', { traceId, focus: spanId, limit: 1 }).data?.spans.find(
    (candidate) => candidate.spanId === spanId,
  );
  return (
    <>
      <Link to={`${buildHref('', { trace: traceId, span: spanId })}#trace`}>
        {span ? getSpanTitle(span) : `Span ${truncateId(spanId)}`}
      </Link>
      <Detail>
        Trace {truncateId(traceId)}
        {span && ` · ${formatTime(span.startUs / 1000)}`}
      </Detail>
    </>
  );
}

export function Causes({ caseDetail: { causes = [], calls, kind } }: { caseDetail: Case }) {
  const isQuarantine = kind === 'quarantine';
  const title = isQuarantine ? 'Exposing spans' : 'Causes';
  const description = isQuarantine
    ? `${formatPlural(causes.length, 'span')} of other principals exposed ${formatPlural(calls, 'call')}.`
    : `${formatPlural(causes.length, 'independent cause')} behind ${formatPlural(calls, 'call')}. One span that inflates many calls counts once.`;
  return (
    <Card title={title} description={`${causes.length < REPORT_LIMIT ? '' : 'At least '}${description}`}>
      <Table
        label={title}
        rows={causes}
        initialRowCount={5}
        pageSize={10}
        getRowKey={({ traceId, spanId }) => traceId + spanId}
        columns={[
          {
            header: isQuarantine ? 'Span' : 'Cause',
            cell: (cause) => <CauseLink {...cause} />,
          },
          { header: 'Calls', numeric: true, cell: (cause) => formatCount(cause.calls) },
          { header: isQuarantine ? 'Held' : 'Claim', usd: ({ usd }) => usd },
        ]}
      />
    </Card>
  );
}

export function CaseCalls({ caseDetail }: { caseDetail: Case }) {
  return (
    <Card title="Calls in this case" description="The largest first.">
      <PagedQueryResult query={usePagedList('listCaseCalls', { caseId: caseDetail.id, limit: 5 })}>
        {(calls) => (
          <Table
            label="Calls"
            rows={calls}
            initialRowCount={Infinity}
            getRowKey={(_, index) => index}
            columns={[
              {
                header: 'Call',
                cell: (call) => (
                  <>
                    <Link to={buildTraceHref(call.traceId, call.spanId)}>
                      {formatDay(call.day)}, trace {truncateId(call.traceId)}
                    </Link>
                    <Detail>
                      {call.service} · {call.model}
                    </Detail>
                  </>
                ),
              },
              {
                header: 'Input tokens',
                numeric: true,
                cell: ({ observedTokens }) => observedTokens !== undefined && formatCount(observedTokens),
              },
              {
                header: 'Expected',
                numeric: true,
                cell: ({ expected }) => (expected ? formatCount(expected.tokens) : 'Unknown'),
              },
              { header: 'Held', usd: ({ heldUsd }) => heldUsd },
              isClaim(caseDetail) && { header: 'Claim', usd: ({ claimUsd }) => claimUsd },
            ]}
          />
        )}
      </PagedQueryResult>
    </Card>
  );
}
