import type { CSSProperties, ReactNode } from 'react';
import { Bar, BarChart, CartesianGrid, Tooltip, XAxis, YAxis } from 'recharts';
import { formatUsd, type Money, sumMoney } from '../../common/money.js';
import { toChartValue } from '../amounts.js';
import { AXIS_PROPS, ChartTooltip, formatUsdTick, GRID_PROPS, TOOLTIP_PROPS } from './chart-elements.js';

interface StackedChartProps {
  series: { label: string; colour: string }[];
  /** `amounts` are in the order of `series`. */
  bars: { id: string; label: string; amounts: Money[] }[];
  onSelect(barId: string): void;
}

export default function StackedChart({ series, bars, onSelect }: StackedChartProps) {
  const barsById = new Map(bars.map((bar) => [bar.id, bar]));
  const data = bars.map(({ id, amounts }) => ({ id, values: amounts.map(toChartValue) }));

  function renderTooltip({ label: barId }: { label?: string | number | undefined }) {
    const bar = barsById.get(String(barId));
    if (!bar) return null;
    const lines = series.map(({ label, colour }, index): [ReactNode, string] => [
      <span key={colour}>
        <i className="swatch fill-principal" style={{ '--colour': colour } as CSSProperties} />
        <bdi>{label}</bdi>
      </span>,
      formatUsd(bar.amounts[index] ?? 0n),
    ]);
    return <ChartTooltip title={`${bar.label}: ${formatUsd(sumMoney(bar.amounts))}`} lines={lines} />;
  }

  return (
    <BarChart
      responsive
      width="100%"
      height="100%"
      data={data}
      margin={{ top: 14, right: 6 }}
      barCategoryGap="18%"
      aria-label="Spend over time"
    >
      <CartesianGrid {...GRID_PROPS} />
      <XAxis
        {...AXIS_PROPS}
        dataKey="id"
        tickFormatter={(id) => barsById.get(id)?.label ?? id}
        minTickGap={28}
        tickMargin={10}
      />
      <YAxis {...AXIS_PROPS} niceTicks="snap125" width="auto" tickFormatter={formatUsdTick} />
      <Tooltip {...TOOLTIP_PROPS} content={renderTooltip} />
      {series.map(({ colour }, index) => (
        <Bar
          key={colour}
          dataKey={`values.${index}`}
          stackId="spend"
          fill={colour}
          stroke="var(--surface)"
          strokeWidth={0.75}
          maxBarSize={96}
          cursor="pointer"
          isAnimationActive={false}
          onClick={({ payload }) => onSelect(payload.id)}
        />
      ))}
    </BarChart>
  );
}
