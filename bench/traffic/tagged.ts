import { Random } from '../../src/demo/random.js';
import type { Span } from '../../src/formats/span.js';
import { type FleetOptions, generateFleet } from './fleet.js';

const FEATURE_COUNT = 25;
const CUSTOMER_COUNT = 100_000;
const PLANS = ['free', 'team', 'enterprise'];

/** Fleet traffic with a feature, customer and plan on each root span, and an environment and version on each resource. */
export function* generateTaggedFleet(options: FleetOptions): ReturnType<typeof generateFleet> {
  const random = new Random(options.seed + 2);
  const resources = new Map<Span['resource'], Span['resource']>();
  const extendResource = (resource: Span['resource']) =>
    new Map([...resource, ['deployment.environment.name', 'production'], ['service.version', '4.2.0']]);
  for (const { spans, cost } of generateFleet(options)) {
    const customer = random.integer(1, CUSTOMER_COUNT);
    const tags = Object.entries({
      'app.feature': `feature-${random.integer(1, FEATURE_COUNT)}`,
      'app.customer.id': `customer-${customer}`,
      'app.plan': PLANS[customer % PLANS.length] as string,
    });
    const taggedSpans = spans.map((span) => ({
      ...span,
      attributes: span.parentSpanId ? span.attributes : new Map([...span.attributes, ...tags]),
      resource: resources.getOrInsertComputed(span.resource, extendResource),
    }));
    yield { spans: taggedSpans, cost };
  }
}
