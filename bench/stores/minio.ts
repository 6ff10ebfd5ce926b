import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { ENGINE_PATHS, findFreeAddress, startProgram } from './engines.js';

const BUCKET = 'telemetry';

/** Returns the key that the collector's S3 exporter gives an object, for a clock that shows `timeMs`. */
export function createExporterKey(prefix: string, timeMs: number, extension: string): string {
  const [year, month, day, hour, minute] = new Date(timeMs).toISOString().split(/[-T:]/);
  const partition = `year=${year}/month=${month}/day=${day}/hour=${hour}/minute=${minute}`;
  return `${prefix}/${partition}/traces_${randomUUID()}.${extension}`;
}

/** Starts MinIO on loopback, with one empty bucket. */
export async function startMinio() {
  const directory = mkdtempSync(join(tmpdir(), 'spanledger-minio-'));
  const [address, consoleAddress] = await Promise.all([findFreeAddress(), findFreeAddress()]);
  const endpoint = `http://${address}`;
  const credentials = { accessKeyId: 'spanledger', secretAccessKey: randomUUID() };
  const stop = await startProgram(
    ENGINE_PATHS.minio,
    ['server', '--quiet', '--address', address, '--console-address', consoleAddress, join(directory, 'data')],
    {
      HOME: directory,
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
      MINIO_ROOT_USER: credentials.accessKeyId,
      MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
    },
    `${endpoint}/minio/health/cluster`,
  );
  // Static credentials, a region and a defaults mode leave the client nothing to look up at a metadata address.
  const client = new S3Client({
    endpoint,
    credentials,
    region: 'us-east-1',
    defaultsMode: 'standard',
    forcePathStyle: true,
  });
  await client.send(new CreateBucketCommand({ Bucket: BUCKET }));
  return {
    endpoint,
    bucketUrl: `s3://${BUCKET}`,
    env: {
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    putObject: (key: string, body: Uint8Array, contentEncoding?: string) =>
      client.send(new PutObjectCommand({ Bucket: BUCKET, Key: key, Body: body, ContentEncoding: contentEncoding })),
    async [Symbol.asyncDispose]() {
      client.destroy();
      await stop();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
