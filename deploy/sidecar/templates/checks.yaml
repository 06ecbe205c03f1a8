{{- /* A bad value here would stop every new labelled pod in the cluster. */}}
{{- $signer := .Values.signer }}
{{- if not .Values.image }}
{{- fail "set image to where you pushed sidesign, such as registry.example/sidesign:dev" }}
{{- end }}
{{- if and (or $signer.url $signer.ca) (not (regexMatch "^https?://[^/@?#\\s]+/?$" $signer.url)) }}
{{- fail "signer.url must be the signer's origin, with no user or path, such as https://sidesign.sidesign.svc:8642" }}
{{- end }}
{{- if contains "PRIVATE KEY" $signer.ca }}
{{- fail "signer.ca holds a private key, which every labelled pod would show: give the certificate alone" }}
{{- end }}
{{- if and $signer.ca (not (contains "-----BEGIN CERTIFICATE-----" $signer.ca)) }}
{{- fail "signer.ca must be a PEM certificate's text, not its path: use --set-file signer.ca=FILE" }}
{{- end }}
{{- $certificates := regexFindAll "-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\\s]{100,}-----END CERTIFICATE-----" $signer.ca -1 }}
{{- $whole := eq (len (regexFindAll "-----" $signer.ca -1)) (mul 4 (len $certificates)) }}
{{- range $certificates }}
{{- /* DER begins with its own length, in two bytes or, after 129, in one. */}}
{{- $der := regexReplaceAll "-----[A-Z ]+-----|\\s" . "" | b64dec }}
{{- $length := ternary (add 3 (index $der 2)) (add 4 (mul 256 (index $der 2)) (index $der 3)) (eq (index $der 1) 129) }}
{{- $whole = and $whole (eq (len $der) $length) }}
{{- end }}
{{- if not $whole }}
{{- fail "signer.ca is cut short or damaged, and no relay could start with it: give the whole PEM file with --set-file" }}
{{- end }}
{{- range .Values.env }}
{{- if and $signer.url (regexMatch "^(ACHROMAT_AGENT_KEY|SIDESIGN_(KEY_|SSH_|AIGENT_KEY|CLIENTS|OIDC|TLS_CLIENT|RECALL_.*TTL|REDIS|AUDIT))" .name) }}
{{- fail (print .name " belongs on the signer, and no relay would start with it: take it out of env") }}
{{- end }}
{{- end }}
