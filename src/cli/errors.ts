import { hasStatus, messageOf } from '../kube/errors.ts';

export function isMissingPermission(error: unknown): boolean {
  return hasStatus(error, 403) && error.message.includes(' cannot ');
}

export function describeFailure(error: unknown): string {
  if (hasStatus(error, 401)) return `the API server did not accept the credentials: ${error.message}`;
  return isMissingPermission(error) ? `missing permission: ${messageOf(error)}` : messageOf(error);
}
