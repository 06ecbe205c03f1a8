{{/* Writes a value as a CEL literal. dyn lets one map or list hold several types. */}}
{{- define "cel" -}}
{{- if kindIs "map" . -}}
{ {{- range $key, $value := . }}{{ if not (kindIs "invalid" $value) }}{{ toJson $key }}: dyn({{ include "cel" $value }}), {{ end }}{{ end -}} }
{{- else if kindIs "slice" . -}}
[{{ range $i, $value := . }}{{ if $i }}, {{ end }}dyn({{ include "cel" $value }}){{ end }}]
{{- else -}}
{{ toJson . }}
{{- end -}}
{{- end -}}

{{/* A mutation that adds one patch's variables, mounts and volumes to a pod whose label has a value. */}}
{{- define "option" -}}
{{- $sidecar := first .spec.initContainers -}}
- patchType: JSONPatch
  jsonPatch:
    expression: |
      object.metadata.labels[?{{ toJson .label }}].orValue("") != {{ toJson .value }} ? [] : [
        {{- range $path, $items := dict "initContainers/0/env" $sidecar.env "initContainers/0/volumeMounts" $sidecar.volumeMounts "volumes" .spec.volumes }}
        {{- range $items }}
        JSONPatch{op: "add", path: "/spec/{{ $path }}/-", value: {{ include "cel" . }}},
        {{- end }}
        {{- end }}
      ]
{{- end -}}

{{/* relay.yaml's part, with the signer from the values: a ConfigMap would be needed in every namespace. */}}
{{- define "relay" -}}
initContainers:
  - env:
      - {name: SIDESIGN_SIGNER_URL, value: {{ toJson .url }}}
      - {name: SIDESIGN_SIGNER_TOKEN_FILE, value: /run/sidesign-relay/token}
      {{- if .ca }}
      - {name: SIDESIGN_SIGNER_CA_FILE, value: /run/sidesign-relay/ca.crt}
      {{- end }}
    volumeMounts:
      - {name: sidesign-relay, mountPath: /run/sidesign-relay, readOnly: true}
volumes:
  - name: sidesign-relay
    projected:
      sources:
        - serviceAccountToken: {path: token, audience: {{ toJson .audience }}, expirationSeconds: 600}
        {{- if .ca }}
        - downwardAPI:
            items:
              - {path: ca.crt, fieldRef: {fieldPath: "metadata.annotations['sidesign-signer-ca']"}}
        {{- end }}
  - name: sidesign-state
    emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- end -}}

{{/* Pods are matched as they are made, whatever makes them. No other pod can be held up. */}}
{{- define "labelledPods" -}}
failurePolicy: Fail
matchConstraints:
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  objectSelector:
    matchExpressions:
      - {key: sidesign-identity, operator: Exists}
{{- end -}}

{{- define "hasSidecar" -}}
object.spec.?initContainers.orValue([]).exists(c, c.name == "sidesign") || object.spec.containers.exists(c, c.name == "sidesign")
{{- end -}}

{{/* The version of the policy's API. A cluster lists its kinds, and `helm template` knows none. */}}
{{- define "servedVersion" -}}
{{- if .APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
v1
{{- else if .APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
v1beta1
{{- else if .APIVersions.Has "v1/Pod" -}}
{{- fail "this cluster serves no MutatingAdmissionPolicy, which is on by default from Kubernetes 1.36. Use deploy/sidecar as a kustomize component instead: it adds the same sidecar to workloads and bare Pods. See docs/kubernetes.md" -}}
{{- else -}}
{{- ternary "v1" "v1beta1" (semverCompare ">=1.36.0-0" .KubeVersion.Version) -}}
{{- end -}}
{{- end -}}

{{/* A quantity, such as 64Mi or 100m, as a plain number. */}}
{{- define "amount" -}}
{{- $units := dict "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[a-zA-Z]+$" (toString .) -}}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit | default 1) -}}
{{- end -}}
