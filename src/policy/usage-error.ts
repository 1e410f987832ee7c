/** Bad usage or bad input: exit status 2. Any other failure is exit status 1. */
export class UsageError extends Error {}
