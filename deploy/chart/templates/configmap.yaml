{{- if or .Values.clients.text (.Values.screen).patterns }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sidesign.metadata" . | nindent 2 }}
data:
  {{- with .Values.clients.text }}
  clients: {{ quote . }}
  {{- end }}
  {{- with (.Values.screen).patterns }}
  patterns: {{ quote . }}
  {{- end }}
{{- end }}
