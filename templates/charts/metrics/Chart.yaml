apiVersion: v2
name: metrics
description: An example add-on
version: 0.1.0
