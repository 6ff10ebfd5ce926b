import { z } from 'zod';
import { defineOperation } from '../operation.js';
import { emptyInputSchema } from '../schemas.js';
import { callerSchema, serializeCaller } from '../views/caller.js';

export const getMe = defineOperation({
  method: 'GET',
  path: '/me',
  summary: 'The identity of the key or session',
  access: 'principal',
  input: emptyInputSchema,
  output: callerSchema.extend({
    temporalUiUrl: z.string().optional().describe('For the operator'),
    otlpUrl: z.string().optional().describe('Where agents send spans over HTTP'),
  }),
  async run({ caller, temporalUiUrl, getOtlpUrl }) {
    return {
      ...serializeCaller(caller),
      otlpUrl: getOtlpUrl?.(),
      ...(caller.role === 'operator' && { temporalUiUrl }),
    };
  },
});
