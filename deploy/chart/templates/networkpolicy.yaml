{{- if .Values.networkPolicy.enabled }}
{{- if and .Values.serviceMonitor.enabled (not .Values.networkPolicy.monitoring) }}
{{- fail "the NetworkPolicy would block every scrape: list Prometheus's pods in networkPolicy.monitoring" }}
{{- end }}
{{- $clients := .Values.networkPolicy.clients }}
{{- if and (.Values.oidc).issuer (dig "relays" true .Values.networkPolicy) }}
{{- $clients = append $clients (fromYaml "{namespaceSelector: {}, podSelector: {matchLabels: {sidesign-identity: relay}}}") }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sidesign.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sidesign.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if or $clients .Values.networkPolicy.monitoring }}
  ingress:
    {{- /* A rule with no peers would admit everyone, so it is left out. */}}
    {{- range $port, $peers := dict "proxy" $clients "admin" .Values.networkPolicy.monitoring }}
    {{- with $peers }}
    - ports:
        - port: {{ $port }}
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
  {{- end }}
  # By port, because a policy cannot name a host and the services' addresses change.
  egress:
    - ports:
        - port: {{ .Values.networkPolicy.dnsPort | default 53 }}
          protocol: UDP
        - port: {{ .Values.networkPolicy.dnsPort | default 53 }}
        - port: 443
        {{- if or .Values.valkey.url .Values.valkey.existingSecret }}
        - port: {{ include "sidesign.port" .Values.valkey.url | default 6379 }}
        {{- end }}
        {{- if include "sidesign.asksTheCluster" . }}
        # A policy sees the API server's own port, not its Service's 443.
        - port: {{ .Values.networkPolicy.apiServerPort | default 6443 }}
        {{- end }}
        {{- with (.Values.oidc).issuer | default "" | include "sidesign.port" }}
        - port: {{ . }}
        {{- end }}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
