import type { UnpricedReason } from './types.js';

export const UNPRICED_REASONS: Record<UnpricedReason, { problem: string; fix: string }> = {
  'no-usage': {
    problem: 'The provider responded, but the span has no token counts.',
    fix: 'Have the client report usage. For an OpenAI stream, set stream_options.include_usage and read it to its end.',
  },
  'unknown-model': {
    problem: 'No rate is known for this model at this provider.',
    fix: 'Give it a rate with `prices set`, point it at a known model with `prices alias`, or run `prices update`.',
  },
  'no-tier-rate': {
    problem: 'The model has no rate for the service tier that was served, on the day of the call.',
    fix: 'Give that tier a rate with `prices set --tier`, or run `prices update`.',
  },
  'no-unit-rate': {
    problem: 'The call used something that the model has no price for, such as audio, a cache write or a search.',
    fix: 'See which prices it has with `prices show`, and add the missing one with `prices set`.',
  },
};
