import { useVirtualizer } from '@tanstack/react-virtual';
import { type KeyboardEvent, type MouseEvent, useEffect, useId, useRef } from 'react';
import { formatDuration } from '../format.js';
import { SpanCells, type WaterfallScales } from './span-cells.js';
import type { SpanRow } from './span-rows.js';

interface WaterfallProps {
  rows: SpanRow[];
  scales: WaterfallScales;
  selected: SpanRow | undefined;
  collapsed: ReadonlySet<number>;
  onSelect(row: SpanRow): void;
  onToggle(row: SpanRow): void;
}

const ROW_HEIGHT_PX = 44;
const ROWS_PER_PAGE = 10;

/** A virtualized tree. The arrow keys move the selection, and collapse and expand rows. */
export function Waterfall({ rows, scales, selected, collapsed, onSelect, onToggle }: WaterfallProps) {
  const id = useId();
  const scrollRef = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scrollRef.current,
    estimateSize: () => ROW_HEIGHT_PX,
    overscan: 12,
  });
  const selectedIndex = rows.findIndex((row) => row.index === selected?.index);
  useEffect(() => {
    if (selectedIndex >= 0) virtualizer.scrollToIndex(selectedIndex);
  }, [virtualizer, selectedIndex]);

  function onKeyDown(event: KeyboardEvent) {
    const row = rows[selectedIndex];
    const isCollapsed = row !== undefined && collapsed.has(row.index);
    const targetIndexByKey: Record<string, number | undefined> = {
      ArrowDown: selectedIndex + 1,
      ArrowUp: selectedIndex - 1,
      PageDown: selectedIndex + ROWS_PER_PAGE,
      PageUp: selectedIndex - ROWS_PER_PAGE,
      Home: 0,
      End: rows.length - 1,
      ArrowRight: row?.hasChildren ? selectedIndex + 1 : selectedIndex,
      ArrowLeft: row && row.parent >= 0 ? rows.findIndex(({ index }) => index === row.parent) : selectedIndex,
    };
    const targetIndex = targetIndexByKey[event.key];
    if (targetIndex === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (row?.hasChildren && event.key === (isCollapsed ? 'ArrowRight' : 'ArrowLeft')) onToggle(row);
    else onSelect(rows[Math.min(Math.max(targetIndex, 0), rows.length - 1)] as SpanRow);
  }

  const onClick = (row: SpanRow) => (event: MouseEvent) =>
    row.hasChildren && (event.target as Element).closest('.tree-toggle') ? onToggle(row) : onSelect(row);

  const items = virtualizer.getVirtualItems();
  const activeRowId = items.some(({ index }) => index === selectedIndex) ? `${id}-${selectedIndex}` : undefined;
  return (
    <div className="waterfall">
      <div className="waterfall-header" aria-hidden>
        <span>Span</span>
        <span className="row space-between">
          <span>Time</span> {formatDuration(scales.durationUs)}
        </span>
        <span>Input tokens</span>
        <span className="numeric">Cost</span>
      </div>
      <div
        ref={scrollRef}
        className="waterfall-rows"
        role="tree"
        aria-label="Spans"
        aria-activedescendant={activeRowId}
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: virtualizer.getTotalSize() }}>
          {items.map(({ index, start }) => {
            const row = rows[index] as SpanRow;
            return (
              // biome-ignore lint/a11y/useFocusableInteractive lint/a11y/useKeyWithClickEvents: the tree holds the focus and takes the keys
              <div
                key={row.index}
                id={`${id}-${index}`}
                ref={virtualizer.measureElement}
                data-index={index}
                role="treeitem"
                aria-level={row.span.depth + 1}
                aria-selected={index === selectedIndex}
                aria-expanded={row.hasChildren ? !collapsed.has(row.index) : undefined}
                className={row.span.causesExcess || row.finding === 'origin' ? 'span-row cause' : 'span-row'}
                style={{ transform: `translateY(${start}px)` }}
                onClick={onClick(row)}
              >
                <SpanCells row={row} scales={scales} collapsed={collapsed.has(row.index)} />
              </div>
            );
          })}
        </div>
      </div>
    </div>
  );
}
