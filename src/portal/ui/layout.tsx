import { ChevronLeft } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { Link } from 'react-router';

interface PageProps {
  title: string;
  badge?: ReactNode;
  description?: ReactNode;
  back?: { to: string; label: string };
  actions?: ReactNode;
  children: ReactNode;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Spanledger`;
  }, [title]);
}

export function Page({ title, badge, description, back, actions, children }: PageProps) {
  useTitle(title);
  return (
    <div className="stack">
      <div className="page-header">
        <div className="page-title">
          {back && (
            <Link className="back small" to={back.to}>
              <ChevronLeft /> {back.label}
            </Link>
          )}
          <div className="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

interface CardProps {
  title?: string;
  description?: ReactNode;
  actions?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Card({ title, description, actions, className = '', children }: CardProps) {
  return (
    <section className={`card stack ${className}`} aria-label={title}>
      {title && (
        <div className="card-header">
          <div>
            <h2>{title}</h2>
            {description && <p className="muted small">{description}</p>}
          </div>
          {actions && <div className="row">{actions}</div>}
        </div>
      )}
      {children}
    </section>
  );
}

/** One headline figure, inside a `<dl className="stats">`. */
export function Stat({ label, note, children }: { label: ReactNode; note?: ReactNode; children: ReactNode }) {
  return (
    <div className="card">
      <dt>{label}</dt>
      <dd className="stat-value tabular-nums">{children}</dd>
      {note && <dd className="muted small">{note}</dd>}
    </div>
  );
}

/** One labelled value, inside a `<dl className="description-list">`. */
export function DescriptionItem({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

export function Badge({ tone = 'plain', children }: { tone?: Tone | 'held' | 'quarantined'; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** Renders text from the API, in which backticks mark code. */
export function TextWithCode({ text }: { text: string }) {
  // biome-ignore lint/suspicious/noArrayIndexKey: the segments of one string are never reordered
  return text.split('`').map((segment, index) => (index % 2 ? <code key={index}>{segment}</code> : segment));
}
