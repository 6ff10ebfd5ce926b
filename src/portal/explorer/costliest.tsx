import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { type ItemOf, useApi } from '../api/client.js';
import { formatCount, formatDay, truncateId } from '../format.js';
import { buildTraceHref } from '../links.js';
import { QueryResult } from '../ui/states.js';
import { Detail, Table } from '../ui/table.js';
import type { ExplorerProps } from './controls.js';
import { replaceConditions, toCondition } from './selection.js';

const INITIAL_ROW_COUNT = 25;

interface CostliestTableProps<Item> {
  name: string;
  items: Item[];
  renderLink(item: Item): ReactNode;
}

function CostliestTable<Item extends Omit<ItemOf<'listTraces'>, 'traceId'>>({
  name,
  items,
  renderLink,
}: CostliestTableProps<Item>) {
  return (
    <Table
      label={`Costliest ${name.toLowerCase()}s`}
      rows={items}
      initialRowCount={INITIAL_ROW_COUNT}
      getRowKey={(_, index) => index}
      empty={<p className="muted">No call here has a {name.toLowerCase()} id.</p>}
      columns={[
        { header: name, cell: renderLink },
        { header: 'Day', cell: ({ costliestCall }) => formatDay(costliestCall.day) },
        {
          header: 'Costliest call',
          cell: ({ costliestCall }) => (
            <>
              <bdi>{costliestCall.service}</bdi>
              <Detail>{costliestCall.model}</Detail>
            </>
          ),
        },
        {
          header: 'Calls',
          numeric: true,
          cell: ({ calls, unpricedCalls }) => (
            <>
              {formatCount(calls)}
              {unpricedCalls > 0 && <Detail>{formatCount(unpricedCalls)} unpriced</Detail>}
            </>
          ),
        },
        { header: 'Cost', usd: (item) => (item.calls > item.unpricedCalls ? item.usd : null), strong: true },
      ]}
    />
  );
}

export function Traces({ selection }: ExplorerProps) {
  return (
    <QueryResult query={useApi('listTraces', selection)}>
      {({ items }) => (
        <CostliestTable
          name="Trace"
          items={items}
          renderLink={({ traceId }) => <Link to={buildTraceHref(traceId)}>Trace {truncateId(traceId)}</Link>}
        />
      )}
    </QueryResult>
  );
}

export function Conversations({ selection, buildHref }: ExplorerProps) {
  const buildTracesHref = (conversation: string) =>
    buildHref({
      view: 'traces',
      where: replaceConditions(selection.where, [toCondition('conversation', conversation)]),
    });
  return (
    <QueryResult query={useApi('listConversations', selection)}>
      {({ items }) => (
        <CostliestTable
          name="Conversation"
          items={items}
          renderLink={({ conversation }) => <Link to={buildTracesHref(conversation)}>{conversation}</Link>}
        />
      )}
    </QueryResult>
  );
}
