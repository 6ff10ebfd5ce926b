interface MapConstructor {
  /** Narrows the standard library's type: a group is never empty. */
  groupBy<K, T>(items: Iterable<T>, getKey: (item: T, index: number) => K): Map<K, [T, ...T[]]>;
}
