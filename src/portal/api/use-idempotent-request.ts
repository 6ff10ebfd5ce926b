import { useRef } from 'react';

// `randomUUID` is unavailable on pages served over plain HTTP.
const generateId = (): string => crypto.getRandomValues(new BigUint64Array(2)).join('-');

/**
 * Sends a request with an idempotency id. A retry of the same input after a failure reuses the id, because the first
 * attempt may have succeeded with its response lost. Any other request gets a new id.
 */
export function useIdempotentRequest() {
  const idByInput = useRef(new Map<string, string>());
  return async <Input extends object, Output>(
    input: Input,
    send: (input: Input & { id: string }) => Promise<Output>,
  ) => {
    const key = JSON.stringify(input);
    const id = idByInput.current.get(key) ?? generateId();
    idByInput.current.set(key, id);
    const output = await send({ ...input, id });
    idByInput.current.delete(key);
    return output;
  };
}
