import type { Dialect } from '../dialect.js';
import { recordUsageDetails } from '../usage-details.js';

/** LiveKit Agents. Only its metrics attribute divides a realtime model's cached tokens into text and audio. */
export const liveKit: Dialect = {
  name: 'livekit',
  marker: /^lk\.realtime_model_metrics$/,
  parse: ({ attributes }, { counts }) => recordUsageDetails(counts, attributes.get('lk.realtime_model_metrics')),
};
