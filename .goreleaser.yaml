# Publishes a release. packaging/release.py makes its files, and works without GoReleaser too.
version: 2
project_name: sidesign

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    hooks:
      post: python3 packaging/release.py {{ .Os }}/{{ .Arch }} --binary "{{ .Path }}" --version {{ .Version }} --out dist/packages

archives:
  - formats: [none]

snapshot:
  # pip has no spelling for the default.
  version_template: "{{ incpatch .Version }}-dev.0"

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: dist/packages/sidesign*

release:
  # A person reads the notes before anything is public.
  draft: true
  extra_files:
    - glob: dist/packages/sidesign*
