import { readdirSync, readFileSync } from 'node:fs';
import { type ReadableSpan, TracerProvider } from '@opentelemetry/sdk-trace';
import { expect, test } from 'vitest';
import { readManifest } from '../../src/calls/manifest.js';
import {
  declareContext,
  declareManifest,
  generateKeyPair,
  recordForwarded,
  signForwarded,
} from '../../src/sdk/index.js';
import { normalizeTestSpan, buildSpan as spanWith } from '../support/spans.js';

const startSpan = () => new TracerProvider().getTracer('test').startSpan('work');
const getAttributes = (span: unknown) => (span as ReadableSpan).attributes as Record<string, string | number>;
const getContext = (span: unknown) => normalizeTestSpan(spanWith({ attributes: getAttributes(span) })).context;

test('ingest reads the attributes that the SDK records', () => {
  const span = startSpan();
  declareContext(span, { tokens: 1999.25, template: 'draft@3', sharedTokens: 0 });
  recordForwarded(span, 1200);
  expect(getContext(span)).toEqual({
    declaredTokens: 2000,
    template: 'draft@3',
    sharedTokens: 0,
    forwardedTokens: 1200,
  });
});

test('signing records the count, and a manifest excludes extra text fields', () => {
  const [supplier, call] = [startSpan(), startSpan()];
  const part = signForwarded(supplier, { supplier: 'retriever', tokens: 1200, ...generateKeyPair() });
  const reply = { ...part, text: 'a private document', expectedTokens: 1000 };
  declareManifest(call, { ownTokens: 2000, parts: [reply] });

  const manifest = getAttributes(call)['spanledger.context.manifest'];
  expect(getContext(supplier)?.forwardedTokens).toBe(1200);
  expect(manifest).not.toContain('private');
  expect(readManifest(manifest)).toMatchObject({ ownTokens: 2000, parts: [{ tokens: 1200, expectedTokens: 1000 }] });
});

test.each([-1, Number.NaN, Number.POSITIVE_INFINITY, '12'])('rejects %s as a token count', (tokens) => {
  expect(() => recordForwarded(startSpan(), tokens as number)).toThrow(/number of tokens/);
});

test('a public key cannot sign', () => {
  const privateKey = generateKeyPair().publicKey as never;
  expect(() => signForwarded(startSpan(), { supplier: 'a', tokens: 1, privateKey })).toThrow(/private Ed25519/);
});

test('the SDK imports only Node built-ins and its own files', () => {
  const directory = new URL('../../src/sdk/', import.meta.url);
  const sources = readdirSync(directory).map((file) => readFileSync(new URL(file, directory), 'utf8'));
  const imports = [...sources.join().matchAll(/from '(.+)'/g)].map((match) => match[1]);
  expect(imports).toEqual(['node:crypto', './payload.js']);
});
