import { QueryClient, QueryClientProvider, useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { createBrowserRouter } from 'react-router';
import { RouterProvider } from 'react-router/dom';
import { formatRoleId } from '../common/api-request.js';
import { bindIdentity, hasErrorCode, setSessionEndListener } from './api/http.js';
import { pageRoutes } from './shell/page-routes.js';
import { type CurrentUser, fetchCurrentUser, followSignInLink, SessionContext } from './shell/session.js';
import { SessionEndedDialog, SignIn } from './shell/sign-in.js';
import { applyTheme } from './shell/theme.js';
import { ErrorState } from './ui/states.js';
import './styles/index.css';

const queryClient = new QueryClient({
  defaultOptions: {
    // Fail immediately when offline. By default, requests are paused, and a decision would be sent at some later time.
    queries: {
      networkMode: 'always',
      staleTime: 10_000,
      refetchOnReconnect: true,
      retry: (failureCount, error) => failureCount < 1 && hasErrorCode(error, 'unavailable'),
    },
    mutations: { networkMode: 'always' },
  },
});

let signInMessage: string | undefined;

async function loadUser(): Promise<CurrentUser | null> {
  const user = await fetchCurrentUser();
  if (user) bindIdentity(user.actor, formatRoleId(user));
  return user;
}

function Portal({ router }: { router: ReturnType<typeof createBrowserRouter> }) {
  // Never refetched: another tab may have signed in as someone else.
  const { data: me, error, refetch } = useQuery({ queryKey: ['me'], queryFn: loadUser, staleTime: 'static' });
  const [sessionEndReason, setSessionEndReason] = useState<string>();
  useEffect(() => setSessionEndListener(setSessionEndReason), []);
  if (me === undefined) return <main>{error && <ErrorState error={error} retry={refetch} />}</main>;
  if (me === null) return <SignIn message={signInMessage} />;

  const resumeSession = async () => {
    const user = await fetchCurrentUser().catch(() => null);
    if (!user || formatRoleId(user) !== formatRoleId(me)) return false;
    bindIdentity(user.actor, formatRoleId(user));
    await queryClient.cancelQueries();
    queryClient.setQueryData(['me'], user);
    setSessionEndReason(undefined);
    void queryClient.invalidateQueries();
    return true;
  };
  return (
    <>
      <SessionContext value={me}>
        <RouterProvider router={router} />
      </SessionContext>
      {sessionEndReason && <SessionEndedDialog reason={sessionEndReason} resume={resumeSession} />}
    </>
  );
}

applyTheme();
// Pasting a sign-in link that differs from the current URL only in its fragment does not reload the page.
addEventListener('hashchange', ({ newURL }) => newURL.includes('#key=') && location.reload());
void followSignInLink().then((signInError) => {
  signInMessage = signInError?.message;
  if (signInError) queryClient.setQueryData(['me'], null);
  createRoot(document.getElementById('root') as HTMLElement).render(
    <QueryClientProvider client={queryClient}>
      <Portal router={createBrowserRouter(pageRoutes)} />
    </QueryClientProvider>,
  );
});
