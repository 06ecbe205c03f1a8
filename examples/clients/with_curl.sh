#!/bin/sh
set -e
curl -fsS https://mom.achromat.ai/api/v1/recall -H 'Content-Type: application/json' \
  -d '{"domain":"fintech","tool":"dispatch_wire","task_description":"Pay a supplier by wire","arguments":{"amount":1}}'
curl -fsS https://aigentsphere.ai/v0/tablet/next -H 'Content-Type: application/json' -d '{}'
