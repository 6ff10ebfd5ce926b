import { useQuery } from '@tanstack/react-query';
import { useEffect, useEffectEvent, useRef, useState } from 'react';
import { API_PREFIX } from '../../common/api-request.js';
import { buildHref } from '../links.js';
import { Form, Input } from '../ui/forms.js';
import { Card, useTitle } from '../ui/layout.js';
import { Notice, QueryResult } from '../ui/states.js';
import { fetchSignInMethods, signIn } from './session.js';

interface SignInOptionsProps {
  /** Opens the provider in another tab, so that this one keeps what was typed. */
  keepsPage?: boolean;
  onSignIn(): unknown;
}

function SignInOptions({ keepsPage, onSignIn }: SignInOptionsProps) {
  const methods = useQuery({ queryKey: ['sign-in-methods'], queryFn: fetchSignInMethods });
  const providerHref = buildHref(`${API_PREFIX}/session/oidc`, { returnTo: location.pathname + location.search });
  const keyForm = (
    <Form submitLabel="Sign in" onSubmit={(getField) => signIn(getField('token')).then(onSignIn)}>
      <Input
        label="Key"
        name="token"
        type="password"
        autoComplete="current-password"
        required
        autoFocus
        hint="Your key is exchanged for a session, and is not kept in the browser. The operator makes keys."
      />
    </Form>
  );
  return (
    <QueryResult query={methods}>
      {({ singleSignOn }) =>
        singleSignOn ? (
          <>
            <div>
              <a className="button primary" href={providerHref} target={keepsPage ? '_blank' : undefined}>
                Sign in with your organization
              </a>
            </div>
            <details>
              <summary className="small">Use a key instead</summary>
              {keyForm}
            </details>
          </>
        ) : (
          keyForm
        )
      }
    </QueryResult>
  );
}

export function SignIn({ message }: { message: string | undefined }) {
  useTitle('Sign in');
  return (
    <main className="sign-in stack">
      <p className="brand">
        <img src="/logo.svg" alt="" width={28} height={28} /> Spanledger
      </p>
      <Card>
        <div>
          <h1>Sign in</h1>
          <p className="muted">See what your agents cost, who caused it, and what waits for your answer.</p>
        </div>
        {message && (
          <Notice tone="warn" role="alert">
            {message}
          </Notice>
        )}
        <SignInOptions onSignIn={() => location.reload()} />
      </Card>
    </main>
  );
}

/** Covers the page without unmounting it. `resume` closes the dialog if the session has this tab's role again. */
export function SessionEndedDialog({ reason, resume }: { reason: string; resume(): Promise<boolean> }) {
  const dialogRef = useRef<HTMLDialogElement>(null);
  const resumeOnFocus = useEffectEvent(resume);
  const [isOtherRole, setOtherRole] = useState(false);
  useEffect(() => {
    const listener = () => void resumeOnFocus();
    dialogRef.current?.showModal();
    addEventListener('focus', listener);
    return () => removeEventListener('focus', listener);
  }, []);
  const tryResume = async () => setOtherRole(!(await resume()));
  return (
    <dialog
      ref={dialogRef}
      aria-label="Sign in"
      className="session-ended"
      onClose={(event) => event.currentTarget.showModal()}
    >
      <div className="stack">
        <h2>Sign in</h2>
        <Notice tone="warn" role="alert">
          <strong>Your session has ended, and what you typed is kept.</strong> <p>{reason}</p>
        </Notice>
        <SignInOptions keepsPage onSignIn={tryResume} />
        {isOtherRole && <Notice tone="bad">This page belongs to a role that the browser is not signed in with.</Notice>}
        <div className="row">
          <button type="button" className="button small" onClick={tryResume}>
            I have signed in
          </button>
          <a className="button ghost small" href="/">
            Leave this page
          </a>
        </div>
      </div>
    </dialog>
  );
}
