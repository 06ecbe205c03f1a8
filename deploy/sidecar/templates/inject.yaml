{{- $signer := .Values.signer }}
{{- $patch := dict }}
{{- range list "sidecar" "shared-identity" "forward-proxy" "audit-stdout" "audit-volume" }}
{{- $_ := set $patch . ($.Files.Get (print . ".yaml") | fromYaml).spec.template.spec }}
{{- end }}
{{- $sidecar := set (first $patch.sidecar.initContainers) "image" .Values.image }}
{{- /* What the values change of it. A null stays in the map, and "cel" leaves it out. */}}
{{- range $field, $value := .Values.securityContext }}{{ $_ := set $sidecar.securityContext $field $value }}{{ end }}
{{- range $bound, $amounts := .Values.resources }}
{{- if kindIs "invalid" $amounts }}{{ $_ := unset $sidecar.resources $bound }}{{ end }}
{{- range $resource, $amount := $amounts }}{{ $_ := set (get $sidecar.resources $bound) $resource $amount }}{{ end }}
{{- end }}
{{- range $resource, $request := $sidecar.resources.requests }}
{{- $limit := dig "limits" $resource "" $sidecar.resources }}
{{- if and $request $limit (gt (include "amount" $request | float64) (include "amount" $limit | float64)) }}
{{- fail (printf "the sidecar would request %v of %s, over its limit of %v: set both in resources" $request $resource $limit) }}
{{- end }}
{{- end }}
{{- range $new := .Values.env }}
{{- range $patch }}
{{- $container := first .initContainers }}
{{- range $container.env }}{{ if eq .name $new.name }}{{ $_ := set $container "env" (without $container.env .) }}{{ end }}{{ end }}
{{- end }}
{{- $_ := set $sidecar "env" (append $sidecar.env $new) }}
{{- end }}
{{- $shared := get $patch "shared-identity" }}
{{- $proxy := get $patch "forward-proxy" }}
{{- $agent := first $proxy.containers }}
{{- $version := .Values.admissionVersion | default "" }}
{{- if not $version }}{{ $version = include "servedVersion" .Capabilities }}{{ end }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: sidesign
spec:
  {{- include "labelledPods" . | nindent 2 }}
  reinvocationPolicy: Never
  matchConditions:
    - name: known-identity
      expression: object.metadata.labels["sidesign-identity"] in ["relay", "shared", "per-pod"]
    - name: has-no-sidecar-yet
      expression: |
        !({{ include "hasSidecar" . }})
  # Each mutation sees what those before it did.
  mutations:
    # The base URLs come first, so that a container's own variables can refer to them. One that it sets itself stays.
    {{- $urls := list }}
    {{- range list "ACHROMAT_BASE_URL" "ACHROMAT_BASE" "SIDESIGN_SIDECAR_URL" }}
    {{- $urls = append $urls (dict "name" . "value" "http://127.0.0.1:8642") }}
    {{- end }}
    {{- $urls = append $urls (dict "name" "AIGENT_BASE_URL" "value" "http://127.0.0.1:8642/aigent") }}
    {{- range list "initContainers" "containers" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.spec.?{{ . }}.orValue([]).transformList(i, c, JSONPatch{
            op: "add", path: "/spec/{{ . }}/" + string(i) + "/env",
            value: {{ include "cel" $urls }}
              .filter(url, !c.?env.orValue([]).exists(own, own.name == url.name)) + c.?env.orValue([])
          })
    {{- end }}

    # The sidecar goes first, so that init containers can call it. A patch cannot add to a list that is
    # missing. The empty mount keeps Kubernetes from giving the sidecar the pod's token for the API server.
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: "add", path: "/spec/initContainers", value: []}]) +
          (has(object.spec.volumes) ? [] : [JSONPatch{op: "add", path: "/spec/volumes", value: []}]) + [
            JSONPatch{op: "add", path: "/spec/initContainers/0", value: {{ include "cel" $sidecar }}},
            JSONPatch{op: "add", path: "/spec/volumes/-", value: {"name": dyn("sidesign-empty"), "emptyDir": dyn({"medium": "Memory"})}},
            JSONPatch{op: "add", path: "/spec/initContainers/0/volumeMounts/-", value: {
              "name": dyn("sidesign-empty"), "mountPath": dyn("/var/run/secrets/kubernetes.io/serviceaccount"), "readOnly": dyn(true)
            }}
          ]

    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.metadata.labels["sidesign-identity"] != "shared" ? [] : [
            JSONPatch{op: "add", path: "/spec/initContainers/0/volumeMounts/0/readOnly", value: true},
            JSONPatch{op: "add", path: "/spec/volumes/-", value: {{ include "cel" (first $shared.volumes) }}}
          ]

    {{- include "option" (dict "label" "sidesign-identity" "value" "relay" "spec" (include "relay" $signer | fromYaml)) | nindent 4 }}
    {{- if not (hasKey (.Values.securityContext | default dict) "runAsUser") }}
    # A relay takes the pod's user, or the one that the cluster gives, unless that is root.
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.metadata.labels["sidesign-identity"] != "relay" || object.spec.?securityContext.?runAsUser.orValue(1) == 0 ? [] : [
            JSONPatch{op: "remove", path: "/spec/initContainers/0/securityContext/runAsUser"},
            {{- if not (hasKey (.Values.securityContext | default dict) "runAsGroup") }}
            JSONPatch{op: "remove", path: "/spec/initContainers/0/securityContext/runAsGroup"},
            {{- end }}
          ]
    {{- end }}
    {{- with $signer.ca }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.metadata.labels["sidesign-identity"] != "relay" ? [] :
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: "add", path: "/metadata/annotations", value: {}}]) +
          [JSONPatch{op: "add", path: "/metadata/annotations/sidesign-signer-ca", value: {{ toJson . }}}]
    {{- end }}

    {{- with .Values.imagePullSecrets }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: object.spec.?imagePullSecrets.orValue([]).map(own, dyn(own)) +
            {{ include "cel" . }}.filter(added, !object.spec.?imagePullSecrets.orValue([]).exists(own, own.name == added.name))}]
    {{- end }}

    {{- include "option" (dict "label" "sidesign-audit" "value" "stdout" "spec" (get $patch "audit-stdout")) | nindent 4 }}
    {{- include "option" (dict "label" "sidesign-audit" "value" "volume" "spec" (get $patch "audit-volume")) | nindent 4 }}

    {{- include "option" (dict "label" "sidesign-mode" "value" "forward-proxy" "spec" $proxy) | nindent 4 }}
    # The proxy's variables replace the agent's own, which could send its calls around the sidecar.
    {{- $names := list }}
    {{- range $agent.env }}{{ $names = append $names .name }}{{ end }}
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          object.metadata.labels[?"sidesign-mode"].orValue("") != "forward-proxy" ? [] :
          object.spec.containers.transformList(i, c, c.name == {{ toJson $agent.name }}, JSONPatch{
            op: "add", path: "/spec/containers/" + string(i) + "/env",
            value: {{ include "cel" $agent.env }} + c.env.filter(own, !(own.name in {{ toJson $names }}))
          }) +
          object.spec.containers.transformList(i, c, c.name == {{ toJson $agent.name }}, JSONPatch{
            op: "add", path: "/spec/containers/" + string(i) + "/volumeMounts",
            value: c.?volumeMounts.orValue([]) + {{ include "cel" $agent.volumeMounts }}
          })
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sidesign
spec:
  policyName: sidesign
