import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { UserError } from '../common/errors.js';
import { mapConcurrently } from '../common/map-concurrently.js';
import { countStreamBytes } from './byte-queue.js';
import { type FileChunk, readFileChunks } from './chunks.js';
import { MIB } from './limits.js';

const STANDARD_INPUT = '-';

interface FileSource {
  path: string;
  /** Zero for a pipe. */
  bytes: number;
  /** Found by listing a directory. Such a file may be empty without causing an error. */
  fromDirectory: boolean;
}

export type ProgressCallback = (bytesRead: number, bytesTotal: number) => void;

/**
 * Reads files, directories and `-` (standard input), and yields the result of `processChunk` for each chunk, in order.
 * Up to `ahead` chunks are processed concurrently. Every path is checked before the first chunk is read.
 */
export async function* mapFiles<T extends { recordCount: number }>(
  paths: string[],
  processChunk: (piece: FileChunk) => Promise<T>,
  { onProgress, ahead = 1 }: { onProgress?: ProgressCallback | undefined; ahead?: number } = {},
): AsyncIterable<T> {
  const sources = await findSources(paths);
  const bytesTotal = sources.reduce((sum, source) => sum + source.bytes, 0);
  let bytesRead = 0;
  const onBytes = (bytes: number): void => {
    bytesRead += bytes;
    onProgress?.(bytesRead, Math.max(bytesRead, bytesTotal));
  };

  let totalRecordCount = 0;
  for (const { path, fromDirectory } of sources) {
    const stream = path === STANDARD_INPUT ? process.stdin : createReadStream(path, { highWaterMark: MIB });
    const before = { recordCount: totalRecordCount, bytesRead };
    try {
      for await (const result of mapConcurrently(
        readFileChunks(countStreamBytes(stream, onBytes)),
        processChunk,
        ahead,
      )) {
        totalRecordCount += result.recordCount;
        yield result;
      }
      if (totalRecordCount === before.recordCount && !fromDirectory) {
        throw new UserError('invalid', bytesRead === before.bytesRead ? 'it is empty' : 'the file contains no spans');
      }
    } catch (error) {
      throw toFileError(path === STANDARD_INPUT ? 'standard input' : path, error);
    } finally {
      stream.destroy();
    }
  }
  if (totalRecordCount === 0 && paths.length > 0)
    throw new UserError('invalid', `No spans were found in ${paths.join(', ')}`);
}

async function findSources(paths: string[]): Promise<FileSource[]> {
  const sources: FileSource[] = [];
  const visitedDirectories = new Set<string>();
  async function visit(path: string, fromDirectory: boolean): Promise<void> {
    let names: string[] = [];
    try {
      const stats = await stat(path);
      if (stats.isDirectory()) {
        // A symbolic link may point to a directory that was already visited.
        const realPath = await realpath(path);
        if (!visitedDirectories.has(realPath)) names = await readdir(path);
        visitedDirectories.add(realPath);
      } else if (stats.isFile() || !fromDirectory) sources.push({ path, bytes: stats.size, fromDirectory });
    } catch (error) {
      throw toFileError(path, error);
    }
    for (const name of names.sort()) if (!name.startsWith('.')) await visit(join(path, name), true);
  }
  for (const path of new Set(paths)) {
    if (path === STANDARD_INPUT) sources.push({ path, bytes: 0, fromDirectory: false });
    else await visit(path, false);
  }
  return sources;
}

function toFileError(file: string, error: unknown): unknown {
  const createError = (code: UserError['code'], cause: string) => new UserError(code, `Cannot read ${file}: ${cause}`);
  if (error instanceof UserError) return createError(error.code, error.message);
  const { code, errno } = error as NodeJS.ErrnoException;
  const description = errno === undefined ? undefined : getSystemErrorMap().get(errno)?.[1];
  return description ? createError(code === 'ENOENT' ? 'not_found' : 'invalid', description) : error;
}
