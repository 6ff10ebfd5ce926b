import type { Attributes, AttributeValue } from '../../formats/span.js';
import { parseFields, parseText } from '../attribute-values.js';
import { type Dialect, type ParsedSpan, setRole } from '../dialect.js';
import { readUsageBlock } from '../provider-response.js';

const PYTHON_TO_JSON = new Map([
  ["'", '"'],
  ['None', 'null'],
  ['True', 'true'],
  ['False', 'false'],
]);

/** A usage block holds only names and numbers, so replacing these tokens converts its Python repr to JSON. */
const convertPythonRepr = (value: AttributeValue | undefined): AttributeValue | undefined =>
  typeof value === 'string'
    ? value.replace(/'|\b(?:None|True|False)\b/g, (word) => PYTHON_TO_JSON.get(word) ?? word)
    : value;

const DATED_MODEL = /\d{4}-?\d\d-?\d\d(?:-v[\d:]+)?$/;

/** Reads where LiteLLM sent the request, or that it answered from its cache. */
function readRoute(attributes: Attributes, parsedSpan: ParsedSpan): void {
  const parameters = parseFields(attributes.get('hidden_params'));
  if (parseText(parameters?.cache_key) || parameters?.cache_hit === true) parsedSpan.notes.push('cached-response');
  // Only the hostname is kept, because the rest of a base URL may contain a password.
  parsedSpan.host ??= URL.parse(parseText(parameters?.api_base) ?? '')?.hostname || undefined;
  const { requestModel, responseModel } = parsedSpan;
  const isProxy = ['metadata.requester_ip_address', 'metadata.user_api_key_hash'].some((key) =>
    parseText(attributes.get(key)),
  );
  if (!isProxy) return;
  parsedSpan.isGateway = true;
  // The proxy records the deployment as the request's model, and gives the client's alias as the response's.
  if (requestModel && responseModel && !DATED_MODEL.test(responseModel)) {
    parsedSpan.requestModel = responseModel;
    parsedSpan.responseModel = requestModel;
  }
}

export const liteLlm: Dialect = {
  name: 'litellm',
  scope: /^litellm$/,
  marker: /^metadata\.(usage_object|user_api_key_hash)$/,
  parse({ attributes, name }, parsedSpan) {
    if (name === 'raw_gen_ai_request') {
      // The provider's own response, under names such as `llm.openai.usage`. Only here is the served tier recorded.
      const getField = (suffix: string) =>
        [...attributes].find(([key]) => key.startsWith('llm.') && key.split('.')[2] === suffix)?.[1];
      parsedSpan.level = 'detail';
      parsedSpan.tier = parseText(getField('service_tier'));
      // The request and the response share these names, and only a response has usage.
      if (getField('usage') !== undefined) parsedSpan.responseModel = parseText(getField('model'));
      readUsageBlock(parsedSpan, convertPythonRepr(getField('usage')));
      return;
    }
    const type = parseText(attributes.get('llm.request.type'));
    if (name === 'litellm_request' || type !== undefined) setRole(parsedSpan, 'model');
    parsedSpan.embedding ||= type?.endsWith('embedding') ?? false;
    readUsageBlock(parsedSpan, convertPythonRepr(attributes.get('metadata.usage_object')));
    readRoute(attributes, parsedSpan);
  },
};
