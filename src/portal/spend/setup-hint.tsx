import { useCurrentUser } from '../shell/session.js';

/** Tells someone with no calls yet where to send spans. */
export function SetupHint() {
  const { otlpUrl, isOperator } = useCurrentUser();
  return (
    <>
      Point an OpenTelemetry exporter (OTLP over HTTP) at <code>{otlpUrl}</code>, with a send-only key as its bearer
      token. {isOperator ? 'Make one under Keys.' : 'The operator makes keys.'} Calls appear a few minutes after their
      trace ends.
    </>
  );
}
