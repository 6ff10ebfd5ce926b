import type { AttributeValue } from '../../formats/span.js';
import { parseFields, parseName, parseText } from '../attribute-values.js';
import {
  type Dialect,
  formatTemplateName,
  reportUnknownUsage,
  type SpanRole,
  setReranker,
  setRole,
} from '../dialect.js';
import { mapContentBySpanKind } from '../message-attributes.js';
import { readResponse } from '../provider-response.js';
import { classifyUsageName, isCountName } from '../usage-names.js';

const ROLES = new Map<string | undefined, SpanRole>([
  ['LLM', 'model'],
  ['CHAT_MODEL', 'model'],
  ['EMBEDDING', 'model'],
  ['AGENT', 'agent'],
  ['TOOL', 'tool'],
  ['RETRIEVER', 'retrieval'],
  ['CHAIN', 'other'],
]);

/** MLflow writes every attribute as JSON, so a string arrives in quotes. */
const readQuotedString = (value: AttributeValue | undefined) => parseText(parseText(value)?.replace(/^"(.*)"$/, '$1'));

export const mlflow: Dialect = {
  name: 'mlflow',
  marker: /^mlflow\./,
  parse({ attributes, name }, parsedSpan) {
    const type = readQuotedString(attributes.get('mlflow.spanType'));
    setRole(parsedSpan, ROLES.get(type));
    if (parsedSpan.role === 'agent' || parsedSpan.role === 'tool') parsedSpan.entityName ??= name;
    parsedSpan.embedding ||= type === 'EMBEDDING';
    parsedSpan.provider ??= readQuotedString(attributes.get('mlflow.llm.provider'));
    parsedSpan.requestModel ??= readQuotedString(attributes.get('mlflow.llm.model'));
    const prompt = parseFields(
      /\{[^}]*\}/.exec(parseText(attributes.get('mlflow.linkedPrompts'))?.slice(0, 1000) ?? '')?.[0],
    );
    parsedSpan.template ??= formatTemplateName(parseText(prompt?.name), parseName(prompt?.version));

    if (type === 'RERANKER') setReranker(parsedSpan, parsedSpan.requestModel, name);

    const { counts } = parsedSpan;
    for (const [key, value] of Object.entries(parseFields(attributes.get('mlflow.chat.tokenUsage')) ?? {})) {
      const count = classifyUsageName(key);
      if (isCountName(count)) counts.record(count, value);
      else if (count === 'unknown') reportUnknownUsage(parsedSpan, `mlflow.chat.tokenUsage.${key}`, value);
    }
    if (parsedSpan.role !== 'model') return;
    // Versions differ on whether Claude's input includes cache. Only the provider's own response resolves that.
    readResponse(parsedSpan, attributes.get('mlflow.spanOutputs'));
  },
  content: [
    {
      rank: 110,
      keys: /^mlflow\.(span(In|Out)puts|chat\.tools)$/,
      read: (attributes) => ({
        ...mapContentBySpanKind(
          attributes.get('mlflow.spanType'),
          attributes.get('mlflow.spanInputs'),
          attributes.get('mlflow.spanOutputs'),
        ),
        tools: attributes.get('mlflow.chat.tools'),
      }),
    },
  ],
};
