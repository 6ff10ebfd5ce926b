import { Link, useParams } from 'react-router';
import { isCallItem } from '../../common/charge-items.js';
import { formatPlural } from '../../common/format.js';
import { formatExactUsd, formatUsd } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { addDays, getPeriodRange, PERIOD_PATTERN } from '../../common/time.js';
import { isZero } from '../amounts.js';
import { buildDownloadUrl, callApi, type OperationOutput, useApi } from '../api/client.js';
import { ContestAction } from '../cases/contest.js';
import { formatDate, formatDay, formatPeriod } from '../format.js';
import { formatCaseTitle } from '../labels.js';
import { buildCaseHref, buildHref } from '../links.js';
import { Swatch } from '../ui/bars.js';
import { DownloadLink } from '../ui/download-link.js';
import { useScope } from '../ui/filters.js';
import { DialogAction, Input, Select } from '../ui/forms.js';
import { Badge, Card, Page, Stat } from '../ui/layout.js';
import { Amount } from '../ui/money.js';
import { Principal } from '../ui/principal.js';
import { QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import { ExportLinks, StatementStatus } from './statements-page.js';

type Statement = OperationOutput<'getStatement'>;

/** The period and principal of the statement, from the URL. */
export function useStatementParams() {
  const { period = '' } = useParams();
  return {
    period,
    principal: useScope() ?? OPERATOR,
    month: PERIOD_PATTERN.test(period) ? formatPeriod(period) : period,
  };
}

function Totals({ statement: { dueUsd, totalUsd, roundingUsd, outside, converted } }: { statement: Statement }) {
  const exactText = `Exactly ${formatExactUsd(totalUsd)}`;
  return (
    <dl className="stats">
      <Stat
        label={<Swatch fill="billed">{dueUsd ? 'Amount due' : 'Billed so far'}</Swatch>}
        note={roundingUsd && !isZero(roundingUsd) ? `${exactText}, rounded` : exactText}
      >
        <Amount usd={dueUsd ?? totalUsd} />
      </Stat>
      {converted && (
        <Stat label={`In ${converted.currency}`} note={`At ${converted.usdPerUnit} USD each`}>
          {converted.due ?? converted.total}
        </Stat>
      )}
      <Stat label={<Swatch fill="held">Held</Swatch>} note="Not in the total">
        <Amount usd={outside.heldUsd} />
      </Stat>
      <Stat label={<Swatch fill="quarantined">Quarantined</Swatch>} note="Not in the total">
        <Amount usd={outside.quarantinedUsd} />
      </Stat>
      <Stat label={<Swatch fill="unpriced">Unpriced</Swatch>} note="Billed once priced">
        {formatPlural(outside.unpricedCalls, 'call')}
      </Stat>
    </dl>
  );
}

function Subtotals({ title, rows }: { title: string; rows: Statement['byItem'] }) {
  return (
    <Card>
      <Table
        label={`By ${title.toLowerCase()}`}
        rows={rows}
        initialRowCount={8}
        getRowKey={({ name }) => name}
        columns={[
          { header: title, cell: ({ name }) => name },
          { header: 'Amount', usd: ({ usd }) => usd },
        ]}
      />
    </Card>
  );
}

function StatementLines({ statement: { period, principal, lines } }: { statement: Statement }) {
  const buildCallsHref = (line?: string) => buildHref(`/statements/${period}/calls`, { principal, line });
  return (
    <Card
      title="Lines"
      description="Each line leads to its calls."
      actions={lines.length > 0 && <Link to={buildCallsHref()}>All calls</Link>}
    >
      <Table
        label="Lines"
        rows={lines}
        initialRowCount={20}
        getRowKey={({ id }) => id}
        empty={<p className="muted">Nothing is billed in this month.</p>}
        columns={[
          {
            header: 'Charge',
            cell: ({ id, description, corrects }) => (
              <>
                <Link to={buildCallsHref(id)}>{description}</Link>{' '}
                {corrects && <Badge tone="info">Corrects {formatPeriod(corrects)}</Badge>}
              </>
            ),
          },
          { header: 'Day', cell: ({ day }) => <span className="tabular-nums">{formatDay(day)}</span> },
          { header: 'Service', cell: ({ service }) => service },
          { header: 'Model', cell: ({ model, provider }) => model ?? provider },
          { header: 'Amount', usd: ({ usd }) => usd },
        ]}
      />
    </Card>
  );
}

function OpenCases({ statement: { outside, status, principal } }: { statement: Statement }) {
  const claimedText = isZero(outside.claimedUsd)
    ? ''
    : ` Others claim ${formatUsd(outside.claimedUsd)} from ${principal}.`;
  return (
    <Card
      title={status === 'draft' ? 'Undecided' : 'Undecided at the close'}
      description={`These are billed in the month in which they settle.${claimedText}`}
    >
      <Table
        label="Undecided cases"
        rows={outside.cases}
        getRowKey={({ id }) => id}
        columns={[
          {
            header: 'Case',
            cell: (row) => (
              <>
                <Link to={buildCaseHref(row.id)}>{formatCaseTitle(row)}</Link>
                <Detail>{formatPeriod(row.period)}</Detail>
              </>
            ),
          },
          {
            header: 'With',
            cell: ({ kind, emitter, respondent }) =>
              kind !== 'quarantine' && <Principal name={emitter === principal ? respondent : emitter} />,
          },
          { header: 'Amount', usd: ({ usd }) => usd },
        ]}
      />
    </Card>
  );
}

function ContestChargesAction({ statement: { period, principal, lines } }: { statement: Statement }) {
  const contestableLines = lines.filter(({ caseId, item, corrects }) => !caseId && isCallItem(item) && !corrects);
  if (contestableLines.length === 0 || principal === OPERATOR) return null;
  const { from, until } = getPeriodRange(period);
  const renderOptions = (field: 'service' | 'model') =>
    [...new Set(contestableLines.flatMap((line) => line[field] ?? []))].sort().map((name) => (
      <option key={name} value={name}>
        {name}
      </option>
    ));
  return (
    <ContestAction
      label="Contest charges"
      chargeDescription={`charges of ${formatPeriod(period)}`}
      calls={{ period, principal }}
    >
      <div className="pair">
        <Select label="Service" name="service">
          <option value="">Every service</option>
          {renderOptions('service')}
        </Select>
        <Select label="Model" name="model">
          <option value="">Every model</option>
          {renderOptions('model')}
        </Select>
      </div>
      <Input
        label="Day"
        name="day"
        type="date"
        min={from}
        max={addDays(until, -1)}
        hint="Leave it empty for the whole month. To contest one call, open it from its line."
      />
    </ContestAction>
  );
}

function AcceptStatementAction({ statement: { period, principal, dueUsd, totalUsd } }: { statement: Statement }) {
  return (
    <DialogAction
      label="Accept statement"
      buttonClass="primary"
      title={`Accept the statement for ${formatPeriod(period)}`}
      submitLabel={`Accept ${formatUsd(dueUsd ?? totalUsd)}`}
      onSubmit={() => callApi('acceptStatement', { period, principal })}
    >
      <p className="muted">
        This records, with your name and the time, that {principal} agrees with it. It answers no open case.
      </p>
    </DialogAction>
  );
}

export function StatementPage() {
  const { month, ...statementParams } = useStatementParams();
  const query = useApi('getStatement', statementParams);
  const summary = useApi('listStatements', statementParams).data?.items[0];
  const { data } = query;
  const buildFileUrl = (format: 'csv' | 'html') =>
    buildDownloadUrl('downloadStatement', { ...statementParams, format });
  return (
    <Page
      title={`Statement for ${month}`}
      back={{ to: buildHref('/statements', { period: statementParams.period }), label: 'Statements' }}
      badge={data && <StatementStatus status={data.status} acceptedAt={summary?.acceptedAt} />}
      description={
        data && (
          <>
            <Principal name={data.principal} />
            {[
              data.number,
              data.issuedAt && `issued ${formatDate(data.issuedAt)}`,
              data.costCentre && `cost centre ${data.costCentre}`,
            ].map((detail) => detail && ` · ${detail}`)}
          </>
        )
      }
      actions={
        data && (
          <>
            <ContestChargesAction statement={data} />
            {summary?.status === 'issued' && !summary.acceptedAt && <AcceptStatementAction statement={data} />}
          </>
        )
      }
    >
      <QueryResult query={query}>
        {(statement) => (
          <>
            <Totals statement={statement} />
            {statement.lines.length > 0 && (
              <div className="columns">
                <Subtotals title="Charge" rows={statement.byItem} />
                <Subtotals title="Service" rows={statement.byService} />
                <Subtotals title="Model" rows={statement.byModel} />
              </div>
            )}
            {statement.outside.cases.length > 0 && <OpenCases statement={statement} />}
            <StatementLines statement={statement} />
            <Card
              title="Download"
              description={
                statement.chain && (
                  <>
                    The ledger’s head at the close was transaction {statement.chain.seq},{' '}
                    <code>{statement.chain.hash}</code>.
                  </>
                )
              }
            >
              <div className="row">
                <DownloadLink url={buildFileUrl('html')}>Page to print</DownloadLink>
                <DownloadLink url={buildFileUrl('csv')}>CSV</DownloadLink>
                <ExportLinks {...statementParams} />
              </div>
            </Card>
          </>
        )}
      </QueryResult>
    </Page>
  );
}
