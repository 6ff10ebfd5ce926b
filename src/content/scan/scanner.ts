import { findCredentials } from '../../common/credentials.js';
import { sanitizeLabel } from '../../common/label.js';
import type { Credential } from '../../common/secretlint.js';
import { createKeyedHash, type KeyedHash } from '../keyed-hash.js';
import type { SpanText, TextPart } from '../types.js';
import { unescapeJson } from './escapes.js';
import { type Fingerprints, findFingerprints, sampleSentences } from './fingerprints.js';
import { findPromptEcho } from './prompt-echo.js';
import { createShapeReader } from './shapes.js';
import type { CredentialHit, SpanScan, TextScan } from './types.js';

export interface Scanner {
  scanParts(parts: TextPart[]): (TextScan | undefined)[];
  scanSpan(text: SpanText): SpanScan | undefined;
}

/** The maximum number of entries stored per part. The whole text is scanned, whatever its length. */
const MAX_STORED = { credentials: 64, random: 48, spaced: 16, identifiers: 12, sentences: 4 };
const TOOL_NAME = /^[\w.:/-]{1,64}$/;

export function createScanner(key: Uint8Array): Scanner {
  const hash = createKeyedHash(key, 'scan');
  const readShapes = createShapeReader(hash);

  function scanPart(part: TextPart): TextScan | undefined {
    const scan = scanText(unescapeJson(part.text), hash);
    const hasToolName = part.kind === 'tool_call' || part.kind === 'tool_definition';
    if (hasToolName && part.toolName && TOOL_NAME.test(part.toolName)) scan.tool = sanitizeLabel(part.toolName);
    if (part.kind === 'tool_call') scan.shapes = readShapes(part.text);
    return Object.keys(scan).length > 0 ? scan : undefined;
  }

  function scanSpan(text: SpanText): SpanScan | undefined {
    const promptEcho = findPromptEcho(text, hash);
    return promptEcho && { promptEcho };
  }

  return { scanParts: (parts) => parts.map(scanPart), scanSpan };
}

function scanText(text: string, hash: KeyedHash): TextScan {
  const fingerprints = findFingerprints(text);
  const decoded = fingerprints.decoded.join('\n');
  if (decoded) mergeFingerprints(fingerprints, findFingerprints(decoded));
  // The smallest hashes are kept, so that two texts tend to keep the same ones of those they share.
  const sampleHashes = (keys: Iterable<string>, limit: number) => Array.from(keys, hash).sort().slice(0, limit);
  const credentials = hashCredentials(findPlainAndEncodedCredentials(text, decoded), hash);
  const random = sampleHashes(fingerprints.random, MAX_STORED.random);
  const otherHashes = sampleHashes(fingerprints.spaced, MAX_STORED.spaced).concat(
    sampleHashes(fingerprints.identifiers, MAX_STORED.identifiers),
    sampleSentences(text, MAX_STORED.sentences).map(hash),
  );

  const scan: TextScan = {};
  if (credentials.length > 0) scan.credentials = credentials;
  if (random.length > 0) scan.random = random;
  if (otherHashes.length > 0) scan.atoms = otherHashes;
  return scan;
}

function mergeFingerprints(fingerprints: Fingerprints, source: Fingerprints): void {
  for (const kind of ['random', 'identifiers', 'spaced'] as const)
    for (const key of source[kind]) fingerprints[kind].add(key);
}

/**
 * Finds credentials in `text` and in its decoded base64. A base64-encoded credential counts once, as its decoded value.
 */
function findPlainAndEncodedCredentials(text: string, decoded: string): Credential[] {
  const plain = findCredentials(text);
  const encoded = decoded ? findCredentials(decoded) : [];
  if (encoded.length === 0) return plain;
  const containsEncodedCredential = ({ value }: Credential) =>
    findCredentials(findFingerprints(value).decoded.join('\n')).length > 0;
  return plain.filter((credential) => !containsEncodedCredential(credential)).concat(encoded);
}

function hashCredentials(credentials: Credential[], hash: KeyedHash): CredentialHit[] {
  const hits = new Map<string, CredentialHit>();
  for (const { value, rule } of credentials) {
    if (hits.size >= MAX_STORED.credentials) break;
    if (hits.has(value)) continue;
    // Use the last fingerprint, because a multi-segment token starts with segments that other tokens share.
    const { random, identifiers } = findFingerprints(value);
    const fingerprint = [...(random.size > 0 ? random : identifiers)].at(-1);
    hits.set(
      value,
      fingerprint ? [hash(`credential ${value}`), rule, hash(fingerprint)] : [hash(`credential ${value}`), rule],
    );
  }
  return [...hits.values()];
}
