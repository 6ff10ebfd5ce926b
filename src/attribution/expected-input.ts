import type { Call } from '../calls/types.js';
import type { AttributionSettings } from '../settings/settings-schema.js';
import { getMaxAttachmentTokens } from './attachments.js';
import type { Manifest } from './manifest.js';
import type { AttributionRules } from './rules.js';
import type { Provenance, Verdict } from './types.js';

export const calculateSpanRatio = (observed: number, expected: number): number => observed / Math.max(expected, 1);

/** The span ratio detector. */
export const exceedsSpanRatio = (observed: number, expected: number, settings: AttributionSettings): boolean =>
  observed - expected >= settings.minExcessTokens && calculateSpanRatio(observed, expected) > settings.spanRatio;

/** The evidence about a call's input, before attribution. */
export interface CallInput {
  call: Call;
  observed: number;
  manifest: Manifest | undefined;
  provenance: Provenance | undefined;
  /** The maximum input of the registered template that matches the call. */
  templateLimit: number | undefined;
}

/**
 * Counts the emitter's own tokens from the manifest, else from the messages. The manifest takes precedence because text
 * with no match may be a signed part.
 */
export function countOwnTokens({ call, manifest, provenance }: CallInput): number {
  let own = manifest?.ownTokens ?? 0;
  for (const part of manifest?.parts ?? []) if (part.supplier === call.span.principal) own += part.tokens;
  return manifest ? own : (provenance?.own ?? 0);
}

/** Returns the manifest's expected tokens for each supplier other than the emitter. */
export function getExpectedTokensBySupplier({ call, manifest }: CallInput): Map<string, number> {
  const expected = new Map<string, number>();
  for (const { supplier, expectedTokens } of manifest?.parts ?? []) {
    if (supplier !== call.span.principal) expected.set(supplier, (expected.get(supplier) ?? 0) + expectedTokens);
  }
  return expected;
}

/**
 * Returns the expected input from the first available source. `ownTextTokens` is the emitter's own text in the recorded
 * messages.
 */
export function calculateExpectedInput(
  input: CallInput,
  ownTextTokens: number,
  rules: AttributionRules,
): Verdict['expected'] {
  const { call, observed, manifest, provenance, templateLimit } = input;
  if (manifest) {
    let tokens = countOwnTokens(input);
    for (const expected of getExpectedTokensBySupplier(input).values()) tokens += expected;
    return { tokens, from: 'manifest' };
  }

  const declared = call.context?.declaredTokens;
  // Raise the declaration to `ownTextTokens`, so that under-declaring cannot turn the emitter's text into another
  // principal's excess.
  if (declared !== undefined) return { tokens: Math.max(declared, ownTextTokens), from: 'declared' };

  if (templateLimit !== undefined) return { tokens: templateLimit, from: 'template' };

  if (!provenance) return undefined;
  if ((provenance.shown + getMaxAttachmentTokens(call)) / observed < rules.settings.minShownShare) return undefined;
  const repeats = provenance.inherited.reduce((total, span) => total + span.repeats, provenance.ownRepeats);
  return { tokens: observed - repeats, from: 'messages' };
}
