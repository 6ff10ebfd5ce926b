import { createHash } from 'node:crypto';
import { parseFields } from '../dialects/attribute-values.js';
import { isObject } from '../formats/json.js';
import type { AttributeValue } from '../formats/span.js';

/** A foreign part of a manifest. No field can hold free text, so the signed payload is rebuilt to verify it. */
export interface ManifestPart {
  /** `hashSupplierName` of the supplier's name. */
  supplierId: string;
  spanId: string;
  tokens: number;
  /** How many of `tokens` the emitter expected. */
  expectedTokens: number;
  /** The JWS's first and last segments. */
  header: string;
  signature: string;
}

/** A context manifest as it is stored: counts and signatures, not yet verified. */
export type NormalizedManifest = { malformed: true } | { ownTokens: number; parts: ManifestPart[] };

const MAX_PARTS = 256;
const MAX_CHARACTERS = MAX_PARTS * 1024;
const MAX_TOKENS = 1e12;
const COMPACT_JWS = /^([\w-]{1,80})\.[\w-]*\.([\w-]{86})$/;
// Matched as text, because parsing would hide a repeated key that carries something else.
const PLAIN_HEADER = /^\{(?: ?"(?:alg|typ)": ?"(?:EdDSA|Ed25519|JOSE|JWT)",?){1,2}\}$/;

export const hashSupplierName = (supplier: string): string =>
  createHash('sha256').update(supplier).digest('base64url').slice(0, 22);

const isCount = (value: unknown): value is number =>
  typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= MAX_TOKENS;

function readPart(part: unknown): ManifestPart | undefined {
  if (!isObject(part)) return undefined;
  const { supplier, spanId, tokens, signature: jws } = part;
  const expectedTokenCount = part.expectedTokens ?? tokens;
  if (typeof supplier !== 'string' || typeof spanId !== 'string' || typeof jws !== 'string') return undefined;
  if (!isCount(tokens) || !isCount(expectedTokenCount) || !/^[0-9a-f]{16}$/i.test(spanId)) return undefined;
  const [, header, signature] = COMPACT_JWS.exec(jws) ?? [];
  if (!header || !signature || !PLAIN_HEADER.test(Buffer.from(header, 'base64url').toString())) return undefined;
  return {
    supplierId: hashSupplierName(supplier),
    spanId: spanId.toLowerCase(),
    tokens,
    expectedTokens: Math.min(expectedTokenCount, tokens),
    header,
    signature,
  };
}

/** Reads `spanledger.context.manifest`, given as JSON text or as a structured attribute. It never throws. */
export function readManifest(value: AttributeValue): NormalizedManifest {
  if (typeof value === 'string' && value.length > MAX_CHARACTERS) return { malformed: true };
  const manifest = parseFields(value);
  if (!manifest || !isCount(manifest.ownTokens)) return { malformed: true };
  const rawParts = manifest.parts ?? [];
  if (!Array.isArray(rawParts) || rawParts.length > MAX_PARTS) return { malformed: true };

  const parts = new Map<string, ManifestPart>();
  for (const item of rawParts) {
    const part = readPart(item);
    if (!part) return { malformed: true };
    // A span is listed once, so that one signature cannot be counted twice.
    const key = part.supplierId + part.spanId;
    if (parts.has(key)) return { malformed: true };
    parts.set(key, part);
  }
  return { ownTokens: manifest.ownTokens, parts: [...parts.values()] };
}
