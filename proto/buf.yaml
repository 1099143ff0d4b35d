version: v2
lint:
  use:
    - STANDARD
  # Link and ProveDecision carry the same frames, so they share their messages.
  ignore_only:
    RPC_REQUEST_RESPONSE_UNIQUE: [blindfair/v1/peer.proto]
    RPC_REQUEST_STANDARD_NAME: [blindfair/v1/peer.proto]
    RPC_RESPONSE_STANDARD_NAME: [blindfair/v1/peer.proto]
