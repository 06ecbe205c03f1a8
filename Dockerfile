# Any image with Go 1.26, sh and mkdir will do, such as a mirror of this one.
ARG BUILDER_IMAGE=golang:1.26

# Go cross-compiles, so the builder runs natively whatever the target is.
FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/root/sidesign .
# COPY keeps the modes of what is inside its source, so these are one level down.
# /tmp is for the throwaway keys of --sandbox and demo.
RUN mkdir -p /out/root/var/lib /out/lib && mkdir -m 1777 /out/root/tmp && mkdir -m 0700 /out/lib/sidesign

# No CA certificates are copied: the program carries its own roots.
FROM scratch
ARG VERSION=devel
LABEL org.opencontainers.image.title="sidesign" \
      org.opencontainers.image.description="Signing sidecar for Achromat MOM and AIgent Sphere" \
      org.opencontainers.image.version="$VERSION"
COPY --from=build /out/root/ /
COPY --from=build --chown=65532:65532 /out/lib/ /var/lib/
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENV SIDESIGN_STATE_DIR=/var/lib/sidesign
VOLUME /var/lib/sidesign
# --live, because restarting the container cures neither an outage nor a revoked key.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["/sidesign", "status", "--live"]
ENTRYPOINT ["/sidesign"]
CMD ["serve"]
