# For the admission policy alone. Install it once in a cluster: see docs/kubernetes.md.

# Required, with its tag or digest. No image is published: see docs/deploy.md.
image: ""

# Where pods labelled sidesign-identity=relay send their requests. Without a url they are refused.
signer:
  # Such as https://sidesign.sidesign.svc:8642.
  url: ""
  # The PEM text of a private CA: use --set-file. Each pod gets it in an annotation.
  ca: ""
  # The signer's oidc.audience.
  audience: sidesign
