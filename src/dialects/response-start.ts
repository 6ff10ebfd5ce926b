import type { Span } from '../formats/span.js';
import { isAbsent } from './attribute-values.js';

const FIRST_CHUNK = /first[._ ]?(chunk|token)|completion[._]start[._]time|(^|[._])ttft/i;
const CHUNK_EVENT = /\.chunk$|^new_token$/;

/** Whether a span records the arrival of a first chunk, under any emitter's name for it. */
export const hasFirstChunk = ({ attributes, events }: Span): boolean =>
  attributes
    .entries()
    .some(([key, value]) => FIRST_CHUNK.test(key) && !isAbsent(value) && value !== 0 && value !== -1) ||
  events.some(({ name }) => FIRST_CHUNK.test(name) || CHUNK_EVENT.test(name));
