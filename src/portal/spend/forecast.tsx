import { formatUsd } from '../../common/money.js';
import { getPeriodAt, type Period } from '../../common/time.js';
import { useApi } from '../api/client.js';
import { Card } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { QueryResult } from '../ui/states.js';
import { Table } from '../ui/table.js';

const INITIAL_ROW_COUNT = 6;

function Forecast(scope: { period: Period; principal: string | undefined }) {
  return (
    <Card title="Forecast" description="The month's expected total, from the recent level and each weekday's pattern.">
      <QueryResult query={useApi('forecastSpend', scope)}>
        {({ total, principals }) => (
          <Table
            label="Forecast"
            rows={scope.principal ? principals : [{ principal: '', ...total }, ...principals]}
            initialRowCount={INITIAL_ROW_COUNT}
            getRowKey={({ principal }) => principal}
            columns={[
              {
                header: 'Principal',
                cell: ({ principal }) => (principal ? <Principal name={principal} /> : <strong>All principals</strong>),
              },
              { header: 'Spent', usd: ({ spentUsd }) => spentUsd },
              { header: 'Forecast', usd: ({ forecastUsd }) => forecastUsd, strong: true },
              {
                header: '80% range',
                numeric: true,
                cell: ({ lowUsd, highUsd }) =>
                  lowUsd && highUsd ? `${formatUsd(lowUsd)} to ${formatUsd(highUsd)}` : 'Needs 3 days of calls',
              },
            ]}
          />
        )}
      </QueryResult>
    </Card>
  );
}

/** Only the current month has a forecast. */
export const ForecastCard = (scope: Parameters<typeof Forecast>[0]) =>
  scope.period === getPeriodAt(new Date()) && <Forecast {...scope} />;
