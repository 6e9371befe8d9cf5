"""The Fleet, Cluster, Profile and Provider documents, and the lock."""
