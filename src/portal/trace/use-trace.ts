import { useInfiniteQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import { callApi } from '../api/client.js';
import { buildSpanRows, type TracePage } from './span-rows.js';

const FIRST_PAGE_SIZE = 500;
const NEXT_PAGE_SIZE = 10_000;

const selectTraceRows = ({ pages }: { pages: TracePage[] }) => ({
  firstPage: pages[0] as TracePage,
  rows: buildSpanRows(pages),
});

/** Returns a trace's first page immediately, and keeps fetching pages until every span is loaded. */
export function useTrace(traceId: string) {
  const query = useInfiniteQuery({
    queryKey: ['getTrace', traceId],
    queryFn: ({ pageParam: cursor, signal }) =>
      callApi('getTrace', { traceId, cursor, limit: cursor ? NEXT_PAGE_SIZE : FIRST_PAGE_SIZE }, signal),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    select: selectTraceRows,
    refetchOnWindowFocus: false,
    structuralSharing: false,
  });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = query;
  useEffect(() => {
    if (data && hasNextPage && !isFetching && !isError) void fetchNextPage();
  }, [data, hasNextPage, isFetching, isError, fetchNextPage]);
  return query;
}
