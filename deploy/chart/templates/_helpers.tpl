{{/* Starts with "sidesign", by which the alerts know the scrape job, and leaves room for "-metrics". */}}
{{- define "sidesign.name" -}}
{{- ternary .Release.Name (print "sidesign-" .Release.Name) (hasPrefix "sidesign" .Release.Name) | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "sidesign.selector" -}}
app.kubernetes.io/name: sidesign
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sidesign.labels" -}}
{{ include "sidesign.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Ends inside labels, so that a caller can add more. */}}
{{- define "sidesign.metadata" -}}
name: {{ include "sidesign.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sidesign.labels" . | nindent 2 }}
{{- end -}}
