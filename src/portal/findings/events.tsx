import { Link } from 'react-router';
import { getCallKey } from '../../common/call-key.js';
import { formatPlural } from '../../common/format.js';
import type { Finding, FindingEvent } from '../../gate/types.js';
import { formatCount, truncateId } from '../format.js';
import { buildTraceHref } from '../links.js';
import { useTrace } from '../trace/use-trace.js';
import { Badge, Card } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { Table } from '../ui/table.js';

const MAX_VISIBLE_ECHOES = 12;

type SpanRef = { spanId: string; principal: string };

/** Returns a function that renders a link to a span, labelled with its name once the trace has loaded. */
function useSpanLinks(traceId: string) {
  const titles = new Map(useTrace(traceId).data?.rows.map(({ span, title }) => [getCallKey(span), title]));
  return (span: SpanRef) => (
    <Link to={buildTraceHref(traceId, span.spanId)}>
      {titles.get(getCallKey(span)) ?? `Span ${truncateId(span.spanId)}`}
    </Link>
  );
}

function EventDiagram({
  event,
  renderSpanLink,
}: {
  event: FindingEvent;
  renderSpanLink: ReturnType<typeof useSpanLinks>;
}) {
  const { causalSpanId, principal, echoes, exposedSpanId } = event;
  const renderExposureBadge = (spanId: string) =>
    spanId === exposedSpanId && <Badge tone="warn">First sent it on</Badge>;
  return (
    <div className="event">
      <div className="event-span origin">
        <strong>{renderSpanLink({ spanId: causalSpanId, principal })}</strong>
        <div className="row small">
          <Principal name={principal} /> <Badge tone="bad">Began here</Badge> {renderExposureBadge(causalSpanId)}
        </div>
      </div>
      <ul className="echoes" aria-label="Echoes">
        {echoes.slice(0, MAX_VISIBLE_ECHOES).map((echo) => (
          <li key={getCallKey(echo)} className={`event-span ${echo.link}`}>
            {renderSpanLink(echo)}
            <div className="row small">
              <Principal name={echo.principal} /> <span className="muted">Echo, {echo.link}</span>{' '}
              {renderExposureBadge(echo.spanId)}
            </div>
          </li>
        ))}
        {echoes.length > MAX_VISIBLE_ECHOES && (
          <li className="event-span muted">
            and {formatCount(echoes.length - MAX_VISIBLE_ECHOES)} more, marked in the trace
          </li>
        )}
      </ul>
    </div>
  );
}

export function FindingEvents({ finding: { traceId, drift, events, unresolved = [] } }: { finding: Finding }) {
  const renderSpanLink = useSpanLinks(traceId);
  return (
    <>
      {events.map((event, index) => (
        <Card
          key={event.causalSpanId + event.principal}
          title={drift ? 'What changed' : events.length === 1 ? 'One event' : `Event ${index + 1} of ${events.length}`}
          description={
            <>
              What was seen: <code>{event.label}</code>.{' '}
              {event.echoes.length > 0 &&
                `With its ${formatPlural(event.echoes.length, 'echo', 'echoes')}, it counts once.`}
            </>
          }
        >
          <EventDiagram event={event} renderSpanLink={renderSpanLink} />
        </Card>
      ))}
      {unresolved.length > 0 && (
        <Card
          title="Spans to judge"
          description="Their scores move together, and no content was recorded. They could be one event or several, so they are not counted."
        >
          <Table
            label="Spans to judge"
            rows={unresolved}
            getRowKey={getCallKey}
            columns={[
              { header: 'Span', cell: renderSpanLink },
              { header: 'Principal', cell: ({ principal }) => <Principal name={principal} /> },
              { header: 'What was seen', cell: ({ label }) => label },
            ]}
          />
        </Card>
      )}
    </>
  );
}
