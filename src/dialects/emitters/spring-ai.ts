import { parseText } from '../attribute-values.js';
import type { Dialect } from '../dialect.js';

/** The tracer's version is Spring Boot's, and Spring AI 2 requires Spring Boot 4. */
const FIRST_PER_REQUEST_VERSION = 4;

/** Spring AI's own spans. In 1.x, a model span that follows a tool call holds the running total of its loop. */
export const springAi: Dialect = {
  name: 'spring-ai',
  marker: /^spring\.ai\.kind$/,
  parse({ attributes, scope }, parsedSpan) {
    const kind = attributes.get('spring.ai.kind');
    if (kind === 'tool_call') {
      parsedSpan.role = 'tool';
      parsedSpan.entityName ??= parseText(attributes.get('spring.ai.tool.definition.name'));
    }
    const isPerRequest = Number.parseInt(scope.version, 10) >= FIRST_PER_REQUEST_VERSION;
    if (!isPerRequest && (kind === 'tool_call' || kind === 'advisor')) parsedSpan.loopStep = 'running';
  },
};
