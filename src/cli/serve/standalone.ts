import { messageOf } from '../../kube/errors.ts';
import { UsageError } from '../../policy/usage-error.ts';
import { fileContext } from '../../state/file-context.ts';
import { ensureCertificateIn } from '../../tls/directory.ts';
import { pollCertificate } from '../../tls/poll.ts';
import { ruleMistakes } from '../../diagnosis/rules.ts';
import { describeAll } from '../../diagnosis/wording/table.ts';
import { loadPolicyFiles } from '../../manifests/policy-files.ts';
import type { ServeFlags } from './flags.ts';
import type { Mode, Runtime } from './mode.ts';

const EXPIRY_CHECK_MS = 3_600_000;

export async function standaloneMode(flags: ServeFlags, { log, now, certificate }: Runtime): Promise<Mode> {
  const { policies, operatorPod } = await loadPolicyFiles(flags);
  for (const { reason, message } of describeAll(ruleMistakes(policies))) log.warn({ reason }, message);
  for (const { id, unknownAfter } of policies.gates) {
    if (unknownAfter.length > 0)
      log.warn({ policy: id, unknownAfter }, 'spec.after names a gate that is missing or not active');
  }
  const { host = '0.0.0.0', certDir } = flags;
  const names = [
    ...new Set(['localhost', '127.0.0.1', ...(['0.0.0.0', '::', ''].includes(host) ? [] : [host])]),
  ];
  return {
    admission: fileContext(policies, operatorPod),
    ready: Promise.resolve(),
    makeCertificates: () =>
      pollCertificate(
        certificate,
        () => ensureCertificateIn(certDir, names, now()),
        EXPIRY_CHECK_MS,
        log,
      ).catch((error) => {
        throw new UsageError(
          `cannot keep certificates in ${certDir}: ${messageOf(error)}. Choose another --cert-dir`,
        );
      }),
    run: () => Promise.resolve(),
    defaultShutdownDelayMs: 0,
  };
}
