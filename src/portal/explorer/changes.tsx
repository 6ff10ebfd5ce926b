import { Link, useSearchParams } from 'react-router';
import { formatPlural } from '../../common/format.js';
import { formatUsd, type Usd } from '../../common/money.js';
import { addPlusSign, DRIVER_LABELS, NO_VALUE_LABEL } from '../../common/spend-labels.js';
import { type OperationOutput, useApi } from '../api/client.js';
import { formatDate } from '../format.js';
import { buildCaseHref, buildTraceHref } from '../links.js';
import { Stat } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { Notice, QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { type ExplorerProps, RangeFields } from './controls.js';
import { formatRange, getPreviousRange, isDay, replaceConditions, toCondition } from './selection.js';

type Comparison = OperationOutput<'compareSpend'>;

const Change = ({ usd }: { usd: Usd }) => (
  <Amount usd={usd} zeroAsDash format={(amount) => addPlusSign(formatUsd(amount))} />
);

function Cause({ cause }: { cause: Comparison['causes'][number] }) {
  return (
    <Notice tone="warn">
      <strong>
        <Change usd={cause.changeUsd} />
      </strong>
      : since {formatDate(cause.since)}, <Principal name={cause.causedBy} /> has added input to the {cause.model} calls
      of <bdi>{cause.service}</bdi>, {formatPlural(cause.excessTokens, 'token')} in {formatPlural(cause.calls, 'call')}.
      See <Link to={buildTraceHref(cause.traceId, cause.causeSpanId ?? cause.spanId)}>its span</Link> and{' '}
      <Link to={buildCaseHref(cause.caseId)}>case {cause.caseId}</Link>.
    </Notice>
  );
}

function Movers({ movers, selection, buildHref }: ExplorerProps & Pick<Comparison, 'movers'>) {
  return (
    <Table
      label="Moved most"
      rows={movers}
      getRowKey={(_, index) => index}
      columns={[
        {
          header: 'Moved most',
          cell: ({ key, value }) => (
            <>
              <Link to={buildHref({ where: replaceConditions(selection.where, [toCondition(key, value)]) })}>
                <bdi>{value ?? NO_VALUE_LABEL}</bdi>
              </Link>
              <Detail>{key}</Detail>
            </>
          ),
        },
        { header: 'Before', usd: ({ againstUsd }) => againstUsd },
        { header: 'After', usd: ({ usd }) => usd },
        { header: 'Change', numeric: true, cell: ({ changeUsd }) => <Change usd={changeUsd} /> },
      ]}
    />
  );
}

export function Changes(props: ExplorerProps) {
  const { selection, buildHref } = props;
  const [params] = useSearchParams();
  const [from, to] = [params.get('againstFrom'), params.get('againstTo')];
  const against = isDay(from) && isDay(to) && from < to ? { from, to } : getPreviousRange(selection);
  const query = useApi('compareSpend', { ...selection, againstFrom: against.from, againstTo: against.to });
  return (
    <>
      <div className="explorer-controls">
        <RangeFields
          {...against}
          labels={['Against, first day', 'Against, last day']}
          buildHref={(againstFrom, againstTo) => buildHref({ againstFrom, againstTo })}
        />
      </div>
      <QueryResult query={query}>
        {({ totalUsd, againstUsd, changeUsd, drivers, causes, movers, unpricedCalls }) => (
          <>
            <p>
              <strong>
                <Amount usd={changeUsd} format={(amount) => addPlusSign(formatUsd(amount))} />
              </strong>
              : {formatUsd(totalUsd)} against {formatUsd(againstUsd)} for {formatRange(against)}.
              {unpricedCalls > 0 && ` This leaves out ${formatPlural(unpricedCalls, 'unpriced call')}.`}
            </p>
            <dl className="stats">
              {drivers.map(({ kind, usd }) => (
                <Stat key={kind} label={DRIVER_LABELS[kind]}>
                  <Change usd={usd} />
                </Stat>
              ))}
            </dl>
            {causes.map((cause) => (
              <Cause
                key={JSON.stringify([cause.principal, cause.service, cause.model, cause.causedBy])}
                cause={cause}
              />
            ))}
            <Movers {...props} movers={movers} />
          </>
        )}
      </QueryResult>
    </>
  );
}
