import type { ReactNode } from 'react';
import { Bar, BarChart, CartesianGrid, ReferenceDot, Tooltip, XAxis, YAxis } from 'recharts';
import { formatUsd } from '../../common/money.js';
import { addDays, type Day, getPeriodRange, type Period } from '../../common/time.js';
import { toChartValue } from '../amounts.js';
import { formatCount, formatDay } from '../format.js';
import { ACCOUNTS, type Spend, sumAccounts } from '../spend/accounts.js';
import { Swatch } from '../ui/bars.js';
import { AXIS_PROPS, ChartTooltip, FillPatterns, formatUsdTick, GRID_PROPS, TOOLTIP_PROPS } from './chart-elements.js';

const FILLS = { billed: 'var(--billed)', held: 'url(#held-fill)', quarantined: 'url(#quarantined-fill)' };

function DayTooltip({ row }: { row: Spend['byDay'][number] | undefined }) {
  if (!row) return null;
  return (
    <ChartTooltip
      title={formatDay(row.day)}
      lines={[
        ...ACCOUNTS.map(({ fill, label, field }): [ReactNode, string] => [
          <Swatch key={fill} fill={fill}>
            {label}
          </Swatch>,
          formatUsd(row[field]),
        ]),
        [
          <Swatch key="unpriced" fill="unpriced">
            Unpriced calls
          </Swatch>,
          formatCount(row.unpricedCalls),
        ],
      ]}
    />
  );
}

const UnpricedMarker = ({ cx = 0, cy = 0 }: { cx?: number; cy?: number }) => (
  <rect
    x={cx - 4}
    y={cy - 12}
    width={8}
    height={8}
    rx={2}
    fill="none"
    stroke="var(--muted)"
    strokeWidth={1.5}
    strokeDasharray="2.5 1.5"
  />
);

interface DailySpendChartProps {
  period: Period;
  days: Spend['byDay'];
  onSelect(day: Day): void;
}

export default function DailySpendChart({ period, days, onSelect }: DailySpendChartProps) {
  const byDay = new Map(days.map((row) => [row.day, row]));
  const { from, until } = getPeriodRange(period);
  const data = [];
  for (let day = from; day < until; day = addDays(day, 1)) {
    const row = byDay.get(day);
    data.push({
      day,
      ...Object.fromEntries(ACCOUNTS.map(({ fill, field }) => [fill, toChartValue(row?.[field] ?? '0')])),
    });
  }

  return (
    <BarChart
      responsive
      width="100%"
      height="100%"
      data={data}
      margin={{ top: 14, right: 6 }}
      barCategoryGap="18%"
      aria-label="Spend by day"
    >
      <FillPatterns />
      <CartesianGrid {...GRID_PROPS} />
      <XAxis {...AXIS_PROPS} dataKey="day" tickFormatter={formatDay} minTickGap={28} tickMargin={10} />
      <YAxis {...AXIS_PROPS} niceTicks="snap125" width="auto" tickFormatter={formatUsdTick} />
      <Tooltip {...TOOLTIP_PROPS} content={({ label }) => <DayTooltip row={byDay.get(String(label))} />} />
      {ACCOUNTS.map(({ fill }) => (
        <Bar
          key={fill}
          dataKey={fill}
          stackId="spend"
          fill={FILLS[fill]}
          isAnimationActive={false}
          cursor="pointer"
          onClick={({ payload }) => onSelect(payload.day)}
        />
      ))}
      {days
        .filter((row) => row.unpricedCalls > 0)
        .map((row) => (
          <ReferenceDot key={row.day} x={row.day} y={toChartValue(sumAccounts(row))} shape={UnpricedMarker} />
        ))}
    </BarChart>
  );
}
