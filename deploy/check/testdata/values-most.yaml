# On top of values-least.yaml: every optional part of the chart.
imagePullSecrets: [{name: pull}]
valkey: {existingSecret: sidesign-valkey}
recallCacheTTL: 10m
shutdown: {delaySeconds: 2, timeoutSeconds: 40}
trustedCA: {existingConfigMap: corporate-ca}
extraEnv:
  - {name: HTTPS_PROXY, value: "http://127.0.0.1:3128"}
  - {name: SIDESIGN_RECALL_LIMIT, value: "500"}
service: {port: 443, annotations: {team: platform}}
networkPolicy:
  clients: [{namespaceSelector: {matchLabels: {agents: "true"}}}]
  monitoring: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  extraEgress: [{ports: [{port: 3128}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
podAnnotations: {team: platform}
podLabels: {team: platform}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: dedicated, operator: Exists}]}}
