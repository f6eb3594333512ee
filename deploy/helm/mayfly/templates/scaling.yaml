apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "mayfly.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "mayfly.selector" . | nindent 6 }}
{{- with .Values.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $.Release.Name }}
  labels: {{- include "mayfly.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: StatefulSet, name: {{ $.Release.Name }} }
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    {{- range $name, $percent := dict "cpu" .cpuPercent "memory" .memoryPercent }}
    {{- if $percent }}
    - type: Resource
      resource:
        name: {{ $name }}
        target: { type: Utilization, averageUtilization: {{ $percent }} }
    {{- end }}
    {{- end }}
    {{- if .sessionsPercent }}
    - type: Pods
      pods:
        metric: { name: mayfly_sessions }
        target: { type: AverageValue, averageValue: {{ mul $.Values.maxSessions .sessionsPercent 10 }}m }
    {{- end }}
  behavior:
    # A host that was told to go cannot come back before it has drained.
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - { type: Percent, value: 10, periodSeconds: 600 }
{{- end }}
{{- end }}
