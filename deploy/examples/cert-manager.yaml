# Has cert-manager issue and renew the signer's certificate, from the CA that the relays pin: see docs/fleet.md.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: sidesign, namespace: sidesign}
spec:
  ca: {secretName: sidesign-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: sidesign, namespace: sidesign}
spec:
  secretName: sidesign-tls
  issuerRef: {name: sidesign}
  dnsNames: [sidesign.sidesign.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
