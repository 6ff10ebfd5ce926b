import { useMutation, useQueryClient } from '@tanstack/react-query';
import { type ComponentProps, type ReactNode, use, useEffect, useId, useRef, useState } from 'react';
import { hasErrorCode } from '../api/http.js';
import { SessionContext } from '../shell/session.js';
import { Notice } from './states.js';
import { formatValidationMessage } from './validation-message.js';

interface LabelProps {
  label: string;
  hint?: ReactNode;
}

function Field({ label, hint, children }: LabelProps & { children(ids: object): ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, 'aria-describedby': hint ? `${id}-hint` : undefined })}
      {hint && (
        <p id={`${id}-hint`} className="muted small">
          {hint}
        </p>
      )}
    </div>
  );
}

export const Input = ({ label, hint, ...props }: LabelProps & ComponentProps<'input'>) => (
  <Field label={label} hint={hint}>
    {(ids) => <input autoComplete="off" {...ids} {...props} />}
  </Field>
);

export const TextArea = ({ label, hint, ...props }: LabelProps & ComponentProps<'textarea'>) => (
  <Field label={label} hint={hint}>
    {(ids) => <textarea rows={3} maxLength={4000} {...ids} {...props} />}
  </Field>
);

export const Select = ({ label, hint, ...props }: LabelProps & ComponentProps<'select'>) => (
  <Field label={label} hint={hint}>
    {(ids) => <select {...ids} {...props} />}
  </Field>
);

/** A radio button or checkbox with a label and a hint that describes its effect. */
export function Choice({ label, hint, ...props }: LabelProps & ComponentProps<'input'>) {
  const id = useId();
  return (
    <label className="choice">
      <input type="radio" aria-label={label} aria-describedby={hint ? id : undefined} {...props} />
      <span>
        <strong>{label}</strong>
        {hint && <small id={id}>{hint}</small>}
      </span>
    </label>
  );
}

/** Returns a field of the submitted form, trimmed, or an empty string if it is absent. */
export type FieldGetter = (name: string) => string;

interface FormProps<Result> {
  submitLabel: string;
  /** Makes the first submit show this content. The next one confirms it, unless a field has changed. */
  onPreview?(getField: FieldGetter, data: FormData): Promise<ReactNode>;
  onSubmit(getField: FieldGetter, data: FormData): Promise<Result>;
  onDone?(result: Result): void;
  /** Shown after a successful submit. */
  successContent?: string;
  disabled?: boolean;
  secondary?: boolean;
  secondaryAction?: ReactNode;
  children?: ReactNode;
}

const useCanWrite = (): boolean => use(SessionContext)?.role !== 'viewer';

function formatFormError(error: Error, form: HTMLFormElement | null): string {
  if (hasErrorCode(error, 'unauthenticated') && form?.closest('.shell'))
    return 'This was not sent, because the session had ended. Send it again.';
  if (!hasErrorCode(error, 'invalid')) return error.message;
  return formatValidationMessage(error.message, (name) =>
    (form?.elements.namedItem(name) as HTMLInputElement | null)?.labels?.[0]?.textContent.replace(' (optional)', ''),
  );
}

/** Allows one submit at a time, shows errors inline, and invalidates all queries afterwards. A viewer cannot submit. */
export function Form<Result>({
  submitLabel,
  onPreview,
  onSubmit,
  onDone,
  successContent,
  disabled,
  secondary,
  secondaryAction,
  children,
}: FormProps<Result>) {
  const queryClient = useQueryClient();
  const formRef = useRef<HTMLFormElement>(null);
  // `isPending` changes only on the next render, which a double click can precede.
  const isSubmitting = useRef(false);
  const editCount = useRef(0);
  const [preview, setPreview] = useState<ReactNode>();
  const needsPreview = onPreview !== undefined && preview === undefined;
  const {
    mutate,
    isPending,
    data: outcome,
    error,
  } = useMutation({
    async mutationFn(data: FormData) {
      const getField: FieldGetter = (name) => String(data.get(name) ?? '').trim();
      if (!needsPreview) return { result: await onSubmit(getField, data) };
      const previewedEditCount = editCount.current;
      const content = await onPreview(getField, data);
      if (editCount.current === previewedEditCount) setPreview(content);
      return null;
    },
    async onSettled(submitted) {
      // An error may also mean that the page is stale.
      if (submitted !== null) await queryClient.invalidateQueries();
      isSubmitting.current = false;
    },
  });
  if (!useCanWrite())
    return (
      children && (
        <fieldset disabled className="stack">
          {children}
        </fieldset>
      )
    );
  return (
    <form
      ref={formRef}
      className="stack"
      onChange={() => {
        editCount.current += 1;
        setPreview(undefined);
      }}
      onSubmit={(event) => {
        event.preventDefault();
        if (isSubmitting.current) return;
        isSubmitting.current = true;
        mutate(new FormData(event.currentTarget), {
          onSuccess: (submitted) => submitted && onDone?.(submitted.result),
        });
      }}
    >
      {children}
      {preview && (
        <div className="stack" role="status">
          {preview}
        </div>
      )}
      {error && (
        <Notice tone="bad" role="alert">
          {formatFormError(error, formRef.current)}
        </Notice>
      )}
      {outcome && successContent && (
        <Notice tone="good" role="status">
          {successContent}
        </Notice>
      )}
      <div className="row">
        <button
          type="submit"
          className={secondary ? 'button' : 'button primary'}
          disabled={disabled}
          aria-busy={isPending}
          // The second click of a double click must not confirm a preview that the first one opened.
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          {isPending ? 'Working…' : needsPreview ? 'Preview' : submitLabel}
        </button>
        {secondaryAction}
      </div>
    </form>
  );
}

function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ReactNode }) {
  const dialogRef = useRef<HTMLDialogElement>(null);
  useEffect(() => dialogRef.current?.showModal(), []);
  return (
    <dialog ref={dialogRef} aria-label={title} onClose={onClose}>
      <div className="stack">
        <h2>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

interface DialogActionProps<Result> extends Pick<FormProps<Result>, 'submitLabel' | 'onPreview' | 'children'> {
  label: ReactNode;
  title: string;
  /** CSS classes of the button that opens the dialog. */
  buttonClass?: string;
  disabled?: boolean;
  /** Shown in the dialog after a successful submit. If absent, the dialog closes. */
  successContent?: ReactNode | ((result: Result) => ReactNode);
  onSubmit(getField: FieldGetter, data: FormData): Promise<Result>;
}

/** A button that opens a form in a dialog. */
export function DialogAction<Result>({
  label,
  title,
  buttonClass = '',
  disabled,
  successContent,
  ...form
}: DialogActionProps<Result>) {
  const [open, setOpen] = useState(false);
  const [resultContent, setResultContent] = useState<ReactNode>();
  const buttonRef = useRef<HTMLButtonElement>(null);
  function closeDialog() {
    setOpen(false);
    setResultContent(undefined);
    requestAnimationFrame(() => buttonRef.current?.focus());
  }
  const handleResult = (result: Result) =>
    successContent
      ? setResultContent(typeof successContent === 'function' ? successContent(result) : successContent)
      : closeDialog();
  if (!useCanWrite()) return null;
  return (
    <>
      <button
        ref={buttonRef}
        type="button"
        className={`button ${buttonClass}`}
        disabled={disabled}
        aria-haspopup="dialog"
        onClick={() => setOpen(true)}
      >
        {label}
      </button>
      {open && (
        <Dialog title={title} onClose={closeDialog}>
          {resultContent ? (
            <>
              <div className="stack" role="status">
                {resultContent}
              </div>
              <div>
                {/* biome-ignore lint/a11y/noAutofocus: the button that had the focus is gone */}
                <button type="button" className="button primary" autoFocus onClick={closeDialog}>
                  Done
                </button>
              </div>
            </>
          ) : (
            <Form
              {...form}
              onDone={handleResult}
              secondaryAction={
                <button type="button" className="button ghost" onClick={closeDialog}>
                  Cancel
                </button>
              }
            />
          )}
        </Dialog>
      )}
    </>
  );
}
