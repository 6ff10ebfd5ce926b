import { type Kysely, sql } from 'kysely';

/** Single sign-on, viewers, the audit trail, each principal's notifications, and contests of one statement line. */
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table holds add contested_charges jsonb, add superseded boolean not null default false;

    alter table keys
      drop constraint keys_role_check,
      drop constraint keys_check,
      add check (role in ('principal', 'send-only', 'collector', 'viewer', 'operator')),
      add check (role = 'viewer' or (principal is not null) = (role in ('principal', 'send-only')));

    create sequence user_numbers;
    create table users (
      id text primary key default 'U' || nextval('user_numbers'),
      issuer text not null,
      subject text not null,
      name text not null,
      unique (issuer, subject)
    );

    create table group_roles (
      id integer primary key generated always as identity,
      group_name text not null,
      role text not null check (role in ('principal', 'viewer', 'operator')),
      principal text references principals,
      created_at timestamptz not null default now(),
      created_by text not null,
      check (role = 'viewer' or (principal is not null) = (role = 'principal'))
    );
    create unique index one_group_role on group_roles (group_name, role, coalesce(principal, ''));

    alter table sessions
      alter key_id drop not null,
      add user_id text references users,
      add groups text[],
      add groups_expire_at timestamptz,
      -- Encrypted with the session secret, which only the browser has.
      add refresh_token text,
      add check ((key_id is null) <> (user_id is null));

    create table audit_entries (
      id bigint primary key generated always as identity,
      at timestamptz not null default now(),
      subject text not null,
      actor text not null,
      role text,
      principal text,
      address text,
      action text not null,
      details jsonb not null
    );
    create trigger append_only before update or delete or truncate on audit_entries execute function refuse_change();

    alter table webhooks
      drop constraint webhooks_format_check,
      add check (format in ('standard', 'slack', 'email')),
      add principal text references principals,
      add public_only boolean not null default false,
      add disabled_at timestamptz;
  `.execute(db);
}
