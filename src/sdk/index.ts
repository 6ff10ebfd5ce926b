import { createPrivateKey, generateKeyPairSync, sign } from 'node:crypto';
import { formatSignedPayload } from './payload.js';

/** The span methods that the SDK uses. Any OpenTelemetry `Span` satisfies it. */
export interface SpanLike {
  setAttribute(key: string, value: string | number): unknown;
  spanContext(): { traceId: string; spanId: string };
}

export type PublicKey = { kty: 'OKP'; crv: 'Ed25519'; x: string };
export type PrivateKey = PublicKey & { d: string };

/** A supplier's signed statement of what it forwarded. It is plain JSON: send it along with the text. */
export interface SignedPart {
  supplier: string;
  spanId: string;
  tokens: number;
  signature: string;
}

export interface Context {
  /** The expected input tokens of this call: prompt, history and the context expected from other principals. */
  tokens?: number;
  /** The name under which the prompt's template is registered. */
  template?: string;
  /** Tokens that a shared cache or the collector added. */
  sharedTokens?: number;
}

export interface Manifest {
  ownTokens: number;
  /** Without `expectedTokens`, all of a part is expected, and the emitter pays for it. */
  parts: readonly (SignedPart & { expectedTokens?: number })[];
}

export const ATTRIBUTES = {
  declaredTokens: 'spanledger.context.declared_tokens',
  forwardedTokens: 'spanledger.context.forwarded_tokens',
  sharedTokens: 'spanledger.context.shared_tokens',
  manifest: 'spanledger.context.manifest',
  template: 'spanledger.template.hash',
} as const;

/** Rounds up, so estimates such as `text.length / 4` are accepted. */
function toTokenCount(name: string, tokens: number): number {
  if (Number.isFinite(tokens) && tokens >= 0) return Math.ceil(tokens);
  throw new RangeError(`${name} must be a finite number of tokens >= 0, got ${String(tokens)}`);
}

const toBase64Url = (data: string | Uint8Array): string => Buffer.from(data).toString('base64url');

/**
 * Declares the expected input size on a model call's span.
 * @example declareContext(span, { tokens: 2000 });
 */
export function declareContext(span: SpanLike, { tokens, template, sharedTokens }: Context): void {
  if (tokens !== undefined) span.setAttribute(ATTRIBUTES.declaredTokens, toTokenCount('tokens', tokens));
  if (template !== undefined) span.setAttribute(ATTRIBUTES.template, template);
  if (sharedTokens !== undefined)
    span.setAttribute(ATTRIBUTES.sharedTokens, toTokenCount('sharedTokens', sharedTokens));
}

/**
 * Records the total tokens that a supplier's span forwarded. A later call replaces the count.
 * @example recordForwarded(span, 1200);
 */
export function recordForwarded(span: SpanLike, tokens: number): void {
  span.setAttribute(ATTRIBUTES.forwardedTokens, toTokenCount('tokens', tokens));
}

/** A new Ed25519 key pair, as JWKs. Register the public key, and keep the private key secret. */
export function generateKeyPair(): { publicKey: PublicKey; privateKey: PrivateKey } {
  const { x, d } = generateKeyPairSync('ed25519').privateKey.export({ format: 'jwk' }) as PrivateKey;
  return { publicKey: { kty: 'OKP', crv: 'Ed25519', x }, privateKey: { kty: 'OKP', crv: 'Ed25519', x, d } };
}

/**
 * Records what a supplier's span forwarded, and signs it for the receiver's manifest.
 * @example const part = signForwarded(span, { supplier: 'retriever', tokens: 1200, privateKey });
 */
export function signForwarded(
  span: SpanLike,
  { supplier, tokens: estimate, privateKey }: { supplier: string; tokens: number; privateKey: PrivateKey },
): SignedPart {
  if (privateKey?.crv !== 'Ed25519' || !privateKey.d) throw new TypeError('privateKey must be a private Ed25519 JWK');
  const tokens = toTokenCount('tokens', estimate);
  const { traceId, spanId } = span.spanContext();
  const payload = formatSignedPayload({
    supplier,
    traceId: traceId.toLowerCase(),
    spanId: spanId.toLowerCase(),
    tokens,
  });
  const signingInput = `${toBase64Url('{"alg":"EdDSA"}')}.${toBase64Url(payload)}`;
  const signature = sign(null, Buffer.from(signingInput), createPrivateKey({ key: privateKey, format: 'jwk' }));
  recordForwarded(span, tokens);
  return { supplier, spanId, tokens, signature: `${signingInput}.${toBase64Url(signature)}` };
}

/**
 * Lists, on a model call's span, the parts of its input.
 * @example declareManifest(span, { ownTokens: 2000, parts: [{ ...part, expectedTokens: 1500 }] });
 */
export function declareManifest(span: SpanLike, { ownTokens, parts }: Manifest): void {
  const manifest = {
    ownTokens: toTokenCount('ownTokens', ownTokens),
    // Copy only these fields, so that prompt text in the same object is not written to the span.
    parts: parts.map(({ supplier, spanId, tokens, signature, expectedTokens }) => ({
      supplier,
      spanId,
      tokens,
      expectedTokens: expectedTokens === undefined ? undefined : toTokenCount('expectedTokens', expectedTokens),
      signature,
    })),
  };
  span.setAttribute(ATTRIBUTES.manifest, JSON.stringify(manifest));
}
