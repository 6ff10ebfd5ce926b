import { type UseQueryOptions, useInfiniteQuery, useQuery } from '@tanstack/react-query';
import type { OperationInput, OperationOutput } from '../../api/operations/index.js';
import { buildRequest } from '../../common/api-request.js';
import { sendHttpRequest } from './http.js';
import { ROUTES } from './routes.js';

export type { OperationInput, OperationOutput };
export type PortalOperationName = keyof typeof ROUTES;

interface ListPage<Item = unknown> {
  items: Item[];
  next?: string | undefined;
}
type ListOperationName = {
  [N in PortalOperationName]: OperationOutput<N> extends ListPage ? N : never;
}[PortalOperationName];
export type ItemOf<N extends ListOperationName> = OperationOutput<N> extends ListPage<infer Item> ? Item : never;

export async function callApi<N extends PortalOperationName>(
  name: N,
  input: OperationInput<N>,
  signal?: AbortSignal,
): Promise<OperationOutput<N>> {
  return (await sendHttpRequest(ROUTES[name], input, signal)).json();
}

export const buildDownloadUrl = <N extends PortalOperationName>(name: N, input: OperationInput<N>): string =>
  buildRequest(ROUTES[name], input).url;

interface QueryOptions {
  enabled?: boolean;
}

type CacheOptions<T> = Pick<UseQueryOptions<T>, 'gcTime' | 'refetchInterval'>;

export function useApi<N extends PortalOperationName>(
  name: N,
  input: OperationInput<N>,
  options?: QueryOptions & CacheOptions<OperationOutput<N>>,
) {
  return useQuery<OperationOutput<N>>({
    queryKey: [name, input],
    queryFn: ({ signal }) => callApi(name, input, signal),
    ...options,
  });
}

const NEXT_PAGE_SIZE = 100;

/** A list that grows by one page on each `fetchNextPage`. `input.limit` applies only to the first page. */
export function usePagedList<N extends ListOperationName>(name: N, input: OperationInput<N>, options?: QueryOptions) {
  return useInfiniteQuery({
    queryKey: [name, input, 'pages'],
    queryFn: ({ pageParam: cursor, signal }) =>
      callApi(name, { ...input, ...(cursor && { cursor, limit: NEXT_PAGE_SIZE }) }, signal) as Promise<
        ListPage<ItemOf<N>>
      >,
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    ...options,
  });
}

const MAX_PAGE_SIZE = 1000;

/** Fetches every page of a list, for views that sort or count on the client. */
export function useAllPages<N extends ListOperationName>(
  name: N,
  input: OperationInput<N>,
  options?: QueryOptions & { refetchInterval?: number },
) {
  return useQuery({
    queryKey: [name, input, 'all'],
    async queryFn({ signal }) {
      const pages: ItemOf<N>[][] = [];
      let cursor: string | undefined;
      do {
        const page = (await callApi(name, { ...input, cursor, limit: MAX_PAGE_SIZE }, signal)) as ListPage<ItemOf<N>>;
        pages.push(page.items);
        cursor = page.next;
      } while (cursor !== undefined);
      return pages.flat();
    },
    ...options,
  });
}
