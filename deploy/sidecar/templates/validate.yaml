# Refuses a labelled pod that could not work, or would run without its sidecar, and says why.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sidesign
spec:
  {{- include "labelledPods" . | nindent 2 }}
  variables:
    - {name: identity, expression: 'object.metadata.labels["sidesign-identity"]'}
    - {name: mode, expression: 'object.metadata.labels[?"sidesign-mode"].orValue("")'}
    - {name: audit, expression: 'object.metadata.labels[?"sidesign-audit"].orValue("")'}
  validations:
    - expression: variables.identity in ["relay", "shared", "per-pod"]
      message: the label sidesign-identity must be relay, shared or per-pod
    - expression: |
        {{ include "hasSidecar" . }}
      message: the sidecar was not added; if that lasts, the API server lacks --feature-gates=MutatingAdmissionPolicy=true
    - expression: variables.mode in ["", "forward-proxy"]
      message: the label sidesign-mode can only be forward-proxy
    - expression: variables.mode == "" || object.spec.containers.exists(c, c.name == "agent")
      message: sidesign-mode=forward-proxy sets up the container named agent, and this pod has none
    - expression: variables.audit in ["", "stdout", "volume"]
      message: the label sidesign-audit must be stdout or volume
    - expression: variables.audit == "" || variables.identity != "relay"
      message: a relay keeps no audit file; remove the label sidesign-audit, and turn the file on at the signer
    - expression: "!object.spec.?hostNetwork.orValue(false)"
      message: with hostNetwork, everything on the node could use the sidecar
    {{- if not .Values.signer.url }}
    - expression: |
        !object.spec.?initContainers.orValue([]).exists(c, c.name == "sidesign" &&
          c.?env.orValue([]).exists(e, e.name == "SIDESIGN_SIGNER_URL" && !has(e.value) && !has(e.valueFrom)))
      message: a relay needs a signer; set signer.url in the Helm release {{ .Release.Name }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sidesign
spec:
  policyName: sidesign
  validationActions: [Deny]
