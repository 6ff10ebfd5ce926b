/**
 * Buffers a stream so that the caller can take any number of bytes at a time. It reads no further ahead than requested.
 */
export class ByteQueue {
  private readonly chunks: AsyncIterator<Buffer>;
  /** Read from the stream and not yet taken. */
  bytes: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>) {
    this.chunks = source[Symbol.asyncIterator]();
  }

  /** Reads until `bytes` holds at least `byteCount` bytes. Returns false if the stream ends first. */
  async fill(byteCount: number): Promise<boolean> {
    let { length } = this.bytes;
    if (length >= byteCount) return true;
    const parts = length > 0 ? [this.bytes] : [];
    while (length < byteCount) {
      const next = await this.chunks.next();
      if (next.done) break;
      parts.push(next.value);
      length += next.value.length;
    }
    this.bytes = parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
    return length >= byteCount;
  }

  take(byteCount: number): Buffer {
    const taken = this.bytes.subarray(0, byteCount);
    this.bytes = this.bytes.subarray(byteCount);
    return taken;
  }

  async *readRemaining(): AsyncIterable<Buffer> {
    while (await this.fill(1)) yield this.take(this.bytes.length);
  }
}

export async function* countStreamBytes(
  chunks: AsyncIterable<Buffer>,
  onBytes: (bytes: number) => void,
): AsyncIterable<Buffer> {
  for await (const chunk of chunks) {
    onBytes(chunk.length);
    yield chunk;
  }
}
