import { hashSupplierName, type ManifestPart, type NormalizedManifest } from '../calls/manifest.js';
import type { Call } from '../calls/types.js';
import { formatSignedPayload } from '../sdk/payload.js';
import type { PublicJwk } from './jwk.js';

export interface SigningKey {
  principal: string;
  jwk: PublicJwk;
}

/** A manifest whose every part is signed by the supplier that it names. */
export interface Manifest {
  ownTokens: number;
  parts: { supplier: string; spanId: string; tokens: number; expectedTokens: number }[];
}

export type VerifiedManifests = ReadonlyMap<NormalizedManifest, Manifest>;

/** Creates a lookup of the principal whose registered key signed a part for a trace. */
function createSignerLookup(keys: readonly SigningKey[]) {
  // Clone the keys, because jose freezes the objects passed to it.
  const keysBySupplier = Map.groupBy(structuredClone(keys), (key) => hashSupplierName(key.principal));

  async function findSigner(traceId: string, part: ManifestPart): Promise<string | undefined> {
    for (const { principal, jwk } of keysBySupplier.get(part.supplierId) ?? []) {
      const { compactVerify } = await import('jose/jws/compact/verify');
      const payload = formatSignedPayload({ supplier: principal, traceId, spanId: part.spanId, tokens: part.tokens });
      const jws = `${part.header}.${Buffer.from(payload).toString('base64url')}.${part.signature}`;
      const valid = await compactVerify(jws, jwk, { algorithms: ['EdDSA', 'Ed25519'] }).catch(() => undefined);
      if (valid) return principal;
    }
    return undefined;
  }

  // Cache the results: a conversation lists the same parts on every turn.
  const signers = new Map<string, Promise<string | undefined>>();
  return (traceId: string, part: ManifestPart) => {
    const id = `${traceId}.${part.spanId}.${part.tokens}.${part.supplierId}.${part.header}.${part.signature}`;
    return signers.getOrInsertComputed(id, () => findSigner(traceId, part));
  };
}

/** Returns the manifests of `calls` whose signatures all verify. One invalid part invalidates its manifest. */
export async function verifyManifests(calls: Iterable<Call>, keys: readonly SigningKey[]): Promise<VerifiedManifests> {
  const verified = new Map<NormalizedManifest, Manifest>();
  let lookupSigner: ReturnType<typeof createSignerLookup> | undefined;
  for (const call of calls) {
    const parsedManifest = call.context?.manifest;
    if (!parsedManifest || 'malformed' in parsedManifest) continue;
    lookupSigner ??= createSignerLookup(keys);
    const parts: Manifest['parts'] = [];
    for (const part of parsedManifest.parts) {
      const supplier = await lookupSigner(call.span.traceId, part);
      if (supplier === undefined) break;
      parts.push({ supplier, spanId: part.spanId, tokens: part.tokens, expectedTokens: part.expectedTokens });
    }
    if (parts.length === parsedManifest.parts.length)
      verified.set(parsedManifest, { ownTokens: parsedManifest.ownTokens, parts });
  }
  return verified;
}
