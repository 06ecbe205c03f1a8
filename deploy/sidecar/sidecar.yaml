apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # kustomization.yaml chooses the kinds and names
spec:
  template:
    spec:
      initContainers:
        - name: sidesign
          image: sidesign:dev
          # This makes it a native sidecar: up before the agent, stopped after it,
          # and no obstacle to a Job's completion.
          restartPolicy: Always
          args: [serve]
          env:
            # The kubelet cannot reach loopback. This listener signs nothing; the
            # one that does stays on 127.0.0.1:8642.
            - name: SIDESIGN_ADMIN_LISTEN
              value: ":8643"
            # Makes the collector work harder before the memory limit is reached.
            - name: GOMEMLIMIT
              value: 80MiB
          ports:
            - name: sidesign-admin
              containerPort: 8643
          # Both probes ask only whether the process serves, and there is no
          # readiness probe: trouble at a service must not stop the agent's pod.
          # They are patient, since a busy node gives so small a container no CPU for
          # many seconds, and a restart would cut the calibrations in flight.
          startupProbe:
            httpGet:
              path: /healthz
              port: 8643
            periodSeconds: 1
            timeoutSeconds: 30
            failureThreshold: 600
          livenessProbe:
            httpGet:
              path: /healthz
              port: 8643
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 10
          # docs/kubernetes.md has the reasons for these.
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              cpu: "1"
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # Never with subPath, which would hide a rotated key.
            - name: sidesign-state
              mountPath: /var/lib/sidesign
