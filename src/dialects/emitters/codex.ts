import { LOG_EVENT_SCOPE } from '../../formats/usage-events.js';
import { parseText } from '../attribute-values.js';
import type { Dialect } from '../dialect.js';

/** OpenAI's Codex. A response's span has its usage, and only the ancestors of that span have the model. */
export const codex: Dialect = {
  name: 'codex',
  spanName: /^(session_task\.turn|(try_)?run_sampling_request|codex\.sse_event)$/,
  marker: /^codex\.usage\./,
  parse({ attributes, name, scope }, parsedSpan) {
    const { counts } = parsedSpan;
    parsedSpan.requestModel ??= parseText(attributes.get('model'));
    if (scope.name === LOG_EVENT_SCOPE.name) {
      counts.record('input', attributes.get('input_token_count'));
      counts.record('output', attributes.get('output_token_count'));
      counts.record('cacheRead', attributes.get('cached_token_count'));
      counts.record('cacheWrite', attributes.get('cache_write_token_count'));
      counts.record('reasoning', attributes.get('reasoning_token_count'));
      parsedSpan.requestedTier ??= parseText(attributes.get('service_tier'));
      if (/^chatgpt/i.test(parseText(attributes.get('auth_mode')) ?? '')) parsedSpan.notes.push('subscription-login');
    }
    if (counts.input !== undefined || counts.invalid) {
      parsedSpan.role = 'model';
      return;
    }
    parsedSpan.level = 'repeat';
    if (name === 'session_task.turn') parsedSpan.role = 'agent';
  },
};
