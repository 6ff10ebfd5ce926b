import { ChevronDown, ChevronRight, Flame } from 'lucide-react';
import type { CSSProperties } from 'react';
import type { Money } from '../../common/money.js';
import { formatCount, formatDuration } from '../format.js';
import { Badge } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { getPrincipalStyle, Principal } from '../ui/principal.js';
import { InputBar } from './input-bar.js';
import type { SpanRow } from './span-rows.js';

export interface WaterfallScales {
  startUs: number;
  durationUs: number;
  /** The largest input of any call. */
  maxInputTokens: number;
  formatCost(cost: Money): string;
}

/** Deeper spans are not indented further, to leave room for their names. */
const MAX_INDENT = 8;

function SpanBadges({ row: { span, call, finding } }: { row: SpanRow }) {
  const unbilledAccount = call?.shares.find(({ account }) => account !== 'billed')?.account;
  return (
    <>
      {span.causesExcess && (
        <Badge tone="bad">
          <Flame /> Caused the excess
        </Badge>
      )}
      {unbilledAccount && (
        <Badge tone={unbilledAccount === 'held' ? 'held' : 'quarantined'}>
          {unbilledAccount === 'held' ? 'Held' : 'Quarantined'}
        </Badge>
      )}
      {finding === 'origin' && <Badge tone="bad">Finding began here</Badge>}
      {finding === 'echo' && <Badge>Echo</Badge>}
      {span.failed && <Badge>Failed</Badge>}
    </>
  );
}

export function SpanCells({ row, scales, collapsed }: { row: SpanRow; scales: WaterfallScales; collapsed: boolean }) {
  const { span, call, title } = row;
  const toPercent = (us: number) => `${(us / scales.durationUs) * 100}%`;
  const durationUs = Math.max(span.endUs - span.startUs, 0);
  const barPosition = {
    left: `min(${toPercent(span.startUs - scales.startUs)}, 100% - 3px)`,
    width: toPercent(durationUs),
  };
  return (
    <>
      <div className="span-name" style={{ '--depth': Math.min(span.depth, MAX_INDENT) } as CSSProperties}>
        <span className="tree-toggle">{row.hasChildren && (collapsed ? <ChevronRight /> : <ChevronDown />)}</span>
        <div>
          <div className="truncate" title={title}>
            {title}
          </div>
          <div className="row small">
            <span className="truncate muted">
              <Principal name={span.principal} />
            </span>
            <SpanBadges row={row} />
          </div>
        </div>
      </div>
      <div className="span-time" title={formatDuration(durationUs)}>
        <i style={{ ...getPrincipalStyle(span.principal), ...barPosition }} />
      </div>
      <div className="span-input">
        {call?.observedTokens !== undefined && (
          <>
            <InputBar call={call} scale={scales.maxInputTokens} />
            <span className="numeric muted">{formatCount(call.observedTokens)}</span>
          </>
        )}
      </div>
      <div className="numeric">
        {call &&
          (call.costUsd === undefined ? (
            <Badge>Unpriced</Badge>
          ) : (
            <Amount usd={call.costUsd} format={scales.formatCost} />
          ))}
      </div>
    </>
  );
}
