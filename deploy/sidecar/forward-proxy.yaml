apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # kustomization.yaml chooses the kinds and names
spec:
  template:
    spec:
      initContainers:
        - name: sidesign
          env:
            - name: SIDESIGN_FORWARD_PROXY
              value: "true"
            # HTTPS_PROXY catches all of the agent's HTTPS. What is not for achromat.ai,
            # mom.achromat.ai or aigentsphere.ai passes unread.
            - name: SIDESIGN_OTHER_HOSTS
              value: tunnel
            # Written before the startup probe passes, so the agent always finds it.
            - name: SIDESIGN_CA_BUNDLE_FILE
              value: /run/sidesign-ca/bundle.pem
          volumeMounts:
            - name: sidesign-ca
              mountPath: /run/sidesign-ca
      containers:
        - name: agent # must be the name of your container
          env:
            # Clients differ in which spelling they read. Each null removes a valueFrom of the agent's own.
            - name: HTTPS_PROXY
              value: http://127.0.0.1:8642
              valueFrom: null
            - name: https_proxy
              value: $(HTTPS_PROXY)
              valueFrom: null
            # Add nothing that covers achromat.ai, mom.achromat.ai or aigentsphere.ai: such calls would leave unsigned.
            - name: NO_PROXY
              value: localhost,127.0.0.1,::1,.svc,.cluster.local,$(KUBERNETES_SERVICE_HOST)
              valueFrom: null
            - name: no_proxy
              value: $(NO_PROXY)
              valueFrom: null
            - name: NODE_USE_ENV_PROXY
              value: "1"
              valueFrom: null
            - name: SSL_CERT_FILE
              value: /run/sidesign-ca/bundle.pem
              valueFrom: null
            - name: REQUESTS_CA_BUNDLE
              value: $(SSL_CERT_FILE)
              valueFrom: null
            - name: CURL_CA_BUNDLE
              value: $(SSL_CERT_FILE)
              valueFrom: null
            - name: NODE_EXTRA_CA_CERTS
              value: $(SSL_CERT_FILE)
              valueFrom: null
            - name: DENO_CERT
              value: $(SSL_CERT_FILE)
              valueFrom: null
            - name: GIT_SSL_CAINFO
              value: $(SSL_CERT_FILE)
              valueFrom: null
            # wget reads no CA variable, so sidesign writes this file beside the bundle.
            - name: SYSTEM_WGETRC
              value: $(SSL_CERT_FILE).wgetrc
              valueFrom: null
          volumeMounts:
            - name: sidesign-ca
              mountPath: /run/sidesign-ca
              readOnly: true
      volumes:
        # Certificates only. The CA's key stays in the sidecar's state volume.
        - name: sidesign-ca
          emptyDir:
            sizeLimit: 4Mi
