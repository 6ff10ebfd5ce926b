import { formatCount } from '../format.js';
import { Bar, type Segment } from '../ui/bars.js';
import type { TraceCall } from './span-rows.js';

type CallInput = Pick<TraceCall, 'class' | 'split' | 'observedTokens' | 'expected'>;

/** Splits a call's input by origin: expected tokens first, then excess. */
export function buildInputSegments({ class: verdict, split, observedTokens = 0, expected }: CallInput): Segment[] {
  if (!split) {
    // A call with no expected input is billed only if it is not exposed, and then all its input is the emitter's own.
    const ownTokens = Math.min(
      expected?.tokens ?? (verdict && verdict !== 'unattributable' ? observedTokens : 0),
      observedTokens,
    );
    const parts: Segment[] = [
      { label: 'Emitter’s own', fill: 'own', size: ownTokens },
      { label: 'Unexplained', fill: 'unexplained', size: observedTokens - ownTokens },
    ];
    return parts.filter(({ size }) => size > 0);
  }
  const suppliers = [...Map.groupBy(split.inherited, (part) => part.supplier)].map(([supplier, parts]) => ({
    principal: supplier || undefined,
    name: supplier || 'others',
    tokens: parts.reduce((sum, part) => sum + part.tokens, 0),
    excess: parts.reduce((sum, part) => sum + part.excess, 0),
  }));
  const parts: Segment[] = [
    { label: 'Emitter’s own', fill: 'own', size: split.own },
    ...suppliers.map(
      ({ principal, name, tokens }): Segment => ({
        label: `Inherited from ${name}`,
        fill: 'principal',
        principal,
        size: tokens,
      }),
    ),
    { label: 'Shared context', fill: 'shared', size: split.shared },
    { label: 'Unexplained', fill: 'unexplained', size: split.unexplained },
    { label: 'Excess, unclaimed', fill: 'unclaimed', size: split.excess },
    ...suppliers.map(({ name, excess }): Segment => ({ label: `Excess from ${name}`, fill: 'excess', size: excess })),
  ];
  return parts.filter(({ size }) => size > 0);
}

/** A smaller segment would be rendered wider than its true size. The span details still list it. */
const MIN_SEGMENT_FRACTION = 0.005;

export const getVisibleSegments = (call: CallInput): Segment[] =>
  buildInputSegments(call).filter(({ size }) => size >= MIN_SEGMENT_FRACTION * (call.observedTokens ?? 0));

export function InputBar({ call, scale }: { call: CallInput; scale?: number }) {
  const segments = buildInputSegments(call);
  const label = `Input tokens: ${segments.map(({ label, size }) => `${label} ${formatCount(size)}`).join(', ')}`;
  return <Bar segments={getVisibleSegments(call)} scale={scale} label={label} />;
}
