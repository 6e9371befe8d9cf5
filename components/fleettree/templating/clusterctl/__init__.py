"""clusterctl's ${VAR} substitution."""
