import type { Call } from '../calls/types.js';

/** Providers downscale an image to a few thousand tokens at most. */
const MAX_IMAGE_TOKENS = 5000;
/** gpt-4o-mini counts 2,833 tokens for an image, plus 5,667 for each of up to 8 tiles. */
const MAX_GPT_4O_MINI_IMAGE_TOKENS = 48_169;

/** Returns the most input tokens that the attachments in a call's recorded messages can account for. */
export function getMaxAttachmentTokens({ content, requestModel, responseModel }: Call): number {
  if (!content?.attachments) return 0;
  const { images, files } = content.attachments;
  // A document, recording or video is billed by its length, which no span records.
  if (files > 0) return Number.POSITIVE_INFINITY;
  const isGpt4oMini = (responseModel ?? requestModel)?.includes('gpt-4o-mini');
  return images * (isGpt4oMini ? MAX_GPT_4O_MINI_IMAGE_TOKENS : MAX_IMAGE_TOKENS);
}
