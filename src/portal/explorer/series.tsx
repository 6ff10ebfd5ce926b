import { type CSSProperties, lazy, Suspense } from 'react';
import { useNavigate } from 'react-router';
import { type Money, parseUsd, sumMoney } from '../../common/money.js';
import { MAX_SPEND_ROWS } from '../../common/report-limit.js';
import { NO_VALUE_LABEL } from '../../common/spend-labels.js';
import { addDays, addPeriods } from '../../common/time.js';
import { useApi } from '../api/client.js';
import { formatDay, formatPeriod } from '../format.js';
import { Card } from '../ui/layout.js';
import { ErrorState } from '../ui/states.js';
import type { ExplorerProps } from './controls.js';
import type { Breakdown } from './groups.js';
import { countDays, replaceConditions, type Selection, toCondition, toDayParams } from './selection.js';

const StackedChart = lazy(() => import('../charts/stacked-chart.js'));

const SERIES_COLOURS = [1, 4, 0, 2, 5, 7].map((index) => `var(--principal-${index})`);
const OTHER_SERIES = { label: 'Other', colour: 'var(--own)' };
/** A longer range has one bar per month. */
const MAX_DAILY_BARS = 125;

function listBuckets({ from, to }: Selection, unit: 'day' | 'month'): string[] {
  const buckets: string[] = [];
  if (unit === 'day') for (let day = from; day < to; day = addDays(day, 1)) buckets.push(day);
  else for (let month = from.slice(0, 7); `${month}-01` < to; month = addPeriods(month, 1)) buckets.push(month);
  return buckets;
}

/** Stacks the costliest values of `seriesKey` over time. */
export function SeriesCard({ seriesKey, selection, buildHref }: ExplorerProps & { seriesKey: string }) {
  const navigate = useNavigate();
  const unit = countDays(selection) > MAX_DAILY_BARS ? 'month' : 'day';
  const isStacked = seriesKey !== 'day' && seriesKey !== 'month';
  const input = { ...selection, distinct: false, limit: MAX_SPEND_ROWS };
  const top = useApi('querySpend', { ...input, by: [seriesKey], limit: SERIES_COLOURS.length }, { enabled: isStacked });
  const values = top.data?.rows.filter((row) => !row.otherGroups).map((row) => row.group[seriesKey] ?? null) ?? [];
  const where = replaceConditions(
    selection.where,
    values.map((value) => toCondition(seriesKey, value)),
  );
  const parts = useApi('querySpend', { ...input, where, by: [unit, seriesKey] }, { enabled: values.length > 0 });
  const totals = useApi('querySpend', { ...input, by: [unit] });

  const series = values.map((value, index) => ({
    label: value ?? NO_VALUE_LABEL,
    colour: SERIES_COLOURS[index] as string,
  }));
  if (!isStacked) series.push({ label: 'Cost', colour: 'var(--billed)' });
  else if (top.data?.rows.at(-1)?.otherGroups) series.push(OTHER_SERIES);

  function createBar(bucket: string) {
    const findAmount = (rows: Breakdown['rows'] = [], value?: string | null): Money =>
      parseUsd(
        rows.find(({ group }) => group[unit] === bucket && (value === undefined || group[seriesKey] === value))?.usd ??
          '0',
      );
    const amounts = values.map((value) => findAmount(parts.data?.rows, value));
    const label = unit === 'day' ? formatDay(bucket) : formatPeriod(bucket);
    return { id: bucket, label, amounts: [...amounts, findAmount(totals.data?.rows) - sumMoney(amounts)] };
  }
  const failed = [top, parts, totals].find((query) => query.error && !query.data);
  const selectBucket = (bucket: string) =>
    navigate(buildHref(unit === 'day' ? toDayParams(bucket) : { period: bucket, from: undefined, to: undefined }));
  const legend = (
    <ul className="legend" aria-label="Legend">
      {series.map(({ label, colour }) => (
        <li key={colour}>
          <i className="swatch fill-principal" style={{ '--colour': colour } as CSSProperties} />
          <bdi>{label}</bdi>
        </li>
      ))}
    </ul>
  );
  return (
    <Card title={`By ${unit}`} actions={legend}>
      {failed?.error ? (
        <ErrorState error={failed.error} retry={failed.refetch} />
      ) : (
        <div className="chart">
          {totals.data && (parts.data || !isStacked) && (
            <Suspense>
              <StackedChart
                series={series}
                bars={listBuckets(selection, unit).map(createBar)}
                onSelect={selectBucket}
              />
            </Suspense>
          )}
        </div>
      )}
    </Card>
  );
}
