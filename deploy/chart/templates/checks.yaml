{{- /* What the schema cannot say in words that a person can act on. */}}
{{- if not (or .Values.tls.existingSecret .Values.tls.plaintext) }}
{{- fail "tokens would cross the network in the clear: set tls.existingSecret, or tls.plaintext=true if a mesh encrypts them" }}
{{- end }}
{{- if eq (empty .Values.clients.existingSecret) (empty .Values.clients.text) }}
{{- fail "give the clients file in one way: --set-file clients.text=FILE, or clients.existingSecret. A file that admits nobody needs a comment line" }}
{{- end }}
{{- if and .Values.clients.text (not (regexMatch "\\s" .Values.clients.text)) }}
{{- fail "clients.text must be the file's text, not its path: use --set-file clients.text=FILE" }}
{{- end }}
{{- if and (regexMatch "(?m)^[^#\\n]*[ \\t]oidc:" (default "" .Values.clients.text)) (not (.Values.oidc).issuer) }}
{{- fail "clients.text has oidc: lines, which admit nobody without an issuer: set oidc.issuer, such as to kubernetes" }}
{{- end }}
{{- if and (regexMatch "(?m)^[^#\\n]*[ \\t]tls:" (default "" .Values.clients.text)) (not (.Values.clientCA).existingConfigMap) }}
{{- fail "clients.text has tls: lines, which admit nobody without their CA: set clientCA.existingConfigMap" }}
{{- end }}
{{- with (.Values.rules).text }}
{{- if not (regexMatch "\\s" .) }}
{{- fail "rules.text must be the file's text, not its path: use --set-file rules.text=FILE" }}
{{- end }}
{{- range $.Values.extraEnv }}
{{- if eq .name "SIDESIGN_RULES_FILE" }}
{{- fail "SIDESIGN_RULES_FILE in extraEnv would take the place of rules.text: set only one of them" }}
{{- end }}
{{- end }}
{{- end }}
{{- if and (.Values.clientCA).existingConfigMap .Values.tls.plaintext }}
{{- fail "client certificates need TLS: set tls.existingSecret in place of tls.plaintext, or unset clientCA.existingConfigMap" }}
{{- end }}
{{- if and (.Values.audit).stdout (.Values.audit).existingClaim }}
{{- fail "audit records go to one place: set audit.stdout or audit.existingClaim, not both" }}
{{- end }}

{{- /* A schema's message would quote the URL, and so print the password. */}}
{{- with .Values.valkey.url }}
{{- if regexMatch "@|(?i)[?&]password=" . }}
{{- fail "valkey.url has a user or password, which anyone who can read the Deployment would see: put the whole URL in a Secret, under the key url, and name it in valkey.existingSecret" }}
{{- end }}
{{- if not (regexMatch "^(redis|valkey)s?://[^/\\s]\\S*$" .) }}
{{- fail "valkey.url must be valkey://HOST:PORT, or valkeys:// for TLS; redis:// and rediss:// mean the same" }}
{{- end }}
{{- end }}
