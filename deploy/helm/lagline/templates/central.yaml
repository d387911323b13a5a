{{- if .Values.central.enabled }}
# It has no rights in the cluster, and is there for workload identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "lagline.metadata" (list . "-central") | nindent 2 }}
  {{- with (default dict .Values.serviceAccount).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "lagline.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "lagline.selector" . | nindent 4 }}
    app.kubernetes.io/component: central
  {{- $protocol := empty (include "lagline.tlsSecret" .) | ternary "" ", appProtocol: https" }}
  ports:
    - {name: http, port: {{ .Values.central.port }}, targetPort: http{{ $protocol }}}
    {{- with include "lagline.sqlPort" . }}
    - {name: sql, port: {{ . }}, targetPort: sql}
    {{- end }}
    {{- if dig "otlpInput" "enabled" false .Values.central }}
    - {name: otlp-http, port: {{ dig "otlpInput" "port" 4318 .Values.central }}, targetPort: http{{ $protocol }}}
    {{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "lagline.metadata" (list . "-central") | nindent 2 }}
spec:
  # A second replica would poll and count everything again.
  replicas: 1
  serviceName: {{ include "lagline.name" . }}
  selector:
    matchLabels:
      {{- include "lagline.selector" . | nindent 6 }}
      app.kubernetes.io/component: central
  template:
    {{- include "lagline.pod" (list . "central") | nindent 4 }}
  volumeClaimTemplates:
    # The API server would add the version and the kind, and Argo CD would take that for a difference.
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.central.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.central.storage.size | quote }}}}
{{- end }}
