apiVersion: v2
name: placeholder
description: Plays the charts of providers and of machines
version: 1.0.0
