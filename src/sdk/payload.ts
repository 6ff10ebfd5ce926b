/** A supplier's statement that its span `spanId` in trace `traceId` forwarded `tokens` tokens. */
export interface ForwardedStatement {
  supplier: string;
  traceId: string;
  spanId: string;
  tokens: number;
}

/**
 * Returns the exact text that is signed. `supplier` is last, so a name that contains ":" cannot be confused with
 * another field.
 */
export const formatSignedPayload = ({ supplier, traceId, spanId, tokens }: ForwardedStatement): string =>
  `spanledger-context-v1:${traceId}:${spanId}:${tokens}:${supplier}`;
