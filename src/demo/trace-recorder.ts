import type { AttributeValue, Span } from '../formats/span.js';
import type { Random } from './random.js';

type Attributes = Record<string, AttributeValue | undefined>;

export interface Service {
  principal: string;
  name: string;
}

export interface Model {
  provider: string;
  name: string;
}

export interface ModelUsage {
  /** Includes the cached tokens. */
  input: number;
  cached?: number;
  output: number;
  /** The input tokens that the agent declares. */
  declared?: number;
  attributes?: Attributes;
}

const SCOPE = { name: 'spanledger.demo', version: '' };
const resources = new WeakMap<Service, Span['resource']>();

function getResource(service: Service): Span['resource'] {
  return resources.getOrInsertComputed(
    service,
    () => new Map(Object.entries({ 'service.namespace': service.principal, 'service.name': service.name })),
  );
}

export const createMessage = (role: string, content: string) => ({ role, parts: [{ type: 'text', content }] });

/**
 * Records one trace as OpenTelemetry GenAI spans. Steps run sequentially, each as a child of the current agent span.
 */
export class TraceRecorder {
  readonly spans: Span[] = [];
  readonly #traceId: string;
  readonly #openSpans: { spanId: string; service: Service }[] = [];

  constructor(
    readonly random: Random,
    private nowUs: number,
  ) {
    this.#traceId = random.hex(32);
  }

  /** `forwardedTokens` is the number of tokens that the agent passes to the agents that it calls. */
  recordAgent(service: Service, steps: () => void, forwardedTokens?: number): void {
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': service.name,
      'spanledger.context.forwarded_tokens': forwardedTokens,
    };
    this.#record(`invoke_agent ${service.name}`, attributes, steps, service);
  }

  recordCall({ provider, name }: Model, { input, cached = 0, output, declared, attributes }: ModelUsage): void {
    const operation = output === 0 ? 'embeddings' : 'chat';
    const spanAttributes = {
      'gen_ai.operation.name': operation,
      'gen_ai.provider.name': provider,
      'gen_ai.request.model': name,
      'gen_ai.response.id': this.random.hex(24),
      'gen_ai.usage.input_tokens': input,
      'gen_ai.usage.cache_read.input_tokens': cached,
      'gen_ai.usage.uncached_input_tokens': cached ? input - cached : undefined,
      'gen_ai.usage.output_tokens': output,
      'spanledger.context.declared_tokens': declared,
      ...attributes,
    };
    this.#record(`${operation} ${name}`, spanAttributes, this.#createDelay(200 + output * 6 + input / 40));
  }

  recordRetrieval(source: string, documents?: string[]): void {
    const retrievedDocuments = documents?.map((content, index) => ({ id: `${source}-${index + 1}`, content }));
    const attributes = {
      'gen_ai.operation.name': 'retrieval',
      'gen_ai.retrieval.documents': retrievedDocuments && JSON.stringify(retrievedDocuments),
    };
    this.#record(`retrieval ${source}`, attributes, this.#createDelay(this.random.integer(80, 900)));
  }

  /** Records a tool call that `owner` executes and that returns `forwardedTokens` tokens. */
  recordTool(owner: Service, name: string, forwardedTokens: number, input?: object): void {
    const attributes = {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': name,
      'gen_ai.tool.call.arguments': input && JSON.stringify(input),
      'spanledger.context.forwarded_tokens': forwardedTokens,
    };
    this.#record(`execute_tool ${name}`, attributes, this.#createDelay(this.random.integer(40, 600)), owner);
  }

  #createDelay(durationMs: number): () => void {
    return () => {
      this.nowUs += Math.round(durationMs * 1000);
    };
  }

  #record(name: string, attributes: Attributes, work: () => void, owner?: Service): void {
    const parent = this.#openSpans.at(-1);
    const service = owner ?? (parent?.service as Service);
    const spanId = this.random.hex(16);
    const startUs = this.nowUs + 1000 * this.random.integer(2, 30);
    this.nowUs = startUs;
    this.#openSpans.push({ spanId, service });
    work();
    this.#openSpans.pop();
    this.nowUs += 1000;
    const definedAttributes = Object.entries(attributes).filter(
      (entry): entry is [string, AttributeValue] => entry[1] !== undefined,
    );
    this.spans.push({
      traceId: this.#traceId,
      spanId,
      parentSpanId: parent?.spanId,
      name,
      kind: 1,
      startUs,
      endUs: this.nowUs,
      failed: false,
      traceState: undefined,
      attributes: new Map(definedAttributes),
      events: [],
      links: [],
      resource: getResource(service),
      scope: SCOPE,
    });
  }
}
