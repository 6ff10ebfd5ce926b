import { Area, AreaChart, CartesianGrid, ReferenceLine, Tooltip, XAxis, YAxis } from 'recharts';
import type { ItemOf } from '../api/client.js';
import { formatCount } from '../format.js';
import { AXIS_PROPS, ChartTooltip, GRID_PROPS } from './chart-elements.js';

export interface DistributionChartProps {
  distribution: NonNullable<ItemOf<'listBaselines'>['current']>;
  /** The measure of one call, to mark on the axis. */
  value?: number;
  valueLabel?: string;
}

type Bucket = DistributionChartProps['distribution']['buckets'][number];

/** The factor by which the axis extends past its smallest and largest value. */
const AXIS_MARGIN = 1.6;
/** The minimum ratio of a bucket's bounds, so that a constant size is still visible. */
const MIN_BUCKET_RATIO = 1.04;

/** Lists 1, 2 and 5 times each power of ten between `min` and `max`. */
const listLogTicks = (min: number, max: number): number[] =>
  Array.from({ length: Math.ceil(Math.log10(max)) + 1 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power))
    .flat()
    .filter((tick) => tick >= min && tick <= max);

function BucketTooltip({ bucket }: { bucket: Bucket | undefined }) {
  if (!bucket) return null;
  const title = `${formatCount(bucket.from)} to ${formatCount(bucket.to)}`;
  return <ChartTooltip title={title} lines={[['Calls', formatCount(bucket.count)]]} />;
}

export default function DistributionChart({
  distribution: { buckets, limit },
  value,
  valueLabel,
}: DistributionChartProps) {
  const lastBucket = buckets.at(-1);
  const end = lastBucket ? Math.max(lastBucket.to, lastBucket.from * MIN_BUCKET_RATIO) : limit;
  const points = [
    ...buckets.map(({ from, count }) => ({ size: from, count })),
    { size: end, count: lastBucket?.count },
  ];
  const sizes = [...points.map(({ size }) => size), limit, value ?? limit];
  const domain = [Math.min(...sizes) / AXIS_MARGIN, Math.max(...sizes) * AXIS_MARGIN] as const;
  return (
    <AreaChart
      responsive
      width="100%"
      height="100%"
      data={points}
      margin={{ top: 22, right: 16 }}
      aria-label="Normal calls by size"
    >
      <CartesianGrid {...GRID_PROPS} />
      <XAxis
        {...AXIS_PROPS}
        dataKey="size"
        type="number"
        scale="log"
        domain={[...domain]}
        ticks={listLogTicks(...domain)}
        tickFormatter={formatCount}
        allowDataOverflow
      />
      <YAxis {...AXIS_PROPS} niceTicks="snap125" width="auto" allowDecimals={false} />
      <Tooltip
        isAnimationActive={false}
        content={({ label }) => <BucketTooltip bucket={buckets.findLast(({ from }) => from <= Number(label))} />}
      />
      <Area
        dataKey="count"
        type="stepAfter"
        stroke="var(--own)"
        fill="var(--own)"
        fillOpacity={1}
        activeDot={false}
        isAnimationActive={false}
      />
      <ReferenceLine
        x={limit}
        stroke="var(--muted)"
        strokeDasharray="4 3"
        label={{ value: 'Limit', position: 'insideTopRight', fill: 'var(--muted)' }}
      />
      {value !== undefined && (
        <ReferenceLine
          x={value}
          stroke="var(--excess)"
          strokeWidth={3}
          label={{ value: valueLabel, position: 'top', fill: 'var(--text)' }}
        />
      )}
    </AreaChart>
  );
}
