{{- if .Values.networkPolicy.enabled }}
{{- if and .Values.serviceMonitor.enabled (not .Values.networkPolicy.monitoring) }}
{{- fail "the NetworkPolicy would block every scrape: list Prometheus's pods in networkPolicy.monitoring" }}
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
  {{- if or .Values.networkPolicy.clients .Values.networkPolicy.monitoring }}
  ingress:
    {{- /* A rule with no peers would admit everyone, so it is left out. */}}
    {{- range $port, $peers := dict "proxy" .Values.networkPolicy.clients "admin" .Values.networkPolicy.monitoring }}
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
        - port: 53
          protocol: UDP
        - port: 53
        - port: 443
        {{- if or .Values.valkey.url .Values.valkey.existingSecret }}
        - port: {{ (urlParse .Values.valkey.url).host | regexFind ":[0-9]+$" | trimPrefix ":" | default 6379 }}
        {{- end }}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
