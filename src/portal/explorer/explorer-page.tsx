import { Download, SearchX } from 'lucide-react';
import { useNavigate } from 'react-router';
import { formatPlural } from '../../common/format.js';
import type { Period } from '../../common/time.js';
import { buildDownloadUrl, useApi } from '../api/client.js';
import { formatCount, formatPeriod } from '../format.js';
import { PrincipalPicker, Tabs, useOption, WithPeriod } from '../ui/filters.js';
import { Card, Page, Stat } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { EmptyState, QueryResult } from '../ui/states.js';
import { Changes } from './changes.js';
import { type ExplorerProps, FilterForm, FilterList, KeyField, RangeFields } from './controls.js';
import { Conversations, Traces } from './costliest.js';
import { type Breakdown, GroupTable } from './groups.js';
import { countDays, formatRange, isMonth, useSelection } from './selection.js';
import { SeriesCard } from './series.js';

const VIEWS = { groups: 'Groups', traces: 'Traces', conversations: 'Conversations', changes: 'What changed' };
const DEFAULT_KEY = 'service';

function Totals({ breakdown }: { breakdown: Breakdown }) {
  const { totalUsd, calls, unpricedCalls, traces, conversations } = breakdown;
  const unitCosts = [
    ['Per call', breakdown.usdPerCall, formatPlural(calls, 'call')],
    ['Per trace', breakdown.usdPerTrace, formatPlural(traces ?? 0, 'trace')],
    ['Per conversation', breakdown.usdPerConversation, formatPlural(conversations ?? 0, 'conversation')],
  ] as const;
  return (
    <dl className="stats">
      <Stat
        label="Cost"
        note={unpricedCalls > 0 ? `${formatCount(unpricedCalls)} unpriced, not included` : 'Every call has a price'}
      >
        {calls > unpricedCalls ? <Amount usd={totalUsd} /> : 'Not known'}
      </Stat>
      {unitCosts.map(
        ([label, usd, note]) =>
          usd !== null && (
            <Stat key={label} label={label} note={note}>
              <Amount usd={usd} />
            </Stat>
          ),
      )}
    </dl>
  );
}

function Controls({ by, ...props }: ExplorerProps & { by: string[] }) {
  const { selection, buildHref } = props;
  const navigate = useNavigate();
  const keys = useApi('listSpendKeys', {}).data?.keys.filter((key) => key !== 'trace') ?? by;
  const [firstKey = DEFAULT_KEY, secondKey = ''] = by;
  const setKeys = (...chosen: string[]) =>
    navigate(buildHref({ by: [...new Set(chosen)].filter(Boolean).join(',') }), { preventScrollReset: true });
  return (
    <div className="explorer-controls">
      <RangeFields
        {...selection}
        labels={['First day', 'Last day']}
        buildHref={(from, to) => buildHref({ period: undefined, from, to })}
      />
      <KeyField label="Group by" keys={keys} value={firstKey} onChange={(key) => setKeys(key, secondKey)} />
      <KeyField
        label="Then by"
        keys={keys.filter((key) => key !== firstKey)}
        value={secondKey}
        emptyLabel="Nothing"
        onChange={(key) => setKeys(firstKey, key)}
      />
      <FilterForm {...props} keys={keys} />
    </div>
  );
}

/** Choosing a month also clears a range of days. */
function MonthPicker({ selection, buildHref }: ExplorerProps) {
  const navigate = useNavigate();
  const value = isMonth(selection) ? selection.from.slice(0, 7) : '';
  const periods = useApi('listPeriods', {}).data?.items.map(({ period }) => period) ?? [];
  return (
    <select
      className="picker"
      aria-label="Month"
      value={value}
      onChange={({ target }) => navigate(buildHref({ period: target.value, from: undefined, to: undefined }))}
    >
      {[...new Set([...periods, value])]
        .sort()
        .reverse()
        .map((period) => (
          <option key={period} value={period}>
            {period ? formatPeriod(period) : 'Range of days'}
          </option>
        ))}
    </select>
  );
}

function Explorer({ period }: { period: Period }) {
  const { params, ...props } = useSelection(period);
  const { selection } = props;
  const by = (params.get('by') || DEFAULT_KEY).split(',');
  const view = useOption('view', VIEWS);
  const query = useApi('querySpend', { ...selection, by });
  const hasNoCalls = query.data?.calls === 0;
  return (
    <Page
      title="Explorer"
      description={`The cost of the calls that ${selection.principal ?? 'all principals'} made, ${formatRange(selection)}.`}
      actions={
        <>
          <PrincipalPicker />
          <MonthPicker {...props} />
          <a className="button" href={buildDownloadUrl('downloadSpend', { ...selection, by })} download>
            <Download /> CSV
          </a>
        </>
      }
    >
      <Controls {...props} by={by} />
      <FilterList {...props} />
      <QueryResult query={query}>
        {(breakdown) => (
          <>
            {!hasNoCalls && <Totals breakdown={breakdown} />}
            {!hasNoCalls && countDays(selection) > 1 && <SeriesCard {...props} seriesKey={by[0] ?? DEFAULT_KEY} />}
            <Card>
              <Tabs name="view" label="View" options={VIEWS} />
              {view === 'changes' ? (
                <Changes {...props} />
              ) : hasNoCalls ? (
                <EmptyState icon={SearchX} title="No calls match" />
              ) : (
                <>
                  {view === 'groups' && <GroupTable {...props} by={by} rows={breakdown.rows} />}
                  {view === 'traces' && <Traces {...props} />}
                  {view === 'conversations' && <Conversations {...props} />}
                </>
              )}
            </Card>
          </>
        )}
      </QueryResult>
    </Page>
  );
}

export const ExplorerPage = () => <WithPeriod>{(period) => <Explorer period={period} />}</WithPeriod>;
