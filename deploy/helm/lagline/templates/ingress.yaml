{{- $ingress := default dict .Values.central.ingress }}
{{- if and .Values.central.enabled $ingress.enabled }}
{{- $host := required "central.ingress needs a host" $ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "lagline.metadata" (list . "") | nindent 2 }}
  {{- $annotations := dict }}
  {{- if include "lagline.tlsSecret" . }}{{ $_ := set $annotations "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS" }}{{ end }}
  {{- with mergeOverwrite $annotations (default dict $ingress.annotations) }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- /* All but /metrics, which may need no token. */}}
          {{- range $path, $type := dict "/" "Exact" "/api" "Prefix" "/v1" "Prefix" "/healthz" "Exact" "/readyz" "Exact" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend: {service: {name: {{ include "lagline.name" $ }}, port: {name: http}}}
          {{- end }}
{{- end }}
