import type { Dialect } from '../dialect.js';
import { mapContentBySpanKind } from '../message-attributes.js';

/** Mozilla's any-agent. Its usage attributes follow the convention. */
export const anyAgent: Dialect = {
  content: [
    {
      rank: 70,
      keys: /^gen_ai\.(output|tool\.args)$/,
      read: (attributes) =>
        mapContentBySpanKind(
          attributes.get('gen_ai.operation.name'),
          attributes.get('gen_ai.tool.args'),
          attributes.get('gen_ai.output'),
        ),
    },
  ],
};
