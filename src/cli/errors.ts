import { hasStatus, messageOf } from '../kube/errors.ts';

export function describeFailure(error: unknown): string {
  if (hasStatus(error, 401)) return `the API server did not accept the credentials: ${error.message}`;
  const isRbac = hasStatus(error, 403) && error.message.includes(' cannot ');
  return isRbac ? `missing permission: ${error.message}` : messageOf(error);
}
