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

{{/* Replicas without a shared store would each hand out the whole quota. */}}
{{- define "sidesign.replicas" -}}
{{- .Values.replicaCount | default (ternary 1 2 (empty (or .Values.valkey.url .Values.valkey.existingSecret))) -}}
{{- end -}}

{{/* What every container of the chart has. */}}
{{- define "sidesign.container" -}}
image: "{{ .Values.image.repository }}{{ with .Values.image.tag }}:{{ . }}{{ end }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{/* What every pod of the chart has. */}}
{{- define "sidesign.pod" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The files that the values hold, as a ConfigMap's data. Empty if there are none. */}}
{{- define "sidesign.files" -}}
{{- with .Values.clients.text }}
clients: {{ quote . }}
{{- end }}
{{- with (.Values.rules).text }}
rules.toml: {{ quote . }}
{{- end }}
{{- with (.Values.screen).patterns }}
patterns: {{ quote . }}
{{- end }}
{{- end -}}
