import type { Span } from '../formats/span.js';
import { Random } from './random.js';

export const SAMPLE_DIMENSIONS = { feature: 'app.feature', customer: 'app.customer' };

/** By the service that starts a trace. A feature that is listed twice is twice as common. */
const FEATURES: Record<string, string[]> = {
  'research-planner': ['deep-research', 'deep-research', 'market-brief'],
  'help-desk': ['support-chat', 'support-chat', 'email-triage'],
  'daily-digest': ['daily-digest'],
  insights: ['insights'],
};
const CUSTOMERS = ['acme', 'globex', 'initech', 'northwind', 'contoso', 'fabrikam', 'tailspin', 'litware'];
const CONVERSATIONS_PER_DAY = 2;

/** Sets a feature, customer and conversation on a trace's root span only, from which its calls inherit them. */
export function tagRootSpan(span: Span, day: string): Span {
  const features = FEATURES[String(span.resource.get('service.name'))];
  if (span.parentSpanId || !features) return span;
  // Seeded by the trace, so that the tags do not alter the sample's random sequence.
  const random = new Random(Number.parseInt(span.traceId.slice(0, 8), 16));
  const feature = random.pick(features);
  const attributes = new Map(span.attributes).set(SAMPLE_DIMENSIONS.feature, feature);
  // The digest is internal, and serves no customer.
  if (feature !== 'daily-digest') {
    const customer = CUSTOMERS[Math.floor(random.next() ** 2 * CUSTOMERS.length)] as string;
    attributes.set(SAMPLE_DIMENSIONS.customer, customer);
    attributes.set('gen_ai.conversation.id', [feature, customer, day, random.integer(1, CONVERSATIONS_PER_DAY)].join());
  }
  return { ...span, attributes };
}
