import { Link } from 'react-router';
import { isCallItem } from '../../common/charge-items.js';
import { formatExactUsd } from '../../common/money.js';
import { toPeriod } from '../../common/time.js';
import { useApi, usePagedList } from '../api/client.js';
import { ContestAction } from '../cases/contest.js';
import { formatCount, formatDate, formatTime, truncateId } from '../format.js';
import { buildCaseHref, buildStatementHref, buildTraceHref } from '../links.js';
import { Picker, useOption, useParam } from '../ui/filters.js';
import { Card, Page } from '../ui/layout.js';
import { PagedQueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { useStatementParams } from './statement-page.js';

const SORT_LABELS = { day: 'By day', cost: 'Costliest first' };

export function StatementCallsPage() {
  const { month, period, principal } = useStatementParams();
  const [lineId] = useParam('line');
  const statement = useApi('getStatement', { period, principal }).data;
  const line = statement?.lines.find(({ id }) => id === lineId);
  const query = usePagedList('listStatementCalls', {
    period,
    principal,
    line: lineId,
    sort: useOption('sort', SORT_LABELS),
  });
  const totalText =
    statement &&
    !lineId &&
    `They add up to ${formatExactUsd(statement.totalUsd)}, with any pool shares, gap shares and transfers.`;
  const lineSummary =
    line && [formatDate(line.day), line.service, line.model, formatExactUsd(line.usd)].filter(Boolean).join(' · ');
  return (
    <Page
      title={line?.description ?? 'Billed calls'}
      description={lineSummary ?? totalText}
      back={{ to: buildStatementHref(period, principal), label: `Statement for ${month}` }}
      actions={
        line?.caseId ? (
          <Link className="button" to={buildCaseHref(line.caseId)}>
            Open case {line.caseId}
          </Link>
        ) : (
          line?.model &&
          (line.item === 'own' || line.item === 'inherited' || line.item === 'share') && (
            <ContestAction
              label="Contest these calls"
              chargeDescription="this line"
              calls={{
                principal,
                period: toPeriod(line.day),
                day: line.day,
                model: line.model,
                service: line.service ?? '',
                provider: line.provider,
                item: line.item,
                counterparty: line.counterparty ?? '',
              }}
            />
          )
        )
      }
    >
      <Card>
        <div>
          <Picker name="sort" label="Order" defaultValue="day" options={Object.entries(SORT_LABELS)} />
        </div>
        <PagedQueryResult query={query}>
          {(calls) => (
            <Table
              label="Calls"
              rows={calls}
              initialRowCount={Infinity}
              getRowKey={(_, index) => index}
              empty={
                <p className="muted">
                  {line && !isCallItem(line.item)
                    ? 'The month’s settlement books this amount, so no single call is behind it.'
                    : 'No call is billed here.'}
                </p>
              }
              columns={[
                {
                  header: 'Call',
                  cell: ({ traceId, spanId, startedAt }) => (
                    <>
                      <Link to={buildTraceHref(traceId, spanId)}>{formatTime(startedAt)}</Link>
                      <Detail>Trace {truncateId(traceId)}</Detail>
                    </>
                  ),
                },
                !line && {
                  header: 'Charge',
                  cell: ({ description, model }) => (
                    <>
                      {description}
                      <Detail>{model}</Detail>
                    </>
                  ),
                },
                {
                  header: 'Input tokens',
                  numeric: true,
                  cell: ({ tokens }) => tokens && formatCount(tokens.input + tokens.cacheRead + tokens.cacheWrite),
                },
                { header: 'Output tokens', numeric: true, cell: ({ tokens }) => tokens && formatCount(tokens.output) },
                { header: 'Whole call', usd: ({ callUsd }) => callUsd },
                {
                  header: 'Billed here',
                  usd: ({ usd }) => usd,
                  strong: true,
                },
              ]}
            />
          )}
        </PagedQueryResult>
      </Card>
    </Page>
  );
}
