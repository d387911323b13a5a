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

{{/* A map of labels or annotations, with every value as text. `toString` would turn 1234567 into 1.234567e+06. */}}
{{- define "lagline.asText" -}}
{{- $all := dict }}
{{- range $key, $value := . }}{{ $_ := set $all $key (kindIs "string" $value | ternary $value (toJson $value)) }}{{ end }}
{{- toYaml $all }}
{{- end }}

{{/* Takes (list $ SUFFIX [EXTRA_LABELS]). An extra label replaces the chart's own of that name. */}}
{{- define "lagline.metadata" -}}
{{- $ := index . 0 -}}
name: {{ include "lagline.name" $ }}{{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
{{- $labels := include "lagline.labels" $ | fromYaml }}
{{- range $key, $value := (gt (len .) 2 | ternary (last .) dict) }}{{ $_ := set $labels $key $value }}{{ end }}
labels:
  {{- include "lagline.asText" $labels | nindent 2 }}
{{- end }}

{{- define "lagline.secret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-token" (include "lagline.name" .)) }}
{{- end }}

{{/* The Secret with the agents' certificate, if they have one. */}}
{{- define "lagline.tlsSecret" -}}
{{ (default dict .Values.tls).secretName | default "" }}
{{- end }}

{{- define "lagline.caKey" -}}
{{ .Values.tls.caKey | default "ca.crt" }}
{{- end }}

{{- define "lagline.scheme" -}}
http{{ if include "lagline.tlsSecret" . }}s{{ end }}
{{- end }}

{{/* Takes (list $ ROLE). The name of that role's Service, which a certificate must have. */}}
{{- define "lagline.host" -}}
{{- $ := index . 0 -}}
{{ include "lagline.name" $ }}{{ if eq (index . 1) "agent" }}-agents{{ end }}.{{ $.Release.Namespace }}.svc
{{- end }}

{{/* Takes (list $ ROLE). */}}
{{- define "lagline.url" -}}
{{- $ := index . 0 -}}
{{ include "lagline.scheme" $ }}://{{ include "lagline.host" . }}:{{ int (index $.Values (index . 1)).port }}
{{- end }}

{{/* Takes (list $ KIND). It is empty if that kind of the Prometheus operator cannot be made. */}}
{{- define "lagline.canMake" -}}
{{- $ := index . 0 }}
{{- $apis := $.Capabilities.APIVersions }}
{{- if or $.Values.monitoring.force ($apis.Has "monitoring.coreos.com/v1") ($apis.Has (print "monitoring.coreos.com/v1/" (index . 1))) }}yes{{ end }}
{{- end }}

{{/* Says what the values ask for and cannot be made, if anything. */}}
{{- define "lagline.leftOut" -}}
{{- $kinds := list }}
{{- range $kind, $isWanted := dict "PodMonitor" .Values.monitoring.podMonitor "PrometheusRule" .Values.monitoring.rules }}
  {{- if and $isWanted (not (include "lagline.canMake" (list $ $kind))) }}{{ $kinds = append $kinds $kind }}{{ end }}
{{- end }}
{{- with $kinds -}}
There is no {{ join " and no " . }}, since the Prometheus operator's CRDs were not found. If they exist, set monitoring.force=true.
{{- end }}
{{- end }}

{{/* Takes (list OWN STATED). Each stated key replaces the chart's own, even with false or 0. */}}
{{- define "lagline.overlay" -}}
{{- $all := index . 0 }}
{{- range $key, $value := index . 1 }}{{ $_ := set $all $key $value }}{{ end }}
{{- toJson $all }}
{{- end }}

{{/* The central agent's port for the Postgres protocol, if it has one. */}}
{{- define "lagline.sqlPort" -}}
{{- if dig "sql" "enabled" false .Values.central }}{{ dig "sql" "port" 5432 .Values.central }}{{ end }}
{{- end }}

{{/* Takes (list $ ROLE). */}}
{{- define "lagline.config" -}}
{{- $ := index . 0 }}
{{- $role := index . 1 }}
{{- $values := index $.Values $role }}
{{- $config := dict "listen" (printf "0.0.0.0:%d" (int $values.port)) "state_dir" "/state" }}
{{- $_ := set $config "metrics" (dict "warmup" (printf "%ds" (mul 2 $.Values.monitoring.intervalSeconds))) }}
{{- if include "lagline.tlsSecret" $ }}
  {{- $_ = set $config "tls" (dict "cert_file" "/tls/tls.crt" "key_file" "/tls/tls.key") }}
{{- end }}
{{- $_ = set $config "otlp" (deepCopy (default dict $.Values.otlp)) }}
{{- with $.Values.formats }}{{ $_ = set $config "formats" . }}{{ end }}
{{- $pipelines := deepCopy (default dict $.Values.pipelines) }}
{{- if eq $role "agent" }}
  {{- $kubernetes := merge (dict "node" "${NODE_NAME}") (default dict $values.kubernetes) }}
  {{- if and $.Values.central.enabled $.Values.central.airbyte }}
    {{- $central := include "lagline.url" (list $ "central") }}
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
    {{- $nodes := print "dns+" (include "lagline.url" (list $ "agent")) }}
    {{- $_ = set $config "cluster" (dict "node" "central" "peers" (list $nodes) "token_file" "/secrets/token") }}
    {{- if include "lagline.tlsSecret" $ }}{{ $_ = set $config.cluster "ca_file" (print "/tls/" (include "lagline.caKey" $)) }}{{ end }}
  {{- end }}
  {{- range $system := list "powersync" "mysql" "kafka" "connect" "hudi" "bytewax" "materialize" "comparisons" }}
    {{- with get $values $system }}{{ $_ = set $config.inputs $system . }}{{ end }}
  {{- end }}
  {{- with include "lagline.sqlPort" $ }}
    {{- $_ = set $config "sql" (dict "enabled" true "listen" (print "0.0.0.0:" .)) }}
  {{- end }}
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
{{- $config = mergeOverwrite $config (deepCopy (default dict $values.config)) }}
{{- /* The monitor and the other agents send the chart's token, so it stays beside any that the values list. */}}
{{- $auth := default dict $config.auth }}
{{- $_ = set $auth "tokens" (append (default list $auth.tokens) (dict "token_file" "/secrets/token") | uniq) }}
{{- set $config "auth" $auth | toYaml }}
{{- end }}

{{/* The pod template of either agent. Takes (list $ ROLE). The agent reloads its config, so a change rolls no pods. */}}
{{- define "lagline.pod" -}}
{{- $ := index . 0 }}
{{- $role := index . 1 }}
{{- $values := index $.Values $role }}
{{- $tls := include "lagline.tlsSecret" $ }}
{{- $onNode := eq $role "agent" -}}
metadata:
  {{- $labels := set (include "lagline.labels" $ | fromYaml) "app.kubernetes.io/component" $role }}
  labels:
    {{- include "lagline.asText" (merge $labels (default dict $values.podLabels)) | nindent 4 }}
  annotations:
    {{- include "lagline.asText" (merge (dict "lagline/ignore" "true") (default dict $values.podAnnotations)) | nindent 4 }}
spec:
  serviceAccountName: {{ include "lagline.name" $ }}{{ $onNode | ternary "" "-central" }}
  automountServiceAccountToken: {{ $onNode }}
  enableServiceLinks: false
  {{- $security := dict "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- if $onNode }}
    {{- /* Root with no capabilities: some runtimes write logs that only their owner can read, and a hostPath is root's. */}}
    {{- $isNotRoot := or (default dict $values.podSecurityContext).runAsNonRoot (default dict $values.securityContext).runAsNonRoot }}
    {{- $_ := set $security "runAsUser" (empty $isNotRoot | ternary 0 65532) }}
    {{- $_ = set $security "runAsGroup" 0 }}
    {{- if $.Values.openshift }}{{ $_ = set $security "seLinuxOptions" (dict "type" "spc_t") }}{{ end }}
  {{- else }}
    {{- $_ := set $security "runAsNonRoot" true }}
    {{- if not $.Values.openshift }}
      {{- range list "runAsUser" "runAsGroup" "fsGroup" }}{{ $_ = set $security . 65532 }}{{ end }}
    {{- end }}
  {{- end }}
  securityContext: {{ include "lagline.overlay" (list $security $values.podSecurityContext) }}
  {{- if $values.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- if $tls }}
  # Lets a command in the pod call its own agent by a name that the certificate has.
  hostAliases: [{ip: 127.0.0.1, hostnames: [{{ include "lagline.host" . }}]}]
  {{- end }}
  {{- range $key, $value := dict "imagePullSecrets" $.Values.image.pullSecrets "affinity" $values.affinity "tolerations" $values.tolerations "nodeSelector" $values.nodeSelector "priorityClassName" $values.priorityClassName }}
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
          {{- if $tls }}
          value: {{ include "lagline.url" . }}
        - name: LAGLINE_CA_FILE
          value: /tls/{{ include "lagline.caKey" $ }}
          {{- else }}
          value: http://127.0.0.1:{{ $values.port }}
          {{- end }}
        - name: LAGLINE_TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "lagline.secret" $ | quote }}, key: token}}
        {{- $pushes := (default dict (include "lagline.config" . | fromYaml).otlp).metrics }}
        {{- range $values.env }}{{ if eq .name "OTEL_RESOURCE_ATTRIBUTES" }}{{ $pushes = false }}{{ end }}{{ end }}
        {{- if $pushes }}
        # An agent's counts outlive its pod. Under a new instance they would look like new counters.
        - name: OTEL_RESOURCE_ATTRIBUTES
          value: service.instance.id={{ $onNode | ternary "$(NODE_NAME)" "central" }}
        {{- end }}
        {{- with $values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        - {name: http, containerPort: {{ $values.port }}}
        {{- with and (not $onNode) (include "lagline.sqlPort" $) }}
        - {name: sql, containerPort: {{ . }}}
        {{- end }}
      {{- $probe := print "port: http" ($values.hostNetwork | ternary ", host: 127.0.0.1" "") (empty $tls | ternary "" ", scheme: HTTPS") }}
      # The port opens only once the state has been loaded.
      startupProbe:
        httpGet: {path: /healthz, {{ $probe }}}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, {{ $probe }}}
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, {{ $probe }}}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{ toJson $values.resources }}
      {{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
      {{- /* The API server refuses a privileged container that may not escalate. */}}
      {{- if dig "privileged" false (default dict $values.securityContext) }}{{ $_ := unset $confined "allowPrivilegeEscalation" }}{{ end }}
      securityContext: {{ include "lagline.overlay" (list $confined $values.securityContext) }}
      volumeMounts:
        - {name: config, mountPath: /config, readOnly: true}
        - {name: token, mountPath: /secrets, readOnly: true}
        - {name: state, mountPath: /state}
        {{- if $tls }}
        - {name: lagline-tls, mountPath: /tls, readOnly: true}
        {{- end }}
        {{- if $onNode }}
        - {name: logs, mountPath: /var/log/pods, readOnly: true}
        {{- end }}
        {{- with $values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: config
      configMap: {name: {{ include "lagline.name" $ }}}
    - name: token
      secret: {secretName: {{ include "lagline.secret" $ | quote }}}
    {{- with $tls }}
    - name: lagline-tls
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- if $onNode }}
    - name: logs
      hostPath: {path: {{ $values.logsPath | quote }}}
    - name: state
      {{- with $values.stateVolume }}
      {{- toYaml . | nindent 6 }}
      {{- else }}
      hostPath: {path: {{ printf "%s/%s/%s" $values.statePath $.Release.Namespace $.Release.Name | quote }}, type: DirectoryOrCreate}
      {{- end }}
    {{- end }}
    {{- with $values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
