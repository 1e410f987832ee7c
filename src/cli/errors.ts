import { hasStatus, messageOf } from '../kube/errors.ts';

/** Keeps text from a file or a cluster from acting on a terminal. */
export function printable(text: string): string {
  return text.replaceAll(
    /[^\P{Cc}\n\t]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function describeFailure(error: unknown): string {
  if (hasStatus(error, 401)) return `the API server did not accept the credentials: ${error.message}`;
  const isRbac = hasStatus(error, 403) && error.message.includes(' cannot ');
  return isRbac ? `missing permission: ${error.message}` : messageOf(error);
}
