const MAX_ENTRIES = 20_000;
const MAX_KEY_LENGTH = 200;

/**
 * Memoizes `compute` by name. Real traffic has few distinct names, and the cache is bounded in case it has many.
 * It runs twice per attribute of every span, so it uses a plain Map: an `LRUCache` lookup takes three times as long.
 */
export function memoizeByName<T>(compute: (name: string) => T): (name: string) => T {
  const results = new Map<string, T>();
  return (name) => {
    let result = results.get(name);
    if (result === undefined) {
      if (results.size >= MAX_ENTRIES) results.clear();
      result = compute(name);
      // A copy, because a slice of a request would keep the whole request in memory.
      if (name.length <= MAX_KEY_LENGTH) results.set(structuredClone(name), result);
    }
    return result;
  };
}
