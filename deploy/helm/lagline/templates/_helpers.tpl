{{/* Short enough for a suffix and a StatefulSet's revision hash within 63 characters. */}}
{{- define "lagline.name" -}}
{{- contains "lagline" .Release.Name | ternary .Release.Name (printf "%s-lagline" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "lagline.selector" -}}
app.kubernetes.io/name: lagline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "lagline.labels" -}}
{{ include "lagline.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes (list $ SUFFIX [EXTRA_LABELS]). */}}
{{- define "lagline.metadata" -}}
{{- $ := index . 0 -}}
name: {{ include "lagline.name" $ }}{{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "lagline.labels" $ | nindent 2 }}
  {{- range $key, $value := (gt (len .) 2 | ternary (last .) dict) }}
  {{ $key }}: {{ toString $value | quote }}
  {{- end }}
{{- end }}

{{- define "lagline.secret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-token" (include "lagline.name" .)) }}
{{- end }}

{{/* Takes (list $ ROLE). */}}
{{- define "lagline.config" -}}
{{- $ := index . 0 }}
{{- $role := index . 1 }}
{{- $values := index $.Values $role }}
{{- $config := dict "listen" (printf "0.0.0.0:%d" (int $values.port)) "state_dir" "/state" }}
{{- $_ := set $config "metrics" (dict "warmup" (printf "%ds" (mul 2 $.Values.monitoring.intervalSeconds))) }}
{{- $_ = set $config "auth" (dict "tokens" (list (dict "token_file" "/secrets/token"))) }}
{{- $_ = set $config "otlp" (deepCopy (default dict $.Values.otlp)) }}
{{- $pipelines := deepCopy (default dict $.Values.pipelines) }}
{{- if eq $role "agent" }}
  {{- $kubernetes := merge (dict "node" "${NODE_NAME}") (default dict $values.kubernetes) }}
  {{- if and $.Values.central.enabled $.Values.central.airbyte }}
    {{- $central := printf "http://%s.%s.svc:%d" (include "lagline.name" $) $.Release.Namespace (int $.Values.central.port) }}
    {{- $kubernetes = merge $kubernetes (dict "airbyte_agent" $central "airbyte_agent_token_file" "/secrets/token") }}
  {{- end }}
  {{- $_ = set $config "inputs" (dict "kubernetes" $kubernetes) }}
  {{- /* Every node would otherwise list every expected pipeline. */}}
  {{- if $.Values.central.enabled }}
    {{- range $pipelines }}{{ $_ = set . "expect" false }}{{ end }}
  {{- end }}
{{- else }}
  {{- $_ = set $config "inputs" (dict "postgres" $values.postgres) }}
  {{- if $.Values.agent.enabled }}
    {{- $nodes := printf "dns+http://%s-agents.%s.svc:%d" (include "lagline.name" $) $.Release.Namespace (int $.Values.agent.port) }}
    {{- $_ = set $config "cluster" (dict "node" "central" "peers" (list $nodes) "token_file" "/secrets/token") }}
  {{- end }}
  {{- with $values.powersync }}{{ $_ = set $config.inputs "powersync" . }}{{ end }}
  {{- with $values.airbyte }}
    {{- /* Connections keep the names that the nodes were told to give them, and all are in one namespace. */}}
    {{- $aliases := dig "aliases" dict (default dict $.Values.agent.kubernetes) }}
    {{- $servers := list }}
    {{- range . }}{{ $servers = append $servers (merge (deepCopy .) (dict "aliases" $aliases)) }}{{ end }}
    {{- $_ = set $config.inputs "airbyte" $servers }}
    {{- $_ = set $config "limits" (dict "pipelines" 2000 "pipelines_per_namespace" 1500) }}
  {{- end }}
{{- end }}
{{- $_ = set $config "pipelines" $pipelines }}
{{- mergeOverwrite $config (deepCopy (default dict $values.config)) | toYaml }}
{{- end }}

{{/* The pod template of either agent. Takes (list $ ROLE). The agent reloads its config, so a change rolls no pods. */}}
{{- define "lagline.pod" -}}
{{- $ := index . 0 }}
{{- $role := index . 1 }}
{{- $values := index $.Values $role }}
{{- $onNode := eq $role "agent" -}}
metadata:
  labels:
    {{- include "lagline.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
  annotations:
    lagline/ignore: "true"
spec:
  {{- if $onNode }}
  serviceAccountName: {{ include "lagline.name" $ }}
  {{- end }}
  automountServiceAccountToken: {{ $onNode }}
  enableServiceLinks: false
  securityContext:
    {{- if $onNode }}
    # Root with no capabilities: some runtimes write logs that only their owner can read, and a hostPath is root's.
    runAsUser: 0
    runAsGroup: 0
    {{- else }}
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    {{- end }}
    seccompProfile: {type: RuntimeDefault}
  {{- if $values.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- range $key, $value := dict "imagePullSecrets" $.Values.image.pullSecrets "tolerations" $values.tolerations "nodeSelector" $values.nodeSelector "priorityClassName" $values.priorityClassName }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  containers:
    - name: lagline
      image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      args: [run, --config, /config/{{ $role }}.yaml]
      env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        # For `kubectl exec POD -- /lagline status`.
        - name: LAGLINE_AGENT
          value: http://127.0.0.1:{{ $values.port }}
        - name: LAGLINE_TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "lagline.secret" $ }}, key: token}}
        {{- with $values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        - {name: http, containerPort: {{ $values.port }}}
      {{- $host := $values.hostNetwork | ternary ", host: 127.0.0.1" "" }}
      # The port opens only once the state has been loaded.
      startupProbe:
        httpGet: {path: /healthz, port: http{{ $host }}}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: http{{ $host }}}
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: http{{ $host }}}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{ toJson $values.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /config, readOnly: true}
        - {name: token, mountPath: /secrets, readOnly: true}
        - {name: state, mountPath: /state}
        {{- if $onNode }}
        - {name: logs, mountPath: /var/log/pods, readOnly: true}
        {{- end }}
        {{- with $values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: config
      configMap: {name: {{ include "lagline.name" $ }}}
    - name: token
      secret: {secretName: {{ include "lagline.secret" $ }}}
    {{- if $onNode }}
    - name: logs
      hostPath: {path: {{ $values.logsPath | quote }}}
    - name: state
      hostPath: {path: {{ printf "%s/%s/%s" $values.statePath $.Release.Namespace $.Release.Name | quote }}, type: DirectoryOrCreate}
    {{- end }}
    {{- with $values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
