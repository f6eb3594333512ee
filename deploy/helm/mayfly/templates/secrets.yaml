{{- if not .Values.existingSecret }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace .Release.Name).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "mayfly.labels" . | nindent 4 }}
  annotations:
    # Receipts outlast a release, and their signing key comes from this.
    helm.sh/resource-policy: keep
data:
  {{- range list "fleet-secret" "owner-token" "metrics-token" }}
  {{ . }}: {{ get $earlier . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
{{- end }}
{{- if not .Values.tls.existingSecret }}
{{- $names := include "mayfly.names" . }}
{{- $found := lookup "v1" "Secret" .Release.Namespace (include "mayfly.tlsSecret" .) }}
{{- $data := $found.data | default dict }}
{{- /* New names get a new certificate from the same authority, so old and new pods agree. */}}
{{- if ne (dig "metadata" "annotations" "mayfly/names" "" $found) $names }}
{{- $ca := "" }}
{{- if hasKey $data "ca.key" }}
{{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
{{- else }}
{{- $ca = genCA (printf "Mayfly %s" .Release.Name) 3650 }}
{{- end }}
{{- $addresses := list }}
{{- $hosts := list }}
{{- range splitList "," $names }}
{{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses (trimAll "[]" .) }}{{ else }}{{ $hosts = append $hosts . }}{{ end }}
{{- end }}
{{- $cert := genSignedCert .Release.Name $addresses $hosts 825 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $cert.Cert) "tls.key" (b64enc $cert.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ include "mayfly.tlsSecret" . }}
  labels: {{- include "mayfly.labels" . | nindent 4 }}
  annotations:
    mayfly/names: {{ $names | quote }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
