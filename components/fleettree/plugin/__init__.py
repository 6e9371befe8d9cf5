"""The resource plugin: gRPC in, ownership's verdicts carried out."""
