import { UserError } from '../../common/errors.js';
import { BatchBuilder, requireInvalidSpan } from '../batch.js';
import type { Document } from '../framing.js';
import type { Batch } from '../span.js';

/** Decodes documents that hold one JSON row per line. A row that is not a valid span is dead-lettered. */
export function decodeRows(documents: Document[], readRow: (row: never, builder: BatchBuilder) => void): Batch {
  const builder = new BatchBuilder();
  for (const { bytes } of documents) {
    for (const line of bytes.toString().split('\n')) {
      if (line === '') continue;
      builder.countRecord();
      try {
        readRow(JSON.parse(line) as never, builder);
      } catch (caught) {
        // The parser's message quotes the input, which may be prompt text.
        if (caught instanceof SyntaxError) throw new UserError('invalid', 'a row is truncated or malformed');
        builder.addDeadLetter('', '', requireInvalidSpan(caught).reason);
      }
    }
  }
  return builder.batch;
}
