/** A keyset-paginated query: at most `limit` rows whose sort key follows `after`. */
export interface KeysetRange<Key> {
  limit: number;
  /** Undefined for the first page. */
  after: Key | undefined;
}
