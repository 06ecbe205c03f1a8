apiVersion: v1
kind: Service
metadata:
  {{- include "sidesign.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "sidesign.selector" . | nindent 4 }}
  ports:
    - name: proxy
      port: {{ .Values.service.port }}
      targetPort: proxy
      # A mesh that saw HTTP here could retry a POST, which would be signed and run twice.
      appProtocol: tcp
---
# Apart from the proxy's Service, so that exposing that one never exposes the status.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sidesign.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sidesign.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # A pod that is not ready is the one whose metrics matter.
  publishNotReadyAddresses: true
  selector:
    {{- include "sidesign.selector" . | nindent 4 }}
  ports:
    - name: admin
      port: 8643
      targetPort: admin
      appProtocol: http
