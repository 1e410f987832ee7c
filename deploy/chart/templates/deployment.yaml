{{- $name := include "taintkeeper.name" . }}
{{- $secret := include "taintkeeper.mountedSecret" . }}
{{- $clientCa := .Values.tls.clientCaConfigMap }}
{{- $nodeSelector := deepCopy (.Values.nodeSelector | default dict) }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if not (hasKey $nodeSelector "kubernetes.io/os") }}
{{- $_ := set $nodeSelector "kubernetes.io/os" "linux" }}
{{- $withheld := list (get $annotations "taintkeeper.dev/not-inherited") "kubernetes.io/os" }}
{{- $_ := set $annotations "taintkeeper.dev/not-inherited" (compact $withheld | join ",") }}
{{- end }}
{{- /* Zones are an anti-affinity, since the scheduler applies no spread constraint to a node that lacks the label of one. */}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- if not .Values.topologySpreadConstraints }}
{{- $replicas := dict "matchLabels" (include "taintkeeper.selector" . | fromYaml) }}
{{- $term := dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" $replicas }}
{{- if semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version }}
{{- $_ := set $term "matchLabelKeys" (list "pod-template-hash") }}
{{- end }}
{{- $zones := dict "weight" 100 "podAffinityTerm" $term }}
{{- $apart := $affinity.podAntiAffinity | default dict }}
{{- $preferred := "preferredDuringSchedulingIgnoredDuringExecution" }}
{{- $_ := set $affinity "podAntiAffinity" (set $apart $preferred (append (get $apart $preferred | default list) $zones)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "taintkeeper.metadata" . | nindent 2 }}
  {{- if (.Values.backstop).enabled }}
  annotations:
    # For plan, whose cold start depends on it.
    taintkeeper.dev/backstop: "true"
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      # On the host network a surge pod needs a spare node for its ports, which there may not be.
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "taintkeeper.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $own := dict "taintkeeper.dev/ignore" "true" }}
        {{- merge $own (include "taintkeeper.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ .Values.priorityClassName | default $name }}
      # The Service's own link variable, TAINTKEEPER_PORT, would be read as a flag.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      nodeSelector:
        {{- toYaml $nodeSelector | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations:
        {{- include "taintkeeper.tolerations" . | nindent 8 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "taintkeeper.selector" . | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: taintkeeper
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            - --port={{ include "taintkeeper.port" . }}
            - --metrics-port={{ include "taintkeeper.metricsPort" . }}
            - --service-name={{ $name }}
            - --secret-name={{ $name }}-tls
            - --webhook-name={{ $name }}
            - --log-level={{ .Values.logLevel }}
            - --max-remediations={{ .Values.maxRemediations }}
            {{- if .Values.enableTaints }}
            - --enable-taints
            {{- end }}
            {{- if .Values.replaceNodes }}
            - --replace-nodes
            {{- end }}
            {{- if not .Values.repair }}
            - --no-repair
            {{- end }}
            {{- if $secret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            {{- if $clientCa }}
            - --client-ca=/client-ca/ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: TAINTKEEPER_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TAINTKEEPER_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ include "taintkeeper.port" . }}}
            - {name: metrics, containerPort: {{ include "taintkeeper.metricsPort" . }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if or $secret $clientCa }}
          volumeMounts:
            {{- if $secret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $clientCa }}
            - {name: client-ca, mountPath: /client-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- if $secret }}
        - {name: tls, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- if $clientCa }}
        - {name: client-ca, configMap: {name: {{ quote $clientCa }}}}
        {{- end }}
          {{- end }}
