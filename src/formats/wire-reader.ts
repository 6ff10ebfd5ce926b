import { PbfReader } from 'pbf';
import { UserError } from '../common/errors.js';
import { Interner } from './interner.js';

const VARINT = 0;
const FIXED64 = 1;
const DELIMITED = 2;

const decodeUtf8 = (bytes: Buffer, start: number, end: number): string => bytes.toString(undefined, start, end);

// Separate interners, so that values and ids that never repeat do not evict the keys.
const keyInterner = new Interner(decodeUtf8);
const textInterner = new Interner(decodeUtf8);
const idInterner = new Interner((bytes, start, end) => bytes.toString('hex', start, end));

export const createCorruptProtobufError = (cause?: unknown): UserError =>
  new UserError('invalid', 'the OTLP protobuf is truncated or corrupt', { cause });

/** pbf trusts its input. This adds the checks that make a wrong length or wire type an error. */
export class WireReader extends PbfReader {
  readonly bytes: Buffer;

  constructor(body: Uint8Array) {
    const bytes = Buffer.from(body.buffer, body.byteOffset, body.byteLength);
    super(bytes);
    this.bytes = bytes;
  }

  /** The next field's number, or 0 when the message has ended exactly at `end`. */
  readFieldNumber(end: number): number {
    if (this.pos >= end) {
      if (this.pos > end) throw createCorruptProtobufError();
      return 0;
    }
    const tag = this.readVarint();
    if (tag < 8 || tag > 0xffffffff) throw createCorruptProtobufError();
    this.type = tag & 7;
    return tag >>> 3;
  }

  /** Steps into a length-delimited field of a message that ends at `limit`, and returns where the field ends. */
  enterField(limit: number): number {
    const end = this.readVarint() + this.pos;
    if (this.type !== DELIMITED || end > limit) throw createCorruptProtobufError();
    return end;
  }

  skipField(): void {
    this.skip(this.type);
  }

  readKey(limit: number): string {
    return this.readInterned(keyInterner, limit);
  }

  readText(limit: number): string {
    return this.readInterned(textInterner, limit);
  }

  readHexId(limit: number): string {
    return this.readInterned(idInterner, limit);
  }

  readBase64(limit: number): string {
    const end = this.enterField(limit);
    const text = this.bytes.toString('base64', this.pos, end);
    this.pos = end;
    return text;
  }

  readInteger(): number {
    if (this.type !== VARINT) throw createCorruptProtobufError();
    return this.readVarint(true);
  }

  readCheckedDouble(): number {
    if (this.type !== FIXED64) throw createCorruptProtobufError();
    return this.readDouble();
  }

  /** Nanoseconds exceed 2^53, so each 32-bit half is divided separately: 2^32 = 4,294,967 * 1000 + 296. */
  readTimeUs(): number {
    if (this.type !== FIXED64) throw createCorruptProtobufError();
    const low = this.readFixed32();
    const high = this.readFixed32();
    return high * 4_294_967 + Math.floor((high * 296 + low) / 1000);
  }

  private readInterned(interner: Interner, limit: number): string {
    const end = this.enterField(limit);
    const start = this.pos;
    this.pos = end;
    return interner.read(this.bytes, this.dataView, start, end);
  }
}
