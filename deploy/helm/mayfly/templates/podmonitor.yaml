{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{- merge (include "mayfly.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "mayfly.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: https
      scheme: https
      authorization:
        credentials: { name: {{ include "mayfly.secret" . }}, key: metrics-token }
      tlsConfig:
        serverName: {{ include "mayfly.peers" . }}
        ca:
          secret: { name: {{ include "mayfly.tlsSecret" . }}, key: ca.crt }
{{- end }}
