import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Starts an empty in-memory Postgres. It has no authentication, so it listens on a Unix socket in a private directory.
 */
export async function startPglite(parentDirectory: string): Promise<{ url: string; close(): Promise<void> }> {
  const [{ PGlite }, { PGLiteSocketServer }] = await Promise.all([
    import('@electric-sql/pglite'),
    import('@electric-sql/pglite-socket'),
  ]);
  const socketDirectory = mkdtempSync(join(parentDirectory, 'p'));
  const db = await PGlite.create();
  await db.exec("set timezone = 'UTC'");
  const server = new PGLiteSocketServer({ db, path: join(socketDirectory, '.s.PGSQL.5432'), maxConnections: 100 });
  await server.start();
  return {
    url: `postgresql://postgres@localhost:5432/postgres?sslmode=disable&host=${encodeURIComponent(socketDirectory)}`,
    async close() {
      await server.stop();
      await db.close();
    },
  };
}
