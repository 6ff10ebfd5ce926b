import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { WorkflowInterceptorsFactory } from '@temporalio/workflow';

function replaceIfUndecodable(payload: Payload): Payload {
  try {
    defaultPayloadConverter.fromPayload(payload);
    return payload;
  } catch {
    return defaultPayloadConverter.toPayload('unreadable');
  }
}

/**
 * An undecodable signal argument would fail every task of its workflow, so it is replaced with a string, which the
 * handlers reject as invalid input. Other payloads still fail to decode. This hooks `activate`, because the SDK decodes
 * arguments before it calls `handleSignal` interceptors. The build adds this module to the workflow bundle.
 */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [
    {
      activate(input, next) {
        for (const { signalWorkflow: signal } of input.activation.jobs ?? []) {
          if (signal?.input) signal.input = signal.input.map(replaceIfUndecodable);
        }
        next(input);
      },
    },
  ],
});
