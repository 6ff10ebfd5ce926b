import { rules } from '@secretlint/secretlint-rule-preset-recommend';
import type { SecretLintRuleContext, SecretLintSourceCode } from '@secretlint/types';

export interface Credential {
  value: string;
  /** Where the value starts in the text. */
  start: number;
  rule: string;
}

let currentText = '';
let findings: Credential[] = [];

/** A rule's range may cover the name before a value, so the value is taken from its message. */
function createRuleContext(rule: string): SecretLintRuleContext {
  return {
    sharedOptions: {},
    createTranslator: () => (messageId, data) => ({ message: '', messageId: String(messageId), data }),
    ignore() {},
    report({ message, range }) {
      const quoted = Object.values<unknown>(message.data ?? {}).filter((item) => typeof item === 'string');
      const match = quoted.sort((a, b) => b.length - a.length)[0] ?? currentText.slice(range[0], range[1]);
      // Only the password of a URL is secret, and it may appear again on its own.
      const value = /^[\w:+]+:\/\/[^:/]*:([^@/]+)@/.exec(match)?.[1] ?? match;
      const start = currentText.indexOf(value, range[0]);
      if (start >= 0) findings.push({ value, start, rule });
    },
  };
}

// The rules are run directly, because secretlint's engine is asynchronous and profiles every call. Leaving out its
// filter rule means that a `secretlint-disable` comment in the text does nothing.
const scanners = rules
  .filter(({ meta }) => meta.type === 'scanner')
  .map((rule) => {
    // A rule that has only `patterns` needs the engine. Skipping it would silently miss its credentials.
    if (!rule.create) throw new Error(`secretlint rule ${rule.meta.id} has no create function`);
    return rule.create(createRuleContext(rule.meta.id.replace('@secretlint/secretlint-rule-', '')), {});
  });

/** Returns the credentials that secretlint's recommended rules find in `content`. */
export function scanWithSecretlint(content: string): Credential[] {
  currentText = content;
  findings = [];
  // These rules read nothing else of a source.
  const source = { content, ext: '', filePath: undefined } as SecretLintSourceCode;
  for (const scanner of scanners) scanner.file?.(source);
  currentText = '';
  return findings.splice(0);
}
