import { SearchX } from 'lucide-react';
import { useDeferredValue, useMemo, useState } from 'react';
import { formatPlural } from '../../common/format.js';
import { createColumnFormatter } from '../amounts.js';
import { formatCount } from '../format.js';
import { Legend } from '../ui/bars.js';
import { useParam } from '../ui/filters.js';
import { EmptyState, ErrorState, Loading, Notice } from '../ui/states.js';
import { getVisibleSegments } from './input-bar.js';
import { SpanDetail } from './span-detail.js';
import { filterVisibleRows, isFlagged, matchesSearch, type SpanRow, type TracePage } from './span-rows.js';
import { useTrace } from './use-trace.js';
import { Waterfall } from './waterfall.js';

/** A trace with more spans than this gets a search box and a filter. */
const MAX_UNFILTERED_SPANS = 8;

interface ExplorerProps {
  /** Start with only the flagged spans, unless the trace is small. */
  startFiltered?: boolean;
}

function Explorer({
  firstPage,
  rows,
  startFiltered = false,
}: ExplorerProps & { firstPage: TracePage; rows: SpanRow[] }) {
  const isLargeTrace = firstPage.spanCount > MAX_UNFILTERED_SPANS;
  const [spanId, setSpanId] = useParam('span', { replace: true });
  const [clickedIndex, setClickedIndex] = useState<number>();
  const [search, setSearch] = useState('');
  const [flaggedOnly, setFlaggedOnly] = useState(startFiltered && isLargeTrace);
  const [collapsed, setCollapsed] = useState<ReadonlySet<number>>(new Set());
  const searchText = useDeferredValue(search.trim().toLowerCase());

  const visibleRows = useMemo(
    () =>
      filterVisibleRows(
        rows,
        (row) => (!flaggedOnly || isFlagged(row)) && (!searchText || matchesSearch(row, searchText)),
        collapsed,
      ),
    [rows, flaggedOnly, searchText, collapsed],
  );
  const { legend, ...sizes } = useMemo(() => {
    const calls = visibleRows.flatMap((row) => row.call ?? []);
    const segments = new Map(calls.flatMap(getVisibleSegments).map((segment) => [segment.label, segment]));
    const maxInputTokens = calls.reduce((max, call) => Math.max(max, call.observedTokens ?? 0), 0);
    return {
      maxInputTokens,
      formatCost: createColumnFormatter(calls.map(({ costUsd }) => costUsd)),
      legend: [...segments.values()],
    };
  }, [visibleRows]);

  // Two principals may use the same span id, so the clicked row takes precedence over the first row with that id.
  const clickedRow = rows[clickedIndex ?? -1];
  const selected = clickedRow?.span.spanId === spanId ? clickedRow : rows.find((row) => row.span.spanId === spanId);
  function selectRow({ index, span }: SpanRow) {
    setClickedIndex(index);
    setSpanId(span.spanId);
  }
  function toggleCollapsed({ index }: SpanRow) {
    const next = new Set(collapsed);
    if (!next.delete(index)) next.add(index);
    setCollapsed(next);
  }

  const scales = { startUs: firstPage.startUs, durationUs: Math.max(firstPage.endUs - firstPage.startUs, 1), ...sizes };
  return (
    <>
      {isLargeTrace && (
        <div className="row space-between">
          <div className="row">
            <input
              type="search"
              aria-label="Find a span"
              placeholder="Find a span"
              value={search}
              onChange={(event) => setSearch(event.target.value)}
            />
            <label className="check">
              <input type="checkbox" checked={flaggedOnly} onChange={(event) => setFlaggedOnly(event.target.checked)} />{' '}
              Only flagged spans
            </label>
          </div>
          <span className="muted small" role="status">
            {rows.length < firstPage.spanCount ? `Loaded ${formatCount(rows.length)}` : formatCount(visibleRows.length)}{' '}
            of {formatPlural(firstPage.spanCount, 'span')}
          </span>
        </div>
      )}
      {visibleRows.length > 0 ? (
        <Waterfall
          rows={visibleRows}
          scales={scales}
          selected={selected}
          collapsed={collapsed}
          onSelect={selectRow}
          onToggle={toggleCollapsed}
        />
      ) : (
        <EmptyState icon={SearchX} title="No span matches">
          Search by name, principal, service, model or span id.
        </EmptyState>
      )}
      <div className="row space-between">
        <Legend items={legend} />
        {!selected && <span className="muted small">Select a span for its details.</span>}
      </div>
      {selected && <SpanDetail firstPage={firstPage} row={selected} />}
    </>
  );
}

/** A trace's waterfall, with the details of the span selected by the `span` URL parameter. */
export function TraceExplorer({ traceId, ...props }: ExplorerProps & { traceId: string }) {
  const { data, error, refetch } = useTrace(traceId);
  if (!data) return error ? <ErrorState error={error} retry={refetch} /> : <Loading />;
  return (
    <>
      {error && (
        <Notice tone="bad" role="alert">
          {error.message}{' '}
          <button type="button" className="button small" onClick={() => refetch()}>
            Load again
          </button>
        </Notice>
      )}
      <Explorer key={traceId} {...data} {...props} />
    </>
  );
}
