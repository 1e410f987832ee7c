import { Counter, Gauge, type Registry } from 'prom-client';
import { expiryOf } from '../../tls/pem.ts';
import type { ServingCertificate } from '../../tls/serving-certificate.ts';

export function processMetrics(registry: Registry, certificate: ServingCertificate) {
  const registers = [registry];
  return {
    certificateExpiry: new Gauge({
      name: 'taintkeeper_certificate_expiry_timestamp_seconds',
      help: 'When the certificate that this replica serves expires.',
      registers,
      collect() {
        this.set(expiryOf(certificate.pair?.cert ?? '') / 1000);
      },
    }),
    watchErrors: new Counter({
      name: 'taintkeeper_watch_errors_total',
      help: 'Lists and watches that failed or went silent.',
      labelNames: ['resource'],
      registers,
    }),
  };
}
