import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Clock } from '../../kube/timing.ts';
import type { ReviewerDependencies } from '../../server/reviewer.ts';
import type { processMetrics } from './process-metrics.ts';
import type { CertificateKeeper, ServingCertificate } from '../../tls/serving-certificate.ts';

/** What `serve` builds once and hands down. */
export interface Runtime {
  log: Logger;
  now: Clock;
  registry: Registry;
  metrics: ReturnType<typeof processMetrics>;
  certificate: ServingCertificate;
}

/** What differs between running standalone and in a cluster. */
export interface Mode {
  admission: ReviewerDependencies['admission'];
  isStandingBy?: ReviewerDependencies['isStandingBy'];
  /** Resolves once admission gives correct answers. */
  ready: Promise<unknown>;
  /** Used unless the user brings a certificate. */
  makeCertificates(): Promise<CertificateKeeper>;
  /** Background work. Writing ends with `terminating`; the caches stay current until `stopped`. */
  run(signals: { terminating: AbortSignal; stopped: AbortSignal }): Promise<void>;
  defaultShutdownDelayMs: number;
}
