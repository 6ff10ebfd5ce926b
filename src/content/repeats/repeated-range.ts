/** The words in [`from`, `to`), which repeat an earlier part of the same text. */
export interface RepeatedRange {
  from: number;
  to: number;
}

/** A shorter repeat inside one text is treated as a table row or a log line, and is not counted. */
export const MIN_COPY_TOKENS = 80;
