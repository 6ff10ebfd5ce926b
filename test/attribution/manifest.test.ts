import { CompactSign, compactVerify, importJWK } from 'jose';
import { describe, expect, test } from 'vitest';
import { parsePublicJwk } from '../../src/attribution/jwk.js';
import { readManifest } from '../../src/calls/manifest.js';
import { generateKeyPair, signForwarded } from '../../src/sdk/index.js';
import {
  createPlannerSpan,
  createRetrieverSpan,
  createWriterCall,
  formatCharges,
  formatVerdict,
  getLastSignedVerdict,
} from '../support/attribution.js';
import { toSpanId, toTraceId } from '../support/spans.js';

const { publicKey, privateKey } = generateKeyPair();
const otherKeyPair = generateKeyPair();
const KEYS = [
  { principal: 'retriever', jwk: generateKeyPair().publicKey },
  { principal: 'retriever', jwk: publicKey },
  { principal: 'planner', jwk: otherKeyPair.publicKey },
];

function createSignedPart(tokens: number, { trace = 1, key = privateKey, supplier = 'retriever' } = {}) {
  const span = { setAttribute() {}, spanContext: () => ({ traceId: toTraceId(trace), spanId: toSpanId(2) }) };
  return signForwarded(span, { supplier, tokens, privateKey: key });
}

const createManifestJson = (...parts: object[]) => JSON.stringify({ ownTokens: 2000, parts });

const evaluateManifest = (manifest: string, { keys = KEYS, declared = undefined as number | undefined } = {}) =>
  getLastSignedVerdict(
    [
      createPlannerSpan(),
      createRetrieverSpan(),
      createWriterCall({ declared, attributes: { 'spanledger.context.manifest': manifest } }),
    ],
    keys,
  );

describe('a manifest that verifies', () => {
  test('takes precedence over a declaration, and its parts are expected input', async () => {
    const verdict = await evaluateManifest(createManifestJson(createSignedPart(39_000)), { declared: 2000 });
    expect(verdict).toMatchObject({
      class: 'normal',
      expected: { tokens: 41_000, from: 'manifest' },
      notes: undefined,
    });
    expect(formatCharges(verdict)).toEqual(['writer own 0.01', 'writer inherited retriever 0.0975']);
  });

  test('is evidence for tokens supplied beyond `expectedTokens`', async () => {
    const verdict = await evaluateManifest(createManifestJson({ ...createSignedPart(39_000), expectedTokens: 3000 }));
    expect(formatVerdict(verdict)).toBe('cross_principal_anomaly; retriever 36000 signed-manifest at 2');
    expect(verdict.split?.inherited).toEqual([
      { supplier: 'retriever', spanId: toSpanId(2), tokens: 3000, excess: 36_000 },
    ]);
  });

  test('does not clear a supplier that signed a small count', async () => {
    expect(formatVerdict(await evaluateManifest(createManifestJson(createSignedPart(1000))))).toBe(
      'unattributable; counts-too-small',
    );
  });

  test('may be signed with a JOSE library', async () => {
    const payload = new TextEncoder().encode(`spanledger-context-v1:${toTraceId(1)}:${toSpanId(2)}:39000:retriever`);
    const signature = await new CompactSign(payload)
      .setProtectedHeader({ alg: 'EdDSA', typ: 'JWT' })
      .sign(await importJWK(privateKey, 'EdDSA'));
    expect(
      (await evaluateManifest(createManifestJson({ ...createSignedPart(39_000), signature }))).expected?.from,
    ).toBe('manifest');
    expect(Array.from((await compactVerify(createSignedPart(39_000).signature, { ...publicKey })).payload)).toEqual([
      ...payload,
    ]);
  });
});

test.each([
  ['signed for another trace', createManifestJson(createSignedPart(39_000, { trace: 2 }))],
  ['with a changed count', createManifestJson({ ...createSignedPart(1000), tokens: 39_000 })],
  ['with a changed span', createManifestJson({ ...createSignedPart(39_000), spanId: toSpanId(1) })],
  ['with a changed supplier', createManifestJson({ ...createSignedPart(39_000), supplier: 'planner' })],
  [
    "signed with another principal's key",
    createManifestJson(createSignedPart(39_000, { key: otherKeyPair.privateKey })),
  ],
  ['from a supplier with no key', createManifestJson(createSignedPart(39_000, { supplier: 'stranger' }))],
  ['that lists a part twice', createManifestJson(createSignedPart(19_500), createSignedPart(19_500))],
  [
    'with one bad part among good',
    createManifestJson(createSignedPart(39_000), createSignedPart(1, { supplier: 'planner' })),
  ],
  ['with an unsigned part', createManifestJson({ ...createSignedPart(39_000), signature: undefined })],
  ['that is truncated', createManifestJson(createSignedPart(39_000)).slice(0, 128)],
  ['with a negative count', JSON.stringify({ ownTokens: -1, parts: [] })],
  ['that is not an object', '12'],
])('a manifest %s counts as absent, and is reported', async (_, manifest) => {
  const verdict = await evaluateManifest(manifest, { declared: 2000 });
  expect(verdict).toMatchObject({ expected: { tokens: 2000, from: 'declared' }, notes: ['manifest-invalid'] });
});

test('no manifest field stores arbitrary text', () => {
  const marker = 'a marker';
  const part = createSignedPart(10);
  const encode = (text: string) => Buffer.from(text).toString('base64url');
  const [header, payload, signature] = part.signature.split('.');
  const manifests = [
    createManifestJson({ ...part, supplier: marker, text: marker }),
    createManifestJson({ ...part, spanId: marker }),
    createManifestJson({ ...part, signature: [header, encode(marker), signature].join('.') }),
    createManifestJson({
      ...part,
      signature: [encode(`{"alg":"EdDSA","kid":"${marker}"}`), payload, signature].join('.'),
    }),
    createManifestJson({
      ...part,
      signature: [encode(`{"alg":"${marker}","alg":"EdDSA"}`), payload, signature].join('.'),
    }),
  ];
  for (const manifest of manifests) {
    const stored = JSON.stringify(readManifest(manifest));
    const decoded = stored.split('"').map((field) => Buffer.from(field, 'base64url').toString());
    expect([stored, ...decoded].join()).not.toContain(marker);
  }
});

describe('a public key', () => {
  test('keeps only what verification needs', () => {
    expect(parsePublicJwk({ ...publicKey, kid: 'a name' })).toEqual(publicKey);
  });

  test.each([
    [privateKey, /private key/],
    [{ publicKey, privateKey }, /private key/],
    [{ kty: 'RSA', n: 'x', e: 'AQAB' }, /Ed25519/],
    [{ ...publicKey, x: 'short' }, /32 bytes/],
    ['-----BEGIN PUBLIC KEY-----', /one JWK/],
    [null, /one JWK/],
  ])('is rejected in case %#', (value, message) => {
    expect(() => parsePublicJwk(value)).toThrow(message);
  });
});
