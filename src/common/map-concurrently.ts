/** Maps `items` in order, with up to `concurrency` calls in flight. Every started call has settled when it ends. */
export async function* mapConcurrently<T, R>(
  items: AsyncIterable<T> | Iterable<T>,
  transform: (item: T) => Promise<R>,
  concurrency: number,
): AsyncIterable<R> {
  const inFlight: Promise<R>[] = [];
  try {
    for await (const item of items) {
      const result = transform(item);
      // Prevents an unhandled rejection: the error is thrown when this result is awaited in order.
      result.catch(() => {});
      if (inFlight.push(result) >= concurrency) yield await (inFlight.shift() as Promise<R>);
    }
    while (inFlight.length > 0) yield await (inFlight.shift() as Promise<R>);
  } finally {
    await Promise.allSettled(inFlight);
  }
}
