import { type Kysely, sql } from 'kysely';

/** Order-independent outlier baselines for concurrent windows, and retries of failed reprocessing. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- A window's changes to the cost baselines. Kept only while a window that was created with it is unposted.
    create table window_costs (
      window_id bigint primary key,
      changes json not null
    );

    -- For the metrics of failed windows and unpriced calls.
    alter table windows add failed_at timestamptz;
    create index counters_unpriced on counters (day) where kind = 'unpriced';

    -- Version 0.1.0 stored a failed reprocessing as not retryable, and dated retried spans at the epoch.
    update set_aside set pack = '' where pack is null and spans = 0 and trace_id is not null;
    update pending set received_at = now() where received_at = 'epoch';
  `.execute(db);
}
