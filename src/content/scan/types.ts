/**
 * A credential in a text: the keyed hash of its value, the rule that found it, and the fingerprint that its echoes
 * share.
 */
export type CredentialHit = [value: string, rule: string, atom?: string];

/** What is stored of one part's text, besides its hashes and token count. */
export interface TextScan {
  credentials?: CredentialHit[];
  /** Keyed hashes of long random-looking values. One that is new to a trace came from outside it. */
  random?: string[];
  /** Keyed hashes of other fingerprints: identifiers, space-separated values and a sample of sentences. */
  atoms?: string[];
  /** The tool that a call or a definition names. */
  tool?: string;
  /** For a tool call, the shape found at each argument path, such as `$.currency is upper case`. */
  shapes?: string[];
}

/** How many words of an output repeat the system prompt, and the keyed hash of the longest such passage. */
export interface PromptEcho {
  words: number;
  passage: string;
}

/** What is stored about the relations between a span's parts. */
export interface SpanScan {
  promptEcho?: PromptEcho;
}
