apiVersion: v2
name: stored
version: 0.1.0
