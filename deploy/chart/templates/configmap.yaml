{{- with include "sidesign.files" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sidesign.metadata" $ | nindent 2 }}
data:
  {{- indent 2 . }}
{{- end }}
