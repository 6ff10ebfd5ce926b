import type { ReactNode } from 'react';
import { getPrincipalStyle } from './principal.js';

/** A colour and texture. The `principal` fill uses the colour of `FillStyle.principal`. */
export type Fill =
  | 'billed'
  | 'held'
  | 'quarantined'
  | 'unpriced'
  | 'own'
  | 'principal'
  | 'excess'
  | 'unclaimed'
  | 'shared'
  | 'unexplained';

export interface FillStyle {
  fill: Fill;
  principal?: string | undefined;
}

export interface Segment extends FillStyle {
  label: string;
  size: number;
}

const getOptionalStyle = (principal: string | undefined) =>
  principal === undefined ? undefined : getPrincipalStyle(principal);

export function Swatch({ fill, principal, children }: FillStyle & { children: ReactNode }) {
  return (
    <span>
      <i className={`swatch fill-${fill}`} style={getOptionalStyle(principal)} />
      {children}
    </span>
  );
}

/** A stacked bar whose width is the sum of `segments` as a fraction of `scale`. */
export function Bar({ segments, scale, label }: { segments: Segment[]; scale?: number; label: string }) {
  const visibleSegments = segments.filter(({ size }) => size > 0);
  const total = visibleSegments.reduce((sum, { size }) => sum + size, 0);
  const width = `${Math.min(total / (scale || total || 1), 1) * 100}%`;
  return (
    <div className="bar" role="img" aria-label={label} style={{ width }}>
      {visibleSegments.map(({ label, fill, principal, size }) => (
        <i
          key={label}
          title={label}
          className={`fill-${fill}`}
          style={{ ...getOptionalStyle(principal), flexGrow: (size / total) * 100 }}
        />
      ))}
    </div>
  );
}

export function Legend({ items }: { items: (FillStyle & { label: string })[] }) {
  return (
    <ul className="legend" aria-label="Legend">
      {items.map(({ label, fill, principal }) => (
        <li key={label}>
          <Swatch fill={fill} principal={principal}>
            {label}
          </Swatch>
        </li>
      ))}
    </ul>
  );
}
