import type { ReactNode } from 'react';
import { formatUsd } from '../../common/money.js';

// Recharts renders SVG, so the CSS fill textures are repeated here as SVG patterns.

export const AXIS_PROPS = { tickLine: false, axisLine: false, tick: { fill: 'var(--muted)' } } as const;
export const GRID_PROPS = { vertical: false, stroke: 'var(--line)' } as const;
export const TOOLTIP_PROPS = { cursor: { fill: 'var(--surface-muted)' }, isAnimationActive: false } as const;

export const formatUsdTick = (tick: number) => formatUsd(tick.toFixed(12)).replace(/\.00$/, '');

export function FillPatterns() {
  return (
    <defs>
      {['held', 'excess'].map((name) => (
        <pattern
          key={name}
          id={`${name}-fill`}
          width={4.5}
          height={4.5}
          patternUnits="userSpaceOnUse"
          patternTransform="rotate(45)"
        >
          <rect width={4.5} height={4.5} fill={`var(--${name})`} />
          <rect width={1.5} height={4.5} fill="var(--pattern-overlay)" />
        </pattern>
      ))}
      <pattern id="quarantined-fill" width={4} height={4} patternUnits="userSpaceOnUse">
        <rect width={4} height={4} fill="var(--quarantined)" />
        <circle cx={2} cy={2} r={1.2} fill="var(--pattern-overlay)" />
      </pattern>
    </defs>
  );
}

export function ChartTooltip({ title, lines }: { title: string; lines: [label: ReactNode, value: ReactNode][] }) {
  return (
    <div className="chart-tooltip" role="status">
      <strong>{title}</strong>
      {lines.map(([label, value], index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the lines never move
        <div key={index} className="row space-between">
          {label} <span className="tabular-nums">{value}</span>
        </div>
      ))}
    </div>
  );
}
