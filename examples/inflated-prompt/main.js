import { createPlanner, createRetriever, createWriter } from './agents.js';
import { createTracerProvider } from './telemetry.js';

const missingVariables = ['OTEL_EXPORTER_OTLP_ENDPOINT', 'PLANNER_KEY', 'RETRIEVER_KEY', 'WRITER_KEY'].filter(
  (name) => !process.env[name],
);
if (missingVariables.length > 0) {
  console.error(`Set ${missingVariables.join(', ')}. examples/README.md shows how.`);
  process.exit(2);
}

const endpoint = process.env.OTEL_EXPORTER_OTLP_ENDPOINT;
const providers = {
  planner: createTracerProvider('planner', endpoint, process.env.PLANNER_KEY),
  retriever: createTracerProvider('retriever', endpoint, process.env.RETRIEVER_KEY),
  writer: createTracerProvider('writer', endpoint, process.env.WRITER_KEY),
};

const write = createWriter(providers.writer.getTracer('writer'));
const retrieve = createRetriever(providers.retriever.getTracer('retriever'), write);
const plan = createPlanner(providers.planner.getTracer('planner'), retrieve);
const traceId = await plan();

for (const [principal, provider] of Object.entries(providers)) {
  try {
    await provider.shutdown();
  } catch (error) {
    console.error(`The ${principal}'s spans did not reach ${endpoint}: ${error.message || error.code}`);
    process.exit(1);
  }
}
console.log(`Sent trace ${traceId}. Run "spanledger reconcile" to see the claim against the retriever.`);
