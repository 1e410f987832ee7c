{{- if .Values.tls.certManager.enabled }}
{{- $name := include "taintkeeper.name" . }}
{{- $namespace := quote .Release.Namespace }}
{{- if not .Values.tls.certManager.issuerRef }}
# A long-lived CA, so that renewing the serving certificate does not change the published bundle.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-root, namespace: {{ $namespace }}}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ $name }}-ca, namespace: {{ $namespace }}}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  secretTemplate:
    labels:
      {{- include "taintkeeper.selector" . | nindent 6 }}
  duration: 43800h
  # With the same key, a renewed CA still verifies the certificates that are in use.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-ca, namespace: {{ $namespace }}}
spec: {ca: {secretName: {{ $name }}-ca}}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "taintkeeper.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "taintkeeper.mountedSecret" . }}
  # cert-manager leaves a Secret behind, and uninstalling finds it by these labels.
  secretTemplate:
    labels:
      {{- include "taintkeeper.selector" . | nindent 6 }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef:
    {{- .Values.tls.certManager.issuerRef | default (dict "name" (printf "%s-ca" $name)) | toYaml | nindent 4 }}
{{- end }}
