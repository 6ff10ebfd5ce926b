import { toPortalAdvice } from '../advice.js';
import { useCurrentUser } from '../shell/session.js';
import { TextWithCode } from './layout.js';

export const AdviceText = ({ text }: { text: string }) => (
  <TextWithCode text={toPortalAdvice(text, useCurrentUser().isOperator)} />
);
