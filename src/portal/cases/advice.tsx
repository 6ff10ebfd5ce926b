import { splitSentences } from '../advice.js';
import { callApi } from '../api/client.js';
import { useCurrentUser } from '../shell/session.js';
import { AdviceText } from '../ui/advice-text.js';
import { DialogAction, Input } from '../ui/forms.js';
import { Card } from '../ui/layout.js';
import type { Case } from './status.js';

const RegisterTemplate = ({ principal }: { principal: string }) => (
  <DialogAction
    label="Register a template"
    title="Register a template"
    submitLabel="Register"
    successContent="Registered. The next reconcile run releases the calls that it explains."
    onSubmit={(getField) =>
      callApi('putTemplate', { principal, template: getField('template'), maxInputTokens: Number(getField('tokens')) })
    }
  >
    <Input
      label="Template"
      name="template"
      required
      hint={
        <>
          As the spans name it: their <code>spanledger.template.hash</code>, or a prompt as name@version.
        </>
      }
    />
    <Input label="The most input tokens that it is meant to take" name="tokens" type="number" min={1} required />
  </DialogAction>
);

const ACTION_PHRASES = {
  accept: 'accept it',
  dispute: 'dispute it',
  withdraw: 'withdraw it',
  rule: 'rule on it',
  comment: 'add a comment',
};
const ACTION_LIST_FORMAT = new Intl.ListFormat('en', { type: 'disjunction' });

const describeActions = (actions: Case['actions']): string =>
  `You can ${ACTION_LIST_FORMAT.format(actions.map((action) => ACTION_PHRASES[action]))}.`;

/** The API's advice opens with what each party may decide, and continues with how to avoid such cases. */
const getEmitterTips = (text: string): string[] =>
  splitSentences(text).filter((sentence) => !/^The (?:respondent|emitter) /.test(sentence));

export function Advice({ caseDetail: { advice, reasons, emitter, outcome, actions } }: { caseDetail: Case }) {
  const { principal = emitter } = useCurrentUser();
  if (!advice || outcome || actions.length === 0) return null;
  const needsTemplate = principal === emitter && reasons.some(({ code }) => code === 'template-unregistered');
  return (
    <Card title="What can be done">
      <p className="muted">
        <AdviceText
          text={[describeActions(actions), ...(principal === emitter ? getEmitterTips(advice.next) : [])].join(' ')}
        />
      </p>
      {needsTemplate && (
        <div>
          <RegisterTemplate principal={emitter} />
        </div>
      )}
    </Card>
  );
}
