import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test, vi } from 'vitest';
import { interceptors } from '../../src/workflows/interceptors.js';

test('an undecodable payload is replaced only if it is a signal argument', () => {
  const invalid = { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{"as":') };
  const valid = defaultPayloadConverter.toPayload({ as: 'writer' });
  const createJobs = (signalArgument: object) => [
    { initializeWorkflow: { arguments: [invalid] } },
    { signalWorkflow: { input: [valid, signalArgument] } },
    { resolveActivity: { result: { completed: { result: invalid } } } },
  ];
  const next = vi.fn();
  interceptors().internals[0].activate({ activation: { jobs: createJobs(invalid) }, batchIndex: 0 }, next);
  const jobs = createJobs(defaultPayloadConverter.toPayload('unreadable'));
  expect(next).toHaveBeenCalledExactlyOnceWith({ activation: { jobs }, batchIndex: 0 });
});
