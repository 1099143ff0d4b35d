"""What all three daemons share: keys, settings, storage, the gRPC server and its guard."""
