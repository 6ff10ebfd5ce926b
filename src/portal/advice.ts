/** What replaces a sentence that names a command, for the operator and for everyone else. The first match applies. */
const PORTAL_ADVICE: [command: RegExp, forOperator: string, forOthers?: string][] = [
  [
    /`(?:spanledger )?prices /,
    'Add the rate, discount or alias under Rates.',
    'The operator can add the missing price.',
  ],
  [/`(?:spanledger )?templates /, 'Name and register a template for these calls.'],
  [
    /`(?:spanledger )?principals add-key/,
    "Check that each supplier's public key is registered, and each signed part is unchanged.",
  ],
  [/`(?:spanledger )?principals /, 'Change this under Principals.', 'The operator can change this for the principal.'],
  [/`spanledger |`[^`]* --\w/, 'The operator can change this on the server.'],
];

export const splitSentences = (text: string): string[] => text.split(/(?<=\.) (?=[A-Z])/);

/** The API's advice is written for the command line. This rewrites the sentences that a portal user cannot follow. */
export function toPortalAdvice(text: string, isOperator: boolean): string {
  const sentences = splitSentences(text).map((sentence) => {
    const advice = PORTAL_ADVICE.find(([command]) => command.test(sentence));
    return (isOperator ? undefined : advice?.[2]) ?? advice?.[1] ?? sentence;
  });
  return [...new Set(sentences)].join(' ');
}
