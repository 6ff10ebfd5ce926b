import type { ColumnType } from 'kysely';
import type { Day } from '../common/time.js';

/** Written in bulk, as part of one JSON parameter. */
type JsonValue<T> = ColumnType<T, never, never>;

export interface BaselineTables {
  series: {
    id: string;
    rootId: string;
    principal: string;
    labels: JsonValue<unknown>;
    resets: JsonValue<unknown[]>;
    reviewFrom: Day | null;
  };
  seriesDays: {
    seriesId: string;
    day: Day;
    versions: JsonValue<unknown[]>;
    evaluations: JsonValue<unknown[]>;
    horizon: Day | null;
    state: JsonValue<unknown>;
  };
  seriesBaselines: {
    id: string;
    seriesId: string;
    fromDay: Day;
    lastDay: Day;
    median: number;
    expected: number;
    tailLimit: number;
    histogram: JsonValue<Record<number, number>>;
  };
  turns: { key: string; startUs: number; traceId: string; contextTokens: number; previousTokens: number | null };
}
