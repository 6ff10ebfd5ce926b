import { Link, useParams } from 'react-router';
import { formatPlural } from '../../common/format.js';
import { formatCount, formatDuration, formatTime, truncateId } from '../format.js';
import { FINDING_KIND_LABELS } from '../labels.js';
import { buildFindingHref } from '../links.js';
import { Badge, Card, DescriptionItem, Page } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Notice } from '../ui/states.js';
import { Detail } from '../ui/table.js';
import { TraceExplorer } from './explorer.js';
import type { TracePage as TracePageData } from './span-rows.js';
import { useTrace } from './use-trace.js';

function TraceSummary({ firstPage }: { firstPage: TracePageData }) {
  const { score } = firstPage;
  return (
    <Card>
      <dl className="description-list">
        <DescriptionItem label="Cost">
          {firstPage.unpricedCalls > 0 && firstPage.unpricedCalls === firstPage.callCount ? (
            'Unpriced'
          ) : (
            <Amount usd={firstPage.costUsd} />
          )}
          {firstPage.unpricedCalls > 0 && (
            <Detail>{formatPlural(firstPage.unpricedCalls, 'call')} with no price</Detail>
          )}
        </DescriptionItem>
        <DescriptionItem label="Model calls">{formatCount(firstPage.callCount)}</DescriptionItem>
        <DescriptionItem label="Spans">{formatCount(firstPage.spanCount)}</DescriptionItem>
        <DescriptionItem label="Duration">{formatDuration(firstPage.endUs - firstPage.startUs)}</DescriptionItem>
        {firstPage.agent && <DescriptionItem label="Root agent">{firstPage.agent}</DescriptionItem>}
        {score?.baseline && (
          <DescriptionItem label="Against its baseline">
            {score.outlier ? 'Unusually costly' : 'Ordinary'}
            <Detail>
              z = {score.z.toFixed(1)} among {formatPlural(score.baseline.traces, 'trace')}
            </Detail>
          </DescriptionItem>
        )}
      </dl>
    </Card>
  );
}

export function TracePage() {
  const { traceId = '' } = useParams();
  const firstPage = useTrace(traceId).data?.firstPage;
  return (
    <Page
      title={`Trace ${truncateId(traceId)}`}
      badge={firstPage?.score?.outlier && <Badge tone="warn">Unusually costly</Badge>}
      description={
        firstPage && (
          <>
            {formatTime(firstPage.startUs / 1000)} · <code>{firstPage.traceId}</code>
          </>
        )
      }
    >
      {firstPage && <TraceSummary firstPage={firstPage} />}
      {firstPage?.findings.map(({ id, kind }) => (
        <Notice key={id} tone="warn">
          This trace has a finding: <Link to={buildFindingHref(id)}>{FINDING_KIND_LABELS[kind]}</Link>
        </Notice>
      ))}
      <Card
        title="Spans"
        description={
          firstPage?.partial &&
          'Other principals’ spans that do not concern you are left out, here and in the figures above.'
        }
      >
        <TraceExplorer traceId={traceId} />
      </Card>
    </Page>
  );
}
