apiVersion: v2
name: mayfly
description: A fleet of hosts for ephemeral, encrypted desktops
type: application
version: 0.1.0
appVersion: "0.1.0"
# Pods have user namespaces by default from this release on.
kubeVersion: ">=1.33.0-0"
