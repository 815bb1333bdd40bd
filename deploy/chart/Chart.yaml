apiVersion: v2
name: tenon
description: A Kubernetes operator whose behaviours are WebAssembly plugins
type: application
version: 0.1.0
appVersion: 0.1.0
