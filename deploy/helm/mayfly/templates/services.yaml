apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "mayfly.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "mayfly.selector" . | nindent 4 }}
  ports:
    - { name: https, port: {{ .Values.service.port }}, targetPort: https }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-peers
  labels: {{- include "mayfly.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A draining host is not ready, but its sessions must still be found.
  publishNotReadyAddresses: true
  selector: {{- include "mayfly.selector" . | nindent 4 }}
  ports:
    - { name: https, port: 7420, targetPort: https }
