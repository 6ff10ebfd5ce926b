import type { Json } from './json.js';
import type { SpanScan, TextScan } from './scan/types.js';

/** Where in a span a text was recorded. */
export const SLOTS = ['system', 'tools', 'input', 'output', 'arguments', 'result', 'documents'] as const;
export type Slot = (typeof SLOTS)[number];

/** A span's text as its emitter recorded it, not yet parsed. */
export type RecordedContent = { [slot in Slot]?: Json } & { toolName?: Json; toolCallId?: Json };

/** A part that providers bill by size or length. It has no text, and only its count is stored. */
type AttachmentKind = 'image' | 'file';

/** One message part, tool definition, tool argument or result, or retrieved document. Never stored. */
export interface TextPart {
  role: 'system' | 'user' | 'assistant' | 'tool';
  kind: 'text' | 'tool_call' | 'tool_result' | 'tool_definition' | 'document' | AttachmentKind;
  /** For a tool call, its arguments as JSON. */
  text: string;
  toolName?: string;
  toolCallId?: string;
}

export type SpanText = { [slot in Slot]?: TextPart[] };

/**
 * What is stored of a `TextPart`. It is plain JSON and equal for equal parts, so encoded spans store each `id` once.
 */
export interface PartDigest {
  /** Keyed hash of the whole `TextPart`. */
  id: string;
  /** Keyed hash of the text alone. */
  hash: string;
  role: TextPart['role'];
  kind: TextPart['kind'];
  tokens: number;
  /** Of `tokens`, those in further copies of a whole result, record or chunk inside this part. */
  repeats?: number;
  /** Keyed hashes of the text's segments, which identify it inside other text. */
  marks?: string;
  /** Keyed hash of the tool call's id. */
  toolCall?: string;
  scan?: TextScan;
}

/** What is stored of a span's text. */
export type ContentDigest = { [slot in Slot]?: PartDigest[] } & {
  scan?: SpanScan;
  /** The number of images, and of other files, in the input. */
  attachments?: { images: number; files: number };
};
