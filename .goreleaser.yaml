version: 2
project_name: sidesign

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    # Nothing depends on the time of the build, so a commit always gives the same binaries.
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README*
      - docs/*.md
      - deploy/sidesign.service

checksum:
  name_template: checksums.txt

release:
  # A person reads the notes before anything is public.
  draft: true
