import { parseNumber } from '../dialects/attribute-values.js';
import type { Span } from '../formats/span.js';

/** A rejection threshold above zero, or the older power-of-two probability, in OpenTelemetry's tracestate entry. */
const THRESHOLD = /(?:^|,)\s*ot=(?:[^,]*;)?(?:th:0*[1-9a-f]|p:0*[1-9])/;

const isFraction = (value: number | undefined) => value !== undefined && value > 0 && value < 1;
const isMultiple = (value: number | undefined) => value !== undefined && value > 1;

/** Attributes in which samplers record their rate, each with the test for "some traces were dropped". */
export const SAMPLING_ATTRIBUTES = new Map<string, (value: number | undefined) => boolean>([
  ['sampler.param', isFraction],
  ['sampling.probability', isFraction],
  ['_sample_rate', isFraction],
  ['SampleRate', isMultiple],
  ['sampling.adjusted_count', isMultiple],
  ['tailsampling.policy', () => true],
]);

export const hasSamplingEvidence = (span: Span, samplingKeys: readonly string[]): boolean =>
  (span.traceState !== undefined && THRESHOLD.test(span.traceState)) ||
  samplingKeys.some((key) => SAMPLING_ATTRIBUTES.get(key)?.(parseNumber(span.attributes.get(key))));
