import {
  type DatabaseConnection,
  PostgresAdapter,
  PostgresDialect,
  type PostgresDialectConfig,
  PostgresDriver,
  type TransactionSettings,
} from 'kysely';

/** Reads after a lock must see the latest commits, whatever the server's default isolation level is. */
class ReadCommittedDriver extends PostgresDriver {
  override beginTransaction(connection: DatabaseConnection, settings: TransactionSettings): Promise<void> {
    return super.beginTransaction(connection, {
      ...settings,
      isolationLevel: settings.isolationLevel ?? 'read committed',
    });
  }
}

/** Kysely's migration lock belongs to the session. `migrateDatabase` takes a transaction-level lock instead. */
class SessionlessAdapter extends PostgresAdapter {
  override async acquireMigrationLock(): Promise<void> {}
  override async releaseMigrationLock(): Promise<void> {}
}

/** Relies on no session state, which a pooler in transaction mode would hand to another client. */
export class LedgerDialect extends PostgresDialect {
  constructor(private readonly config: PostgresDialectConfig) {
    super(config);
  }

  override createDriver(): PostgresDriver {
    return new ReadCommittedDriver(this.config);
  }

  override createAdapter(): PostgresAdapter {
    return new SessionlessAdapter();
  }
}
