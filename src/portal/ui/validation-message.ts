const PLAIN_MESSAGES: [pattern: RegExp, replacement: string][] = [
  [/^Too big: expected string to have <=(\d+) characters$/, 'must be at most $1 characters long'],
  [/^Too small: expected (?:string|array) to have >=1 \w+$/, 'must not be empty'],
  [/^Too big: expected \w+ to be <=(\S+)$/, 'must be at most $1'],
  [/^Too small: expected \w+ to be >=(\S+)$/, 'must be at least $1'],
  [/^Invalid input: expected (?:int|number).*/, 'must be a whole number'],
  [/^(?:Invalid|Too big|Too small)\b.*/, 'is not valid'],
  [/^expected /, 'must be '],
];

const toWords = (name: string): string =>
  name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace(/^./, (letter) => letter.toUpperCase());

/** Rewrites the API's `path.to.field: problem` violations as sentences that name each field by its label. */
export function formatValidationMessage(message: string, getLabel: (fieldName: string) => string | undefined): string {
  const violations = message.split(/; (?=[\w.]+: )/).map((violation) => {
    const [, path, problem] = /^([a-z]\w*(?:\.\w+)*): (.*)/s.exec(violation) ?? [];
    if (!path || !problem) return violation;
    const fieldName = path.split('.').findLast((segment) => !/^\d+$/.test(segment)) as string;
    const plainProblem = PLAIN_MESSAGES.reduce(
      (text, [pattern, replacement]) => text.replace(pattern, replacement),
      problem,
    );
    return `${getLabel(fieldName) ?? toWords(fieldName)} ${plainProblem.replaceAll('`', '').replace(/\.$/, '')}.`;
  });
  return violations.join(' ');
}
