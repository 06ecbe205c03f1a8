image: {repository: sidesign, tag: dev}
keys: {existingSecret: sidesign-keys}
clients: {existingSecret: sidesign-clients}
tls: {existingSecret: sidesign-tls}
