apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sidesign.metadata" . | nindent 2 }}
spec:
  replicas: {{ include "sidesign.replicas" . }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "sidesign.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sidesign.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sidesign.name" . }}
      automountServiceAccountToken: {{ include "sidesign.asksTheCluster" . | default false }}
      {{- include "sidesign.pod" . | nindent 6 }}
      {{- /* An audit file that hangs holds up the stop for 10 s more. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds (ternary 5 15 (empty (.Values.audit).existingClaim)) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sidesign.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: sidesign
          {{- include "sidesign.container" . | nindent 10 }}
          args: [serve]
          env:
            - name: SIDESIGN_LISTEN
              value: ":8642"
            - name: SIDESIGN_ADMIN_LISTEN
              value: ":8643"
            - name: SIDESIGN_CLIENTS_FILE
              value: {{ ternary (print "/etc/sidesign/clients/" .Values.clients.key) "/etc/sidesign/config/clients" (empty .Values.clients.text) }}
            - name: SIDESIGN_RECALL_CACHE_TTL
              value: {{ .Values.recallCacheTTL | quote }}
            - name: SIDESIGN_SHUTDOWN_DELAY
              value: {{ .Values.shutdown.delaySeconds }}s
            - name: SIDESIGN_SHUTDOWN_TIMEOUT
              value: {{ .Values.shutdown.timeoutSeconds }}s
            - name: GOMEMLIMIT
              value: {{ .Values.goMemLimit }}
            {{- if .Values.tls.existingSecret }}
            - name: SIDESIGN_TLS_CERT_FILE
              value: /etc/sidesign/tls/tls.crt
            - name: SIDESIGN_TLS_KEY_FILE
              value: /etc/sidesign/tls/tls.key
            {{- end }}
            {{- if .Values.valkey.url }}
            - name: SIDESIGN_REDIS_URL
              value: {{ .Values.valkey.url | quote }}
            {{- else if .Values.valkey.existingSecret }}
            - name: SIDESIGN_REDIS_URL
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.valkey.existingSecret | quote }}
                  key: {{ .Values.valkey.key | quote }}
            {{- end }}
            {{- if .Values.trustedCA.existingConfigMap }}
            - name: SSL_CERT_FILE
              value: /etc/sidesign/trusted-ca/{{ .Values.trustedCA.key }}
            {{- end }}
            {{- with (.Values.oidc).issuer }}
            - name: SIDESIGN_OIDC_ISSUER
              value: {{ quote . }}
            - name: SIDESIGN_OIDC_AUDIENCE
              value: {{ $.Values.oidc.audience | default "sidesign" | quote }}
            {{- end }}
            {{- if (.Values.clientCA).existingConfigMap }}
            - name: SIDESIGN_TLS_CLIENT_CA_FILE
              value: /etc/sidesign/client-ca/{{ .Values.clientCA.key | default "ca.crt" }}
            {{- end }}
            {{- with .Values.recallMissTTL }}
            - name: SIDESIGN_RECALL_MISS_TTL
              value: {{ quote . }}
            {{- end }}
            {{- /* YAML reads a bare off as false. */}}
            {{- with ternary "off" (.Values.screen).mode (kindIs "bool" (.Values.screen).mode) }}
            - name: SIDESIGN_SCREEN
              value: {{ quote . }}
            {{- end }}
            {{- if (.Values.screen).patterns }}
            - name: SIDESIGN_SCREEN_PATTERNS_FILE
              value: /etc/sidesign/config/patterns
            {{- end }}
            {{- if (.Values.rules).text }}
            - name: SIDESIGN_RULES_FILE
              value: /etc/sidesign/config/rules.toml
            {{- end }}
            {{- with .Values.receiptKeys }}
            - name: SIDESIGN_RECEIPT_KEYS
              value: {{ join "," . | quote }}
            {{- end }}
            {{- if (.Values.audit).stdout }}
            - name: SIDESIGN_AUDIT_FILE
              value: "-"
            {{- else if (.Values.audit).existingClaim }}
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            # A file for each pod, because not every shared volume can lock across nodes.
            - name: SIDESIGN_AUDIT_FILE
              value: /var/log/sidesign/$(POD_NAME).jsonl
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: proxy
              containerPort: 8642
            - name: admin
              containerPort: 8643
          # Fails while the key is unregistered, before the issuer's keys have come, and while
          # draining. It passes in an outage: the cache and the other service still work then.
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
            timeoutSeconds: 2
          # It is patient, since a busy node must not kill a signer that has calibrations in flight.
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 10
          # Whole volumes, never subPath, so that changed Secrets are reloaded without a restart.
          volumeMounts:
            - name: keys
              mountPath: /var/lib/sidesign
              readOnly: true
            {{- if .Values.clients.existingSecret }}
            - name: clients
              mountPath: /etc/sidesign/clients
              readOnly: true
            {{- end }}
            {{- if include "sidesign.files" . }}
            - name: config
              mountPath: /etc/sidesign/config
              readOnly: true
            {{- end }}
            {{- if (.Values.clientCA).existingConfigMap }}
            - name: client-ca
              mountPath: /etc/sidesign/client-ca
              readOnly: true
            {{- end }}
            {{- if (.Values.audit).existingClaim }}
            - name: audit
              mountPath: /var/log/sidesign
            {{- end }}
            {{- if .Values.tls.existingSecret }}
            - name: tls
              mountPath: /etc/sidesign/tls
              readOnly: true
            {{- end }}
            {{- if .Values.trustedCA.existingConfigMap }}
            - name: trusted-ca
              mountPath: /etc/sidesign/trusted-ca
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- range $volume, $values := pick .Values "keys" "clients" "tls" }}
        {{- with $values.existingSecret }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote . }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- end }}
        {{- if include "sidesign.files" . }}
        - name: config
          configMap:
            name: {{ include "sidesign.name" . }}
        {{- end }}
        {{- with (.Values.clientCA).existingConfigMap }}
        - name: client-ca
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- with (.Values.audit).existingClaim }}
        - name: audit
          persistentVolumeClaim:
            claimName: {{ quote . }}
        {{- end }}
        {{- with .Values.trustedCA.existingConfigMap }}
        - name: trusted-ca
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
