// Small exports in the shapes that Jaeger and Langfuse write.
export const TRACE_ID = '00000000000000000af7651916cd43dd';

export const jaegerTrace = {
  traceID: 'af7651916cd43dd',
  processes: {
    p1: { serviceName: 'writer', tags: [{ key: 'service.namespace', type: 'string', value: 'docs' }] },
  },
  spans: [
    {
      traceID: 'af7651916cd43dd',
      spanID: 'b7ad6b71692033',
      operationName: 'chat gpt-4o',
      references: [
        { refType: 'FOLLOWS_FROM', traceID: 'beef', spanID: '3' },
        { refType: 'CHILD_OF', traceID: 'af7651916cd43dd', spanID: '2' },
      ],
      startTime: 1793707200000001,
      duration: 1500,
      processID: 'p1',
      tags: [
        { key: 'gen_ai.usage.input_tokens', type: 'int64', value: 120 },
        { key: 'gen_ai.usage.output_tokens', type: 'int64', value: '30' },
        { key: 'span.kind', type: 'string', value: 'client' },
        { key: 'otel.scope.name', type: 'string', value: 'openai' },
        { key: 'otel.scope.version', type: 'string', value: '2.1' },
        { key: 'w3c.tracestate', type: 'string', value: 'ot=th:8' },
        { key: 'error', type: 'bool', value: true },
      ],
      logs: [
        {
          timestamp: 1793707200000900,
          fields: [
            { key: 'event', type: 'string', value: 'gen_ai.choice' },
            { key: 'index', type: 'int64', value: 0 },
          ],
        },
      ],
    },
  ],
};

export const observation = {
  id: 'b7ad6b7169203331',
  traceId: TRACE_ID,
  parentObservationId: null,
  type: 'GENERATION',
  name: 'answer',
  startTime: '2026-11-03T12:00:00.250Z',
  endTime: '2026-11-03T12:00:01.000Z',
  level: 'DEFAULT',
  model: 'gpt-4o',
  usageDetails: { input: 20, input_cached_tokens: 100, output: 30, total: 150 },
  input: [{ role: 'user', content: 'Hello' }],
  metadata: JSON.stringify({ resourceAttributes: { 'service.name': 'writer' } }),
};
