import { sanitizeLabel } from '../common/label.js';

export interface NoteDescription {
  problem: string;
  fix: string;
}

const UNCACHED_COUNT_FIX =
  "Record the uncached count as gen_ai.usage.uncached_input_tokens, or the provider's response, on the span.";

const NOTES = {
  'no-cache-split': {
    problem:
      'The amount is only an upper bound: the emitter drops cache counts, so cached input is priced as uncached.',
    fix: 'Use instrumentation that records gen_ai.usage.cache_read.input_tokens, even when it is zero.',
  },
  'cache-not-counted': {
    problem:
      'The amount is only a lower bound: the emitter leaves cached tokens out of the input and records them nowhere.',
    fix: 'Upgrade the instrumentation to a version that records cache reads and writes.',
  },
  'no-cache-lifetime': {
    problem: 'Cache writes have no lifetime, so they are priced at the 5-minute rate. One-hour writes cost more.',
    fix: "If you use the one-hour cache, turn on the Anthropic SDK's own tracing, which records the lifetime.",
  },
  'cache-outside-input': {
    problem: 'The counts show that input leaves out cached tokens, so they were added. Other calls may hide the same.',
    fix: 'Make gen_ai.usage.input_tokens include cache reads and writes, as the convention asks.',
  },
  'cache-assumed-inside': {
    problem:
      'The amount may be too low: input is taken to include cached tokens, but the counts also fit an emitter that leaves them out.',
    fix: UNCACHED_COUNT_FIX,
  },
  'cache-assumed-outside': {
    problem:
      'The amount may be too high: input is taken to leave out cached tokens, as known versions of the emitter do, but the counts also fit one that includes them.',
    fix: UNCACHED_COUNT_FIX,
  },
  'tool-tokens-outside-input': {
    problem:
      "Gemini's total is above input and output, and thinking does not explain it. The rest is priced as tool input.",
    fix: "Make gen_ai.usage.input_tokens include tool_use_prompt_token_count, or record the provider's response.",
  },
  'reasoning-outside-output': {
    problem: 'The counts show that output leaves out reasoning tokens, so they were added.',
    fix: 'Make gen_ai.usage.output_tokens include reasoning, as the convention asks.',
  },
  'total-exceeds-parts': {
    problem: 'The total token count is more than input and output together. The difference is not priced.',
    fix: 'Upgrade the instrumentation to a version that records cache and reasoning counts.',
  },
  'no-input-count': {
    problem: 'The amount is only a lower bound: the call has no input count.',
    fix: 'Record gen_ai.usage.input_tokens.',
  },
  'no-output-count': {
    problem: 'The amount is only a lower bound: the call has no output count.',
    fix: 'Record gen_ai.usage.output_tokens, and read each stream to its end.',
  },
  'bad-count': {
    problem: 'A token count is negative, fractional, over a billion or not a number, so none of the usage was trusted.',
    fix: 'Correct the emitter, and send the span again with the counts that the provider returned.',
  },
  'bad-context-count': {
    problem: 'A spanledger.context count is negative, fractional, over a billion or not a number, and was ignored.',
    fix: 'Set declared_tokens, forwarded_tokens and shared_tokens to whole numbers of tokens.',
  },
  'requested-tier': {
    problem: 'The tier that was served is not recorded, so the call is priced at the tier that was requested.',
    fix: 'Record openai.response.service_tier.',
  },
  'aggregate-usage': {
    problem: 'Only an agent or wrapper span holds usage, so all its requests are priced as one call to one model.',
    fix: 'Instrument the model client too, so that each request has its own span and counts.',
  },
  'gateway-usage-only': {
    problem:
      "The client recorded no usage, so all that another principal's gateway reports for the call is quarantined.",
    fix: 'Record usage in the client. For an OpenAI stream, set stream_options.include_usage.',
  },
  'gateway-model-only': {
    problem:
      "The client names a model with no rate, so the call is priced as the model that another principal's gateway names, and quarantined.",
    fix: "Point the client's name at that model with `prices alias`, which releases these calls.",
  },
  'in-two-traces': {
    problem:
      'A span of another trace reports the same response. The call is billed once, to whoever waited longest for it.',
    fix: "Send the traceparent header to the gateway, so that it continues its client's trace.",
  },
  'matched-by-counts': {
    problem:
      "A gateway's span has the same model, token counts and time as this call. The call is billed once, to its client.",
    fix: "Send the traceparent header to the gateway, so that it continues its client's trace.",
  },
  'possible-copy': {
    problem:
      "These gateway spans match a client's calls in model and counts, but not with certainty. They are quarantined, not billed.",
    fix: 'Send the traceparent header to the gateway, or record gen_ai.response.id on both sides.',
  },
  'sent-by-two-keys': {
    problem:
      "These spans also arrived under another principal's key, and are billed there. These copies are quarantined.",
    fix: 'Export each service under one key, or give a shared collector a collector key.',
  },
  'cached-response': {
    problem: 'A span says that a response cache answered, but other spans of the request show a call to the provider.',
    fix: 'Set gen_ai.response.cached only where no model ran.',
  },
  'cache-disputed': {
    problem:
      'The client and its gateway disagree on whether a response cache answered, so these calls are quarantined.',
    fix: "Send the gateway's spans with a collector key, or record gen_ai.response.id in the client.",
  },
  'fast-mode-requested': {
    problem:
      'The amount may be too low: the request asks for fast mode, but no span shows that it was served, so standard prices apply.',
    fix: "Record the provider's response, and give the tier a rate with `prices set --tier fast` if it has none.",
  },
  'dated-in-future': {
    problem: 'These calls are dated more than a day after they arrived. The date decides their period and their rate.',
    fix: "Check the emitter's clock, and that it writes times in nanoseconds.",
  },
  'dated-long-ago': {
    problem:
      'These calls are dated more than a year before they arrived. The date decides their period and their rate.',
    fix: "Unless you imported old spans, check the emitter's clock, and that it writes times in nanoseconds.",
  },
  'running-total': {
    problem:
      "The amount is only an upper bound: only the agent's span holds usage, and it adds up every run of that agent so far.",
    fix: "Export the agent's chat spans too, with their usage.",
  },
  'running-total-subtracted': {
    problem:
      "Spring AI 1.x reports a tool loop's running total, so the previous request's counts were subtracted. If the application runs the loop itself, the amount is too low.",
    fix: 'Call the model through ChatClient, or upgrade to Spring AI 2, which reports each request alone.',
  },
  'loop-total': {
    problem:
      'One span holds the sum of several requests. Long-context prices apply only if their average prompt is long.',
    fix: 'Upgrade the instrumentation to a version that has a span for each request.',
  },
  'calls-missing': {
    problem:
      "The amount is only a lower bound: an agent's span reports far more tokens than the calls below it, so some of its calls did not arrive.",
    fix: "Instrument every model client that the agent uses, and check the exporter's queue for dropped spans.",
  },
  'no-calls-recognized': {
    problem:
      'These spans have a model or token counts, but no span of their traces was recognized as a model call. Nothing is billed for them.',
    fix: 'Record gen_ai.operation.name, gen_ai.request.model and gen_ai.usage.* on a span for each request.',
  },
  'model-from-ancestor': {
    problem: "The call's span names no model, so it is priced as the model of the nearest span above it.",
    fix: 'Record gen_ai.request.model on each request.',
  },
  'cancelled-stream': {
    problem:
      'The response had begun when the request failed or was cancelled. The provider bills it, but no usage was reported.',
    fix: 'Read each stream to its end, or settle the difference when you compare the bill.',
  },
  'declined-attempt': {
    problem:
      'A model declined before any output and a fallback model answered. That attempt is not priced, but Anthropic bills some categories of refusal.',
    fix: 'Settle the difference when you compare the bill.',
  },
  'subscription-login': {
    problem:
      "Codex is signed in with a ChatGPT plan, which is not billed by token. Its calls are priced at the API's rates.",
    fix: 'If the plan is paid elsewhere, mark the principal with `principals set --pays-provider`.',
  },
  'stray-wrapper': {
    problem:
      'A Vercel AI wrapper span is alone in its trace. It is not billed: its requests should be in traces of their own, and if they were dropped their cost is missing.',
    fix: 'Register an OpenTelemetry context manager, and do not filter out the doGenerate, doStream and doEmbed spans.',
  },
  'truncated-by-store': {
    problem:
      'The store truncated a long attribute in this trace, so messages or a recorded response may be incomplete. That can hide a cache count, a service tier, or who supplied the input.',
    fix: "Raise the store's limit (max_attribute_bytes in Tempo), or also send these spans by OTLP.",
  },
  'scope-not-stored': {
    problem:
      'The store did not keep the instrumentation scope, so an emitter that is recognized only by its scope is read as the OpenTelemetry convention.',
    fix: 'Upgrade SigNoz to a version whose span table has a scope column.',
  },
  'copies-disagree': {
    problem: 'Spans that describe the same call give different token counts. The most complete counts were used.',
    fix: 'Keep one instrumentation for each model client.',
  },
} as const satisfies Record<string, NoteDescription>;

const UNKNOWN_USAGE = 'unknown-usage:';
const UNKNOWN_HOST = 'unknown-host:';

export type NoteCode = keyof typeof NOTES | `${typeof UNKNOWN_USAGE | typeof UNKNOWN_HOST}${string}`;

export const createUnknownUsageNote = (attribute: string): NoteCode => `${UNKNOWN_USAGE}${sanitizeLabel(attribute)}`;

export const createUnknownHostNote = (host: string): NoteCode => `${UNKNOWN_HOST}${host}`;

export const withNote = (notes: string[] | undefined, note: NoteCode): string[] => [...(notes ?? []), note].sort();

const DESCRIPTIONS = new Map<string, NoteDescription>(Object.entries(NOTES));

/** Explains a code from `Call.notes`. */
export function describeNote(code: string): NoteDescription {
  if (code.startsWith(UNKNOWN_HOST)) {
    return {
      problem: `The host ${code.slice(UNKNOWN_HOST.length)} is not a known provider, so its calls are booked to the model's maker at that price.`,
      fix: "Export the gateway's spans too, or name the biller with `prices alias '*' --host HOST --provider NAME`.",
    };
  }
  return (
    DESCRIPTIONS.get(code) ?? {
      problem: `The usage attribute ${code.replace(UNKNOWN_USAGE, '')} is not understood, so it is not priced.`,
      fix: 'If it counts something that is billed, record it under its OpenTelemetry GenAI name.',
    }
  );
}
