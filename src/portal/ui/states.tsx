import type { UseInfiniteQueryResult, UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, CircleCheck, Info, type LucideIcon, SearchX, TriangleAlert, Unplug } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { isClientError } from '../api/http.js';
import type { Tone } from './layout.js';

const TONE_ICONS = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, info: Info, plain: Info };

export function Notice({ tone, role, children }: { tone: Tone; role?: 'alert' | 'status'; children: ReactNode }) {
  const Icon = TONE_ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={role}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

interface EmptyStateProps {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function EmptyState({ icon: Icon, title, action, children }: EmptyStateProps) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children && <p className="muted">{children}</p>}
      {action}
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status">
      <span className="visually-hidden">Loading</span>
      <i />
      <i />
      <i />
    </div>
  );
}

export function ErrorState({ error, retry }: { error: Error; retry(): void }) {
  return (
    <div role="alert">
      {isClientError(error) ? (
        <EmptyState
          icon={SearchX}
          title="There is nothing here for you"
          action={<Link to="/">Go to the overview</Link>}
        >
          {error.message}
        </EmptyState>
      ) : (
        <EmptyState
          icon={Unplug}
          title="This could not be loaded"
          action={
            <button type="button" className="button" onClick={retry}>
              Try again
            </button>
          }
        >
          {error.message}
        </EmptyState>
      )}
    </div>
  );
}

/**
 * Renders a query's loading and error states. Loaded data stays mounted if a refetch fails, so form input is not lost.
 */
export function QueryResult<T>({ query, children }: { query: UseQueryResult<T>; children(data: T): ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <ErrorState error={query.error} retry={query.refetch} /> : <Loading />;
}

/** Like `QueryResult`, with a button that loads the next page. */
export function PagedQueryResult<T>({
  query,
  children,
}: {
  query: UseInfiniteQueryResult<T>;
  children(data: T): ReactNode;
}) {
  if (query.data === undefined)
    return query.error ? <ErrorState error={query.error} retry={query.refetch} /> : <Loading />;
  return (
    <>
      {children(query.data)}
      {query.isFetchNextPageError && (
        <Notice tone="bad" role="alert">
          {query.error.message}
        </Notice>
      )}
      {query.hasNextPage && (
        <div>
          <button type="button" className="button small" onClick={() => query.fetchNextPage({ cancelRefetch: false })}>
            {query.isFetchingNextPage ? 'Loading…' : 'Show more'}
          </button>
        </div>
      )}
    </>
  );
}
