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

{{/*
Not empty if the signer gets token keys from the API server. The brackets, here and around other
optional sections, serve `helm upgrade --reuse-values`, which drops the defaults that a release lacks.
*/}}
{{- define "sidesign.asksTheCluster" -}}
{{- if eq (toString (.Values.oidc).issuer) "kubernetes" }}true{{ end -}}
{{- end -}}

{{/* The port that a URL names, if any. */}}
{{- define "sidesign.port" -}}
{{- regexFind "^[a-z]+://[^/?]*" . | regexFind ":[0-9]+$" | trimPrefix ":" -}}
{{- end -}}
