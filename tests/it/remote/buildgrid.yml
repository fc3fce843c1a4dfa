server:
  - !channel
    address: "127.0.0.1:PORT"
    insecure-mode: true
authorization:
  method: none
monitoring:
  enabled: false
storages:
  - !lru-storage &blobs
    size: 256MB
caches:
  - !lru-action-cache &results
    storage: *blobs
    max-cached-refs: 256
    allow-updates: true
instances:
  - name: main
    services:
      - !action-cache
        cache: *results
      - !cas
        storage: *blobs
      - !bytestream
        storage: *blobs
thread-pool-size: 30
