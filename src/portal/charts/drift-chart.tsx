import { Bar, BarChart, CartesianGrid, ReferenceLine, Tooltip, XAxis, YAxis } from 'recharts';
import { addDays, toDay } from '../../common/time.js';
import type { Finding } from '../../gate/types.js';
import { formatCount, formatDay } from '../format.js';
import { AXIS_PROPS, ChartTooltip, FillPatterns, GRID_PROPS, TOOLTIP_PROPS } from './chart-elements.js';

type Drift = NonNullable<Finding['drift']>;

function DayTooltip({ row }: { row: Drift['days'][number] | undefined }) {
  if (!row) return null;
  return (
    <ChartTooltip
      title={formatDay(row.day)}
      lines={[
        ['Traces', formatCount(row.traces)],
        ['Drifted', formatCount(row.drifted)],
      ]}
    />
  );
}

export default function DriftChart({ drift: { onsetUs, days } }: { drift: Drift }) {
  const onsetDay = toDay(onsetUs);
  const byDay = new Map(days.map((row) => [row.day, row]));
  const sortedDays = [onsetDay, ...byDay.keys()].sort();
  const data = [];
  for (let day = sortedDays[0] ?? onsetDay; day <= (sortedDays.at(-1) ?? onsetDay); day = addDays(day, 1)) {
    const { traces = 0, drifted = 0 } = byDay.get(day) ?? {};
    data.push({ day, drifted, usual: traces - drifted });
  }

  return (
    <BarChart
      responsive
      width="100%"
      height="100%"
      data={data}
      margin={{ top: 22, right: 12 }}
      maxBarSize={48}
      aria-label="Traces by day"
    >
      <FillPatterns />
      <CartesianGrid {...GRID_PROPS} />
      <XAxis {...AXIS_PROPS} dataKey="day" tickFormatter={formatDay} minTickGap={28} />
      <YAxis {...AXIS_PROPS} niceTicks="snap125" width="auto" allowDecimals={false} />
      <Tooltip {...TOOLTIP_PROPS} content={({ label }) => <DayTooltip row={byDay.get(String(label))} />} />
      <Bar dataKey="drifted" stackId="traces" fill="url(#excess-fill)" isAnimationActive={false} />
      <Bar dataKey="usual" stackId="traces" fill="var(--own)" isAnimationActive={false} />
      <ReferenceLine
        x={onsetDay}
        position="start"
        stroke="var(--text)"
        strokeDasharray="4 3"
        label={{ value: 'Onset', position: 'top', fill: 'var(--text)' }}
      />
    </BarChart>
  );
}
