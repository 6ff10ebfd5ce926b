import { useMutation } from '@tanstack/react-query';
import {
  Activity,
  Bell,
  Building2,
  CalendarCheck,
  ChartColumn,
  ChartColumnStacked,
  DatabaseZap,
  Euro,
  ExternalLink,
  Gavel,
  Inbox,
  KeyRound,
  Layers,
  ListChecks,
  LogOut,
  type LucideIcon,
  Menu,
  ReceiptText,
  Ruler,
  ShieldAlert,
  Tags,
  UserCheck,
  Users,
  Waypoints,
  Workflow,
} from 'lucide-react';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Link, NavLink, Outlet, ScrollRestoration, useLocation } from 'react-router';
import { formatRoleId } from '../../common/api-request.js';
import { usePendingCases } from '../cases/status.js';
import { Badge } from '../ui/layout.js';
import { Principal } from '../ui/principal.js';
import { Notice } from '../ui/states.js';
import { formatRole, signOut, switchRole, useCurrentUser } from './session.js';
import { ThemeButton } from './theme.js';

function NavItem({ to, icon: Icon, children }: { to: string; icon: LucideIcon; children: ReactNode }) {
  return (
    <NavLink className="nav-link" to={to}>
      <Icon /> {children}
    </NavLink>
  );
}

function Navigation() {
  const { isOperator, seesAll, temporalUiUrl } = useCurrentUser();
  const pendingCount = usePendingCases().length;
  const countBadge = pendingCount > 0 && (
    <Badge tone="warn">
      {pendingCount}
      <span className="visually-hidden"> waiting for you</span>
    </Badge>
  );
  return (
    <nav aria-label="Main">
      <NavItem to="/" icon={ChartColumn}>
        Overview
      </NavItem>
      <NavItem to="/explorer" icon={ChartColumnStacked}>
        Explorer
      </NavItem>
      <NavItem to="/cases" icon={Inbox}>
        Cases {!isOperator && countBadge}
      </NavItem>
      <NavItem to="/findings" icon={ShieldAlert}>
        Findings
      </NavItem>
      <NavItem to="/statements" icon={ReceiptText}>
        Statements
      </NavItem>
      <NavItem to="/flows" icon={Waypoints}>
        Who causes what
      </NavItem>
      <NavItem to="/baselines" icon={Ruler}>
        Baselines
      </NavItem>
      {isOperator && (
        <>
          <p className="nav-heading">Operate</p>
          <NavItem to="/rulings" icon={Gavel}>
            Rulings {countBadge}
          </NavItem>
          <NavItem to="/month-end" icon={CalendarCheck}>
            Month end
          </NavItem>
        </>
      )}
      <NavItem to="/health" icon={Activity}>
        Data health
      </NavItem>
      {temporalUiUrl && (
        <a className="nav-link" href={temporalUiUrl} target="_blank" rel="noreferrer">
          <Workflow /> Temporal UI <ExternalLink />
        </a>
      )}
      <p className="nav-heading">Set up</p>
      {isOperator ? (
        <>
          <NavItem to="/principals" icon={Users}>
            Principals
          </NavItem>
          <NavItem to="/departments" icon={Building2}>
            Departments
          </NavItem>
          <NavItem to="/rates" icon={Tags}>
            Rates
          </NavItem>
          {isOperator && (
            <NavItem to="/sources" icon={DatabaseZap}>
              Sources
            </NavItem>
          )}

          <NavItem to="/pools" icon={Layers}>
            Pools
          </NavItem>
          <NavItem to="/exchange-rates" icon={Euro}>
            Exchange rates
          </NavItem>
        </>
      ) : (
        !seesAll && (
          <NavItem to="/standing-answers" icon={ListChecks}>
            Standing answers
          </NavItem>
        )
      )}
      <NavItem to="/notifications" icon={Bell}>
        Notifications
      </NavItem>
      {isOperator && (
        <NavItem to="/access" icon={UserCheck}>
          Access and audit
        </NavItem>
      )}
      <NavItem to="/keys" icon={KeyRound}>
        Keys
      </NavItem>
    </nav>
  );
}

function AccountMenu() {
  const user = useCurrentUser();
  const { actor, roles = [] } = user;
  const { mutate, error } = useMutation({ mutationFn: signOut });
  return (
    <div className="account stack tight">
      <p>
        <span className="visually-hidden">Signed in as </span>
        {user.canWrite ? <Principal name={user.party} /> : formatRole(user)}
      </p>
      {roles.length > 0 && <p className="muted small">{actor}</p>}
      {roles.length > 1 && (
        <select
          className="picker"
          aria-label="Act as"
          value={formatRoleId(user)}
          onChange={(event) => switchRole(event.target.value)}
        >
          {roles.map((role) => (
            <option key={formatRoleId(role)} value={formatRoleId(role)}>
              {formatRole(role)}
            </option>
          ))}
        </select>
      )}
      <div className="row space-between">
        <button type="button" className="button small" onClick={() => mutate()}>
          <LogOut /> Sign out
        </button>
        <ThemeButton />
      </div>
      {error && (
        <Notice tone="bad" role="alert">
          You are still signed in. {error.message}
        </Notice>
      )}
    </div>
  );
}

export function Shell() {
  const { pathname, key } = useLocation();
  // The mobile menu is open only for the history entry in which it was opened.
  const [menuLocationKey, setMenuLocationKey] = useState<string>();
  const isMenuOpen = menuLocationKey === key;
  const mainRef = useRef<HTMLElement>(null);
  const previousPathname = useRef(pathname);
  useEffect(() => {
    if (previousPathname.current !== pathname) mainRef.current?.focus({ preventScroll: true });
    previousPathname.current = pathname;
  }, [pathname]);
  return (
    <div className="shell">
      <header className="sidebar">
        <button type="button" className="skip button" onClick={() => mainRef.current?.focus()}>
          Skip to the content
        </button>
        <div className="sidebar-inner">
          <div className="row space-between">
            <Link className="brand" to="/">
              <img src="/logo.svg" alt="" width={24} height={24} /> Spanledger
            </Link>
            <button
              type="button"
              className="button ghost menu-button"
              aria-expanded={isMenuOpen}
              onClick={() => setMenuLocationKey(isMenuOpen ? undefined : key)}
            >
              <Menu /> Menu
            </button>
          </div>
          <div className="menu" data-open={isMenuOpen}>
            <Navigation />
            <AccountMenu />
          </div>
        </div>
      </header>
      <main ref={mainRef} tabIndex={-1}>
        <Outlet />
      </main>
      <ScrollRestoration />
    </div>
  );
}
