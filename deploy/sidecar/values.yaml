# For the admission policy alone. Install it once in a cluster: see docs/kubernetes.md.

# Required, with its tag or digest. No image is published: see docs/install.md.
image: ""
# Added to each labelled pod, as [{name: SECRET}]. The Secret must be in the pod's namespace.
imagePullSecrets: []

# Where pods labelled sidesign-identity=relay send their requests. Without a url they are refused.
signer:
  # Such as https://sidesign.sidesign.svc:8642.
  url: ""
  # The PEM text of a private CA: use --set-file. Each pod gets it in an annotation.
  ca: ""
  # The signer's oidc.audience.
  audience: sidesign

# Each field given here replaces that of sidecar.yaml, and null removes it.
# Equal requests and limits keep a Guaranteed pod so. With another memory limit, set GOMEMLIMIT in env.
resources: {}
# On OpenShift: {runAsUser: null, runAsGroup: null}. A relay has no fixed user in any case.
securityContext: {}

# Settings for every sidecar, in the form of a container's env. They replace those of the same name.
env: []

# v1 or v1beta1. Empty means what the cluster serves or, for `helm template`, what --kube-version has.
admissionVersion: ""
