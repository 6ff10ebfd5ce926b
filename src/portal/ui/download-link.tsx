import { useMutation } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { API_PREFIX } from '../../common/api-request.js';
import { sendHttpRequest } from '../api/http.js';
import { Notice } from './states.js';

const OBJECT_URL_TTL_MS = 60_000;

/** A plain link could neither report an error nor send this tab's role. */
async function downloadFile(url: string): Promise<void> {
  const response = await sendHttpRequest({ method: 'GET', path: url.slice(API_PREFIX.length) }, {});
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await response.blob());
  link.download = /filename="(.+)"/.exec(response.headers.get('content-disposition') ?? '')?.[1] ?? '';
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_TTL_MS);
}

export function DownloadLink({ url, children }: { url: string; children: ReactNode }) {
  const { mutate, isPending, error } = useMutation({ mutationFn: downloadFile });
  return (
    <>
      <a
        className="button small"
        href={url}
        aria-busy={isPending}
        onClick={(event) => {
          event.preventDefault();
          if (!isPending) mutate(url);
        }}
      >
        <Download /> {children}
      </a>
      {error && (
        <Notice tone="bad" role="alert">
          The download failed. {error.message}
        </Notice>
      )}
    </>
  );
}
