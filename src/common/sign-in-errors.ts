/** The callback redirects with one of these codes, never with text that a link could forge. */
export const SIGN_IN_ERRORS = {
  state: 'This sign-in was not started in this browser, or it took too long. Try again.',
  provider:
    'The identity provider did not complete the sign-in. Try again, or ask the operator to check the server log.',
  noRole: 'None of your groups has a role in Spanledger. Ask the operator to give one of them access.',
};
