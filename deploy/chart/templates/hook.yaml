{{- /*
A running signer keeps its old file when the new one has a fault, so a successful upgrade would leave a revoked team
admitted, or a new rule unenforced. This Job reads the new files first, and its failure ends the upgrade with nothing changed.
*/}}
{{- define "sidesign.hook" -}}
name: {{ include "sidesign.name" . }}-check
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sidesign.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if include "sidesign.files" . }}
{{- /*
The Job runs as the signer's account, with whatever pull secrets a cluster has attached to it. Before the first install that
account does not exist, so the Job gets one like it. That one needs another name: Helm deletes a hook's objects, and deleting
the signer's account would void the tokens of its running pods.
*/}}
{{- $account := include "sidesign.name" . }}
{{- if not (lookup "v1" "ServiceAccount" .Release.Namespace $account) }}
{{- $account = print $account "-check" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sidesign.hook" . | nindent 2 }}
    helm.sh/hook-weight: "-1"
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sidesign.hook" . | nindent 2 }}
    helm.sh/hook-weight: "-1"
data:
  {{- include "sidesign.files" . | indent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "sidesign.hook" . | nindent 2 }}
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels:
        # Not the signer's name, or its Service would send this pod requests. A mesh's proxy would keep the Job from ending.
        {{- $labels := dict "app.kubernetes.io/name" "sidesign-check" "sidecar.istio.io/inject" "false" }}
        {{- merge $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        linkerd.io/inject: disabled
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $account }}
      automountServiceAccountToken: false
      {{- include "sidesign.pod" . | nindent 6 }}
      containers:
        {{- if .Values.clients.text }}
        - name: clients
          {{- include "sidesign.container" . | nindent 10 }}
          args: [client, check]
          env:
            - {name: SIDESIGN_CLIENTS_FILE, value: /etc/sidesign/config/clients}
            {{- with (.Values.oidc).issuer }}
            - {name: SIDESIGN_OIDC_ISSUER, value: {{ quote . }}}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/sidesign/config, readOnly: true}
        {{- end }}
        {{- if (.Values.rules).text }}
        - name: rules
          {{- include "sidesign.container" . | nindent 10 }}
          args: [rules, check, /etc/sidesign/config/rules.toml]
          volumeMounts:
            - {name: config, mountPath: /etc/sidesign/config, readOnly: true}
        {{- end }}
        {{- if (.Values.screen).patterns }}
        - name: patterns
          {{- include "sidesign.container" . | nindent 10 }}
          args: [run, --sandbox, --, /sidesign, version] # An offline start, which loads the patterns.
          env:
            - {name: SIDESIGN_SCREEN_PATTERNS_FILE, value: /etc/sidesign/config/patterns}
          volumeMounts:
            - {name: config, mountPath: /etc/sidesign/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
        {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "sidesign.name" . }}-check
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 4Mi}
{{- end }}
