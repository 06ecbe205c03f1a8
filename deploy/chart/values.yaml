# docs/fleet.md shows an install. The chart creates no Secret and mounts the
# keys read-only, so no install, upgrade or rollback can change the identity.

image:
  # Required, with a tag or a digest. No image is published: see docs/install.md.
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Unset, it is 2 with a Valkey, and otherwise 1, since each replica would hand out the whole quota.
replicaCount:

keys:
  # Required. A Secret made from the directory that `sidesign init` fills.
  existingSecret: ""

# The file that `sidesign client add` writes, in one of two ways.
clients:
  # Its text, for a ConfigMap: use --set-file. It holds names, subjects and hashes, and no token.
  # A Job checks it before each install and upgrade, and screen.patterns too.
  text: ""
  # Or a Secret that holds it.
  existingSecret: ""
  key: clients

# The guard's rules for every team: see docs/rules.md.
rules:
  # The text of a rules file: use --set-file. A Job runs its tests before each install and upgrade.
  # Setting it for the first time replaces the signer's pods. Later changes are reloaded.
  text: ""

# Admits the clients file's oidc: lines.
oidc:
  # kubernetes, for this cluster's ServiceAccount tokens, or an issuer's URL.
  issuer: ""
  audience: sidesign

# Admits the clients file's tls: lines: a ConfigMap of the CAs that issue client certificates.
clientCA:
  existingConfigMap: ""
  key: ca.crt

tls:
  # A kubernetes.io/tls Secret for the Service's name. Required, unless plaintext is true.
  existingSecret: ""
  # Lets client tokens travel in plain HTTP. For where a mesh encrypts them.
  plaintext: false

# Without Valkey or Redis, each replica counts quota and caches on its own.
valkey:
  # valkey://HOST:PORT, or valkeys:// for TLS; redis:// and rediss:// mean the same.
  # A URL with a password goes in the Secret instead.
  url: ""
  existingSecret: ""
  key: url

# How long to reuse recall hits, such as 10m. "0" is off.
recallCacheTTL: "0"
# How long to reuse recall misses, such as 1m. Empty or "0" is off.
recallMissTTL: ""

# What is kept from Achromat: see docs/screen.md.
screen:
  # standard, credentials, strict or off. Empty means standard.
  mode: ""
  # More to refuse, as NAME REGEXP on each line: use --set-file.
  patterns: ""

# Evaluator keys to trust beside the built-in one, each as KID=KEY: see docs/receipts.md.
receiptKeys: []

# Where audit records go, if anywhere: see docs/audit.md.
audit:
  # To the container's standard output. That is not durable.
  stdout: false
  # Or to POD.jsonl on this claim, which pods on several nodes need to be ReadWriteMany.
  existingClaim: ""

shutdown:
  # How long a stopping pod still accepts, while its endpoint is withdrawn.
  delaySeconds: 5
  # How long requests in flight then get. The pod's grace period covers both.
  timeoutSeconds: 25

# A ConfigMap of certificates to trust for outgoing TLS, such as a corporate proxy's.
# They replace the built-in roots.
trustedCA:
  existingConfigMap: ""
  key: ca.crt

# More settings, in the form of a container's env. `sidesign --help` lists them.
extraEnv: []
# More volumes and mounts, in the form of a pod's and a container's.
extraVolumes: []
extraVolumeMounts: []

service:
  type: ClusterIP
  port: 8642
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Peers that may call the proxy; by default, this namespace. An empty list admits nobody.
  clients:
    - podSelector: {}
  # With oidc.issuer, also admit pods labelled sidesign-identity=relay, from every namespace.
  relays: true
  # With oidc.issuer=kubernetes, the port that `kubectl get endpointslice kubernetes -n default` shows.
  apiServerPort: 6443
  # The port of the DNS pods themselves: 5353 on OpenShift.
  dnsPort: 53
  # Peers that may read the metrics and the status. Required with serviceMonitor.
  monitoring: []
  # Egress rules beyond DNS, port 443, the issuer's port and Valkey's (that of valkey.url, else 6379).
  extraEgress: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  # The rules watch every sidesign that Prometheus scrapes, so enable them in one release.
  enabled: false
  labels: {}

# files/dashboard.json in a ConfigMap, for Grafana's sidecar to load.
dashboard:
  enabled: false
  # By which that sidecar finds it. Empty means grafana_dashboard: "1".
  labels: {}

# The request covers a signer that is filled to its own limits. goMemLimit makes the
# collector work harder before that is outgrown: change the two together.
goMemLimit: 80MiB
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    cpu: "1"
    memory: 256Mi

# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532 # lets that user read the Secrets
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
