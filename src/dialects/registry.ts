import type { ContentSource, Dialect } from './dialect.js';
import { adk } from './emitters/adk.js';
import { anthropic } from './emitters/anthropic.js';
import { anyAgent } from './emitters/any-agent.js';
import { botocore } from './emitters/botocore.js';
import { claudeCode } from './emitters/claude-code.js';
import { codex } from './emitters/codex.js';
import { genkit } from './emitters/genkit.js';
import { langfuse } from './emitters/langfuse.js';
import { liteLlm } from './emitters/litellm.js';
import { liveKit } from './emitters/livekit.js';
import { mastra } from './emitters/mastra.js';
import { mlflow } from './emitters/mlflow.js';
import { openaiTier } from './emitters/openai.js';
import { openInference } from './emitters/openinference.js';
import { openLlmetry } from './emitters/openllmetry.js';
import { conformingEmitters, otel } from './emitters/otel.js';
import { pipecat } from './emitters/pipecat.js';
import { pydanticAi } from './emitters/pydantic-ai.js';
import { rubyLlm } from './emitters/ruby-llm.js';
import { springAi } from './emitters/spring-ai.js';
import { strands } from './emitters/strands.js';
import { vercel } from './emitters/vercel.js';

/**
 * Every dialect that a span matches is applied, in this order, and the last one names it. Trace stores and
 * general conventions come first, as their attributes also appear on the spans of more specific emitters.
 * Matches are 32-bit masks, so this list and `CONTENT_SOURCES` hold at most 32 entries each.
 */
export const DIALECTS: readonly Dialect[] = [
  otel,
  conformingEmitters,
  openaiTier,
  langfuse,
  mlflow,
  openLlmetry,
  openInference,
  anthropic,
  botocore,
  liteLlm,
  pydanticAi,
  adk,
  strands,
  vercel,
  claudeCode,
  codex,
  genkit,
  liveKit,
  mastra,
  pipecat,
  rubyLlm,
  springAi,
  anyAgent,
];

/** Every dialect's content sources, in order of precedence. */
export const CONTENT_SOURCES: readonly ContentSource[] = DIALECTS.flatMap((dialect) => dialect.content ?? []).sort(
  (a, b) => a.rank - b.rank,
);
