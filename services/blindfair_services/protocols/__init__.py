"""The jobs that the two parties compute. No gRPC and no storage."""
